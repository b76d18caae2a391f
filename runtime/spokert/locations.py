"""Where a C or C++ build finds spokert in the installed package."""

from pathlib import Path

from spokert import _native

# An editable install has the Python sources elsewhere.
NATIVE_FOLDER = Path(_native.__file__).parent


def get_include() -> str:
    """The folder that holds `spokert/spokert.h` and `spokert/spokert.hpp`."""
    return str(NATIVE_FOLDER / "include")


def get_cmake_dir() -> str:
    """The folder to give CMake as `spokert_DIR`, for `find_package(spokert)`."""
    return str(NATIVE_FOLDER / "cmake")

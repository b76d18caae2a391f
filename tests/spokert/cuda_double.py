"""Builds and drives the doubles of the CUDA driver and cuBLAS."""

import ctypes
import re
from dataclasses import dataclass
from pathlib import Path

from toolchain import PACKAGE, compile_library

_SOURCES = Path(__file__).with_name("doubles")
_CSRC = Path(__file__).resolve().parents[2] / "csrc"


@dataclass(frozen=True)
class Libraries:
    driver: Path
    cublas: Path


_built: list[Libraries] = []


def build(folder: Path) -> Libraries:
    """Only a process's first call compiles anything."""
    if not _built:
        _built.append(_compile(folder))
    return _built[0]


def _compile(folder: Path) -> Libraries:
    names = ("control.cpp", "driver.cpp", "events.cpp", "gpu.cpp", "host_kernels.cpp")
    sources = [_SOURCES / name for name in names]
    driver = compile_library(folder / "libcuda.so.1", f"-I{_CSRC}", "-O1", "-pthread", *sources)
    soname = re.search(rb"libcublas\.so\.\d+", (PACKAGE / "libspokert_cuda.so").read_bytes())
    assert soname, "the CUDA provider does not link cuBLAS"
    # Like the real one, the double versions its symbols with its soname.
    flags = (f"-I{_CSRC}", "-O2", "-ftree-vectorize", "-Wl,--default-symver")
    cublas = compile_library(folder / soname[0].decode(), *flags, _SOURCES / "cublas.cpp", driver)
    return Libraries(driver, cublas)


class Double:
    """Loads the doubles. From then on the loader answers with them for those two sonames."""

    def __init__(self, libraries: Libraries) -> None:
        self._driver = ctypes.CDLL(str(libraries.driver))
        self._driver.double_calls.restype = ctypes.c_char_p
        self._driver.double_misuses.restype = ctypes.c_char_p
        ctypes.CDLL(str(libraries.cublas))

    def reset(self, *, gpus=1, architecture=80, driver_version=13000, failing_call=-1) -> None:
        self._driver.double_reset(gpus, architecture, driver_version, failing_call)

    @property
    def calls(self) -> list[str]:
        return self._driver.double_calls().decode().splitlines()

    @property
    def misuses(self) -> list[str]:
        return self._driver.double_misuses().decode().splitlines()

    @property
    def resources(self) -> int:
        """How many allocations, handles and references to the context are outstanding."""
        return self._driver.double_resources()


def has_real_gpu() -> bool:
    """Loads the real driver, so call it in a process of its own."""
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False

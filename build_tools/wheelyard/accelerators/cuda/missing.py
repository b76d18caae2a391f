"""Which setting supplies a part of CUDA that a build did not find."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace

from wheelyard.accelerators.cuda.facts import facts
from wheelyard.accelerators.cuda.sdk import CudaSdk
from wheelyard.accelerators.interface import MissingFiles
from wheelyard.patterns import matches

_ALWAYS_THERE = "cudart"
_NO_NVCC = re.compile(
    r"(Failed to|Could not) find `?nvcc|No CMAKE_CUDA_COMPILER could be found"  # CMake
    r"|Could NOT find CUDA(Toolkit)?\b|Specify CUDA_TOOLKIT_ROOT_DIR"
    r"|Unknown compiler\(s\): \[\['nvcc'"  # Meson
    r"|CUDA_HOME environment variable is not set"  # PyTorch
    r"|\bnvcc'?( failed)?: (command not found|not found|No such file)"  # shells, make, setuptools
    r"|No such file or directory: '(\S*/)?nvcc'"  # Python
)


def libraries_among(words: Iterable[str]) -> list[str]:
    """The values of `libraries` for such of a linker's names as `cublasLt` and `nppc_static`."""
    return sorted(_linked_as(words) - {_ALWAYS_THERE})


def libraries_with_headers(headers: Iterable[str]) -> list[str]:
    return sorted(_included_as(headers) - {_ALWAYS_THERE})


def is_in_toolkit(library: str) -> bool:
    """False for those that NVIDIA releases apart, and that many developers' machines lack."""
    return facts().libraries[library].wheel_name is None


def fix_for(lack: MissingFiles, sdk: CudaSdk | None) -> str | None:
    parts = _linked_as(lack.libraries) | _included_as(lack.headers)
    libraries = sorted(parts - {_ALWAYS_THERE})
    wants_nvcc = _NO_NVCC.search(lack.error)
    if sdk is None:
        return _without_cuda(libraries) if parts or wants_nvcc else None
    if newest := re.search(r"gcc versions later than (\d+) are not supported", lack.error):
        return f"CUDA {sdk.release} supports up to GCC {newest[1]}: set gcc = {newest[1]}"
    if wants_nvcc and sdk.compiler != "nvcc":
        return f'the project needs nvcc: remove cuda-compiler = "{sdk.compiler}"'
    if absent := [name for name in libraries if name not in sdk.libraries]:
        return _with_more(sdk, absent)
    if not libraries:
        return None
    if any("_static" in name for name in lack.libraries):
        return f"link the shared {libraries[0]}: `libraries` does not bring its static library"
    return (
        f"`libraries` has {libraries[0]}, so the build looks in the wrong place: through "
        "`environment` or `config-settings`, point it to {toolchain}, or to the folder in CUDA_HOME"
    )


def _without_cuda(libraries: list[str]) -> str:
    listed = f" and libraries = {json.dumps(libraries)}" if libraries else ""
    return (
        f'the build needs CUDA, and this variant has none: set cuda = "12.9" (or another release)'
        f"{listed} in it, or switch the project's CUDA off there with `config-settings`"
    )


def _with_more(sdk: CudaSdk, absent: list[str]) -> str:
    wanted = (*sdk.libraries, *absent)
    fix = f"that is part of CUDA: set libraries = {json.dumps(wanted)} in this variant"
    if error := replace(sdk, libraries=wanted).why_not_packaged():
        return f"{fix}, with a later `cuda`, since {error.message}"
    return fix


def _linked_as(words: Iterable[str]) -> set[str]:
    stems = {re.sub("_static.*", "", word.lower()) for word in words}
    return {
        name
        for name, library in facts().libraries.items()
        for known in (name, *library.files, *library.linked_as)
        if known.removeprefix("lib").lower() in stems
    }


def _included_as(headers: Iterable[str]) -> set[str]:
    return {
        name
        for header in headers
        for name, library in facts().libraries.items()
        if matches(header, library.includes)
    }

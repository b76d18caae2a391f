"""Compares this machine's tools with those that built PyTorch, before anything compiles."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from spokert.logs import logger
from spokert.torch_extensions.loading import ExtensionUnavailableError

# PyTorch's headers are C++20.
_OLDEST_GCC = 11
_GET_GCC = f"Install g++ {_OLDEST_GCC} or later, and set CXX to it if it is not `c++`"
_OR_CPU = "or pass --cpu-only to build without the CUDA kernels"

GccBounds = Mapping[str, tuple[tuple[int, ...], tuple[int, ...]]]


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX", "c++"))


def abi_flag(cxx11_abi: bool) -> str:
    return f"-D_GLIBCXX_USE_CXX11_ABI={cxx11_abi:d}"


def check_compiler(cxx11_abi: bool) -> int:
    """Returns GCC's major version."""
    name = shlex.join(compiler())
    command = [*compiler(), abi_flag(cxx11_abi), "-xc++", "-E", "-dM", "-include", "cstddef", "-"]
    listing = _output(command, f"the C++ compiler `{name}`", _GET_GCC)
    macros = dict(re.findall(r"^#define (\w+) (.*)$", listing, re.MULTILINE))
    if "__clang__" in macros or "__GNUC__" not in macros:
        raise ExtensionUnavailableError(f"`{name}` is not GCC, which built PyTorch. {_GET_GCC}")
    major = int(macros["__GNUC__"])
    if major < _OLDEST_GCC:
        raise ExtensionUnavailableError(f"`{name}` is GCC {major}, too old for PyTorch. {_GET_GCC}")
    # Red Hat's toolsets for CentOS 7 ignore the flag.
    if macros.get("_GLIBCXX_USE_CXX11_ABI") != f"{cxx11_abi:d}":
        raise ExtensionUnavailableError(
            f"`{name}` cannot build for PyTorch's C++ ABI, {abi_flag(cxx11_abi)}. "
            "Set CXX to a GCC whose libstdc++ has both ABIs, such as conda-forge's gxx"
        )
    return major


def check_build_tools() -> None:
    if not shutil.which("ninja"):
        raise ExtensionUnavailableError("PyTorch builds with ninja. Run `pip install ninja`")
    header = Path(sysconfig.get_path("include", "posix_prefix"), "Python.h")
    if not header.is_file():
        raise ExtensionUnavailableError(
            f"{header} is missing. Install Python's headers (python3-dev or python3-devel)"
        )


def check_cuda(home: str | None, wanted: str, gcc: int, gcc_bounds: GccBounds) -> None:
    """`wanted` is PyTorch's CUDA release, and `gcc_bounds` its table of nvcc's GCCs."""
    fix = f"Set CUDA_HOME to a CUDA {wanted} toolkit, {_OR_CPU}"
    if not home:
        raise ExtensionUnavailableError(f"PyTorch has CUDA {wanted}, but there is no nvcc. {fix}")
    nvcc = f"{home}/bin/nvcc"
    match = re.search(r"release (\d+\.\d+)", _output([nvcc, "--version"], nvcc, fix))
    release = match[1] if match else "of an unknown release"
    mismatch = f"{nvcc} is CUDA {release}, but PyTorch has CUDA {wanted}"
    if release.partition(".")[0] != wanted.partition(".")[0]:
        raise ExtensionUnavailableError(f"{mismatch}. {fix}")
    if release != wanted:
        logger.warning("%s. Releases of one major version usually work together", mismatch)
    if release in gcc_bounds and gcc >= (too_new := gcc_bounds[release][1][0]):
        raise ExtensionUnavailableError(
            f"CUDA {release} does not take GCC {gcc}. Set CXX to GCC {too_new - 1}, {_OR_CPU}"
        )


def check_architectures(gpus: int) -> None:
    if not gpus and os.environ.get("TORCH_CUDA_ARCH_LIST", "") in ("", "native"):
        raise ExtensionUnavailableError(
            f'no GPU is visible to build for. Set TORCH_CUDA_ARCH_LIST, as in "8.0;9.0", {_OR_CPU}'
        )


def _output(command: list[str], what: str, fix: str) -> str:
    try:
        done = subprocess.run(command, input="", capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise ExtensionUnavailableError(f"cannot run {what}: {error.strerror}. {fix}") from error
    if done.returncode:
        raise ExtensionUnavailableError(f"{what} failed. {fix}\n{done.stderr}".strip())
    return done.stdout

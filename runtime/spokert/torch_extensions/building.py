"""Compiles the sources through torch.utils.cpp_extension."""

import importlib
import os
import platform
import shlex
import sysconfig
from pathlib import Path
from types import ModuleType

from spokert.torch_extensions import prerequisites
from spokert.torch_extensions.loading import (
    MODULE,
    SOURCES,
    ExtensionUnavailableError,
    import_torch,
)


def build(folder: Path, *, cuda: bool) -> Path:
    """Check the tools, compile in `folder`, and load the result once to prove it."""
    torch, builder = import_torch(), _import_builder()
    # pip puts ninja here, which is on PATH only in an activated environment.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    cxx11_abi = torch.compiled_with_cxx11_abi()
    gcc = prerequisites.check_compiler(cxx11_abi)
    prerequisites.check_build_tools()
    abi = prerequisites.abi_flag(cxx11_abi)
    # at::parallel_for is inline OpenMP, and runs on one thread without the flag.
    sources, flags = ["module.cpp", "cpu.cpp"], ["-O3", "-DNDEBUG", "-fopenmp", abi]
    link_flags = ["-fopenmp"]
    if cuda:
        home = builder.CUDA_HOME
        prerequisites.check_cuda(home, torch.version.cuda, gcc, builder.CUDA_GCC_VERSIONS)
        prerequisites.check_architectures(torch.cuda.device_count())
        # nvcc is given CC as its host compiler, which must be the one that was checked.
        os.environ["CC"] = [word for word in prerequisites.compiler() if word[0] != "-"][-1]
        # conda's toolkits have their headers only here.
        headers = f"{home}/targets/{platform.machine()}-linux/include"
        sources += ["gpu.cpp", "kernels.cu"]
        flags += ["-DSPOKERT_WITH_CUDA", "-isystem", shlex.quote(headers)]
        link_flags += ["-lcublas"]
    try:
        module = builder.load(
            MODULE,
            [str(SOURCES / name) for name in sources],
            extra_cflags=[*flags, "-fvisibility=hidden"],
            extra_cuda_cflags=["-O3", abi],
            extra_ldflags=link_flags,
            build_directory=str(folder),
        )
    except (ImportError, RuntimeError, ValueError) as error:
        raise ExtensionUnavailableError(f"the build failed: {error}") from error
    return Path(module.__file__)


def _import_builder() -> ModuleType:
    try:
        return importlib.import_module("torch.utils.cpp_extension")
    except ImportError as error:
        raise ExtensionUnavailableError(
            f"PyTorch cannot build extensions ({error}). Run `pip install setuptools`"
        ) from error

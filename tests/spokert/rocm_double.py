"""Builds and drives the doubles of the HIP runtime and hipBLAS."""

import ctypes
from pathlib import Path

import cuda_double
from cuda_double import Libraries
from toolchain import compile_library

CSRC = Path(__file__).resolve().parents[2] / "csrc"
_SOURCES = Path(__file__).with_name("doubles")
_RUNTIME = "libamdhip64.so.5"


_built: dict[str, Libraries] = {}


def build(folder: Path) -> Libraries:
    """Compiles them once, for all the tests of a process."""
    if _RUNTIME not in _built:
        _built[_RUNTIME] = _compile(folder)
    return _built[_RUNTIME]


def _compile(folder: Path) -> Libraries:
    names = ("control.cpp", "events.cpp", "gpu.cpp", "hip.cpp", "rocm_kernels.cpp")
    sources = [_SOURCES / name for name in names]
    runtime = compile_library(folder / _RUNTIME, f"-I{CSRC}", "-O1", "-pthread", *sources)
    blas = compile_library(
        folder / "libhipblas.so.0", f"-I{CSRC}", "-O2", _SOURCES / "hipblas.cpp", runtime
    )
    return Libraries(runtime, blas)


class Double(cuda_double.Double):
    """The same simulated GPU. Its architecture is in hexadecimal: 0x90A stands for gfx90a."""

    def reset(self, *, architecture=0x90A, **setup) -> None:
        super().reset(architecture=architecture, **setup)


def has_real_gpu() -> bool:
    """Loads the real runtime, so call it in a process of its own."""
    count = ctypes.c_int()
    try:
        return ctypes.CDLL(_RUNTIME).hipGetDeviceCount(ctypes.byref(count)) == 0 and count.value > 0
    except OSError:
        return False

"""Builds and drives the doubles of libascendcl and libacl_op_compiler."""

import ctypes
from pathlib import Path

from toolchain import compile_library

CANN = "CANNExecutionProvider"

_SOURCES = Path(__file__).with_name("doubles")
_RUNTIME, _COMPILER = "libascendcl.so", "libacl_op_compiler.so"


def build(folder: Path) -> Path:
    """The folder can go on LD_LIBRARY_PATH, as CANN's own does."""
    shared = [_SOURCES / name for name in ("control.cpp", "gpu.cpp", "acl/runtime.cpp")]
    runtime = compile_library(folder / _RUNTIME, "-pthread", *shared)
    operators = [_SOURCES / "acl" / name for name in ("compiler.cpp", "operators.cpp")]
    compile_library(folder / _COMPILER, *operators, runtime)
    return folder


class Double:
    """Loads the doubles. From then on the loader answers with them for those two sonames."""

    def __init__(self, folder: Path) -> None:
        self.acl = ctypes.CDLL(str(folder / _RUNTIME))
        self.acl.double_calls.restype = self.acl.double_misuses.restype = ctypes.c_char_p
        ctypes.CDLL(str(folder / _COMPILER))

    def reset(self, *, gpus=1, failing_call=-1) -> None:
        self.acl.double_reset(gpus, 0, 0, failing_call)

    @property
    def calls(self) -> list[str]:
        """With the type after aclopCompileAndExecute, and the device after aclrtCreateContext."""
        return self.acl.double_calls().decode().splitlines()

    @property
    def misuses(self) -> list[str]:
        return self.acl.double_misuses().decode().splitlines()

    @property
    def resources(self) -> int:
        return self.acl.double_resources()


def launched(calls: list[str]) -> list[str]:
    """The types of the operators among the calls."""
    return [call.split()[1] for call in calls if call.startswith("aclopCompileAndExecute")]


def has_real_gpu() -> bool:
    """Loads the real ACL, so call it in a process of its own."""
    try:
        acl, count = ctypes.CDLL(_RUNTIME), ctypes.c_uint32()
    except OSError:
        return False
    return acl.aclInit(None) == 0 == acl.aclrtGetDeviceCount(ctypes.byref(count)) < count.value

"""Symbols that the loader will not find, although it finds every library."""

import ctypes
from collections.abc import Iterable, Iterator
from functools import cache

import abi3info

from wheelyard.audit.binary import Binary
from wheelyard.audit.check import Problem, check, error_if
from wheelyard.audit.linux import LinuxWheel
from wheelyard.audit.wheel import AnyWheel

_OF_PYTHON = (b"Py", b"_Py", b"HPy", b"PY_")
# Only nvcc's device link defines these.
_OF_DEVICE_LINK = (b"__cudaRegisterLinkedBinary", b"__fatbinwrap")
# Python itself has loaded these, so a module need not name them.
_GLIBC = ("libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1")
# Every symbol of these has a version, so one without was not found in them at link time.
_VERSIONED = (*_GLIBC, "libstdc++.so.6", "libgcc_s.so.1")


@check("undefined-symbol")
def undefined_symbol(wheel: LinuxWheel) -> Iterator[Problem]:
    """A library links even if nothing defines what it uses. Python then refuses to import it."""
    lacking = {
        binary: {name for name in binary.imports if not name.startswith(_OF_PYTHON)}
        for binary in wheel.binaries
    }
    for binary in wheel.binaries if any(lacking.values()) else ():
        exported = set(binary.exports.split(b"\0"))
        lacking = {each: names - exported for each, names in lacking.items()}
    for binary, names in lacking.items():
        if unlinked := [name for name in names if name.startswith(_OF_DEVICE_LINK)]:
            yield Problem(
                binary.path,
                f"has relocatable device code that was never linked: {listed(unlinked)}",
                "add a device link (`nvcc -dlink`, CMake's CUDA_RESOLVE_DEVICE_SYMBOLS, or "
                "PyTorch's `dlink=True`), or compile without -rdc",
                error_if(wheel.depends_on(binary)),
            )
        elif names and _all_is_known(wheel, binary) and (names := names - _in_glibc(names)):
            yield Problem(
                binary.path,
                f"uses {listed(names)}, which neither the wheel nor its libraries define",
                "add the source file or the library that defines it to the link",
                error_if(_is_fatal(wheel, binary)),
            )


def _all_is_known(wheel: AnyWheel, binary: Binary) -> bool:
    """Whether no library with unknown symbols, such as a requirement's, is loaded beside it."""
    own = {name for each in wheel.binaries for name in (each.name, each.soname)}
    loads = (load.loaded for load in wheel.loads.values() if binary in load.loaded)
    needed = {
        soname.rpartition("/")[2] for loaded in loads for each in loaded for soname in each.needed
    }
    return all(name in _VERSIONED or name.startswith("ld-linux") for name in needed - own)


def _is_fatal(wheel: AnyWheel, binary: Binary) -> bool:
    """A plug-in gets symbols from its host, and any module from what was loaded globally."""
    is_module = any(
        first.is_extension and binary in load.loaded for first, load in wheel.loads.items()
    )
    may_be_supplied = wheel.sources.mention("RTLD_GLOBAL") or (
        bool(wheel.required) and not wheel.expected.built_here
    )
    return is_module and wheel.depends_on(binary) and not may_be_supplied


def _in_glibc(names: Iterable[bytes]) -> set[bytes]:
    """By this machine's glibc. `symbol-version` does not see these, as they have no version."""
    texts = {name: name.decode(errors="replace") for name in names}
    return {name for name, text in texts.items() if any(hasattr(lib, text) for lib in _glibc())}


@cache
def _glibc() -> list[ctypes.CDLL]:
    return [ctypes.CDLL(soname) for soname in _GLIBC]


@check("stable-abi")
def stable_abi(wheel: AnyWheel) -> Iterator[Problem]:
    """pip installs an abi3 wheel into every Python from its tag on."""
    tags = (tag for tag in wheel.name.tags if tag.abi.startswith("abi3"))
    minors = [minor for tag in tags for minor in wheel.python_minors(tag)]
    if not minors:
        return
    parts = (*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values())
    added = {part.symbol.name.encode(): part.added.minor for part in parts}
    own = {name for binary in wheel.binaries for name in _exports_of_python(binary)}
    for binary in wheel.binaries:
        if binary.abi and not binary.abi.startswith("abi3"):
            continue  # Only the Python that it names imports it.
        used = {name for name in binary.imports if name.startswith((b"Py", b"_Py"))} - own
        if newer := {name for name in used if added.get(name, 0) > min(minors)}:
            first = max(added[name] for name in newer)
            yield Problem(
                binary.path,
                f"uses {listed(newer)}, in the stable ABI only from Python 3.{first}, "
                f"but the wheel installs into 3.{min(minors)}",
                f"define Py_LIMITED_API as 0x03{min(minors):02x}0000, or tag it cp3{first}-abi3",
                error_if(wheel.depends_on(binary)),
            )
        if unstable := used - added.keys():
            yield Problem(
                binary.path,
                f"uses {listed(unstable)}, outside the stable ABI, which a later Python may lack",
                "define Py_LIMITED_API, or build a wheel for each Python",
                error_if(wheel.expected.built_here),
            )


def _exports_of_python(binary: Binary) -> Iterator[bytes]:
    """A project's own functions may have such names too."""
    return (name for name in binary.exports.split(b"\0") if name.startswith(_OF_PYTHON))


def listed(names: Iterable[bytes]) -> str:
    texts = sorted(name.decode(errors="replace") for name in names)
    return ", ".join(texts[:3]) + (f" and {len(texts) - 3} more" if texts[3:] else "")

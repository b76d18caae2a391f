"""Faults that only a Windows wheel can have, or that show in another way there.

Windows' own DLLs, Python's and vcruntime140.dll always count as present. A missing DLL is only a
warning if it is delay-loaded, or if it is another part of the Visual C++ Redistributable and the
wheel was built elsewhere. .NET assemblies are not checked. In `expect-files`, patterns that end in
.so apply only to Linux, and those that end in .dll, .pyd or .exe only to Windows.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from wheelyard.audit.binary import EXTENSION_NAME, PYTHON_DLL, without_hash
from wheelyard.audit.check import Problem, check, error_if
from wheelyard.audit.checks.symbols import listed
from wheelyard.audit.windows import WindowsWheel
from wheelyard.platforms.windows import is_debug_runtime
from wheelyard.wheel.layout import is_in_tests


@check("wrong-machine")
def linux_module(wheel: WindowsWheel) -> Iterator[Problem]:
    """It is only dead weight if the wheel also has that module for Windows."""
    modules = {binary.module for binary in wheel.binaries if binary.is_extension}
    for path, member in wheel.contents.members.items():
        name = member.installed.name
        is_module = EXTENSION_NAME.fullmatch(name) or wheel.is_named_as_module(member)
        if is_module and member.is_elf and not is_in_tests(path):
            message = f"is for Linux, but the wheel is for {wheel.target.tag}"
            fix = "build it for Windows, in a clean folder"
            yield Problem(path, message, fix, error_if(name.partition(".")[0] not in modules))


@check("undefined-symbol")
def undefined_symbol(wheel: WindowsWheel) -> Iterator[Problem]:
    """An import names its DLL, so another build of that DLL stops the whole load."""
    pairs = {
        (binary, library)
        for load in wheel.loads.values()
        for binary in load.loaded
        for library in load.loaded
        if library.name in binary.pe.imports
    }
    for binary, library in sorted(pairs, key=lambda pair: (pair[0].path, pair[1].path)):
        if lacking := binary.pe.imports[library.name] - set(library.exports.split(b"\0")):
            yield Problem(
                binary.path,
                f"uses {listed(lacking)}, which {library.path} does not export",
                "pack the build of that DLL that it was linked against",
                error_if(wheel.depends_on(binary)),
            )


@check("python-abi")
def python_dll(wheel: WindowsWheel) -> Iterator[Problem]:
    """Whatever its file name says, a binary loads only in the Python whose DLL it links."""
    versions = {
        f"3{minor}{'t' * tag.abi.endswith('t')}"
        for tag in wheel.name.tags
        for minor in wheel.python_minors(tag)
    }
    for binary in wheel.binaries:
        # Only the Python that its name states imports such a module.
        users = {binary.abi.removeprefix("cpython-")} if binary.abi else versions
        for match in filter(None, map(PYTHON_DLL.fullmatch, binary.pe.imports)):
            linked = match["version"]
            if linked == "3":
                # A free-threaded Python has no python3.dll.
                unserved = {version for version in users if version.endswith("t")}
            else:
                unserved = set() if linked == "3t" else users - {linked}
            if unserved:
                first = min(unserved, key=lambda version: (len(version), version))
                yield Problem(
                    binary.path,
                    f"links {match[0]}, but would be loaded by Python 3.{first[1:]}",
                    "build it for the Python that the tag names; for abi3, link python3.dll",
                    error_if(wheel.depends_on(binary)),
                )


@check("debug-runtime")
def debug_runtime(wheel: WindowsWheel) -> Iterator[Problem]:
    """Users do not have Visual Studio's debug DLLs, and its licence forbids shipping them."""
    fix = "build in the Release configuration, with /MD and not /MDd"
    for binary in wheel.binaries:
        if is_debug_runtime(name := without_hash(binary.name)):
            yield Problem(binary.path, f"is a copy of the debug runtime {name}", fix)
        elif names := list(filter(is_debug_runtime, map(without_hash, binary.needed))):
            message = f"needs the debug runtime {', '.join(names)}, which users do not have"
            yield Problem(binary.path, message, fix, error_if(wheel.depends_on(binary)))


@check("not-pie")
def not_pie(wheel: WindowsWheel) -> Iterator[Problem]:
    for binary in wheel.binaries:
        if binary.is_program and not binary.pe.has_dynamic_base:
            message = "is a program that is not marked for ASLR, so its address is not random"
            yield Problem(binary.path, message, "link with /DYNAMICBASE", "warning")


@check("case-collision")
def case_collision(wheel: WindowsWheel) -> Iterator[Problem]:
    """Windows ignores case, so one file replaces the other, and two directories become one."""
    files: dict[str, list[str]] = defaultdict(list)
    directories: dict[str, dict[PurePosixPath, str]] = defaultdict(dict)
    for path, member in wheel.contents.members.items():
        files[str(member.installed).lower()].append(path)
        for directory in member.installed.parents:
            directories[str(directory).lower()].setdefault(directory, path)
    fix = "rename or remove one of them"
    for key, (first, *others) in files.items():
        if others := [*others, *directories.get(key, {}).values()]:
            message = f"differs only in case from {', '.join(others)}, so one replaces the other"
            yield Problem(first, message, fix)
    for spellings in directories.values():
        if len({directory.name for directory in spellings}) > 1:
            first, *others = spellings.values()
            message = f"has a directory that differs only in case from one of {', '.join(others)}"
            yield Problem(first, message, fix, "warning")

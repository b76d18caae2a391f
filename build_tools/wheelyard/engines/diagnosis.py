"""Find the first real error in the output of a failed build, and the setting that mends it."""

import os
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from wheelyard import accelerators
from wheelyard.accelerators import MissingFiles, Sdk
from wheelyard.errors import BuildError, OutOfMemoryError
from wheelyard.platforms.languages import LANGUAGES
from wheelyard.project.checkout import StagedSource
from wheelyard.project.git import FILL_SUBMODULES, empty_submodules

_ERROR = re.compile(
    "|".join(language.error for language in LANGUAGES)
    + r"|\(\d+\): (catastrophic )?error\b"  # nvcc and NVRTC
    r"|^(nvcc|ptxas|nvlink|fatbinary|cicc)\b.*\b(fatal|error) *:"
    r"|: (internal compiler error|sorry, unimplemented):|\.s:\d+: (Fatal e|E)rror: "
    r"|^(Command-line|Catastrophic|Internal) error\b"  # nvcc's front end
    r"|^\S+\.(pyx|pxd|pxi):\d+:\d+: "  # Cython
    r"|^ninja: error:|^make(\[\d+\])?: \*\*\* No rule"
    r"|^wheelyard: error:"
    r"|\bld: (cannot |error: |.*: (relocation|file not recognized))"
    r"|: (undefined reference to|multiple definition of) "
    r"|^CMake Error"
    r"|meson\.build:\d+:\d+: ERROR"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
# Lines of source and explanation are indented or blank, but for CMake's list of unset variables.
_CONTINUATION = re.compile(r"$| |\d+ +\||Please set them|\w+_LIBRARY\b")
_MISSING_HEADER = re.compile(
    r"(\S+): No such file or directory"  # GCC
    r'|open source file "(\S+)"'  # NVRTC
    r"|'(\S+)' file not found"  # clang
)
_MISSING_LIBRARY = re.compile(
    r"cannot find -l(?::lib)?([\w+-]+)"
    r'|\w+::(\w+)"? but the target was not found'  # CMake
    r"|Could NOT find (\w+)"
    r"|([A-Za-z]+(?:_static)?)_LIBRARY(?: \(ADVANCED\))? linked by target"
    r"|library '(\S+)' not found|find requested \w+ module '(\S+)'"  # Meson
)
_MISSING_FILE = re.compile(r"\.h\w*: No such file|ld: cannot find -l|Could (NOT|not) find")
_MISSING_PROGRAM = re.compile(r"command not found|: not found$|No such file or directory: '\w+'")
_MISSING_MODULE = re.compile(r"^ModuleNotFoundError: No module named '(\w+)")
_FAILED_DOWNLOAD = re.compile(
    r"Could(n't| not) resolve host|Each download failed|Failed to clone repository|urlopen error"
)
_OUT_OF_MEMORY = re.compile(
    r"Killed signal terminated program|internal compiler error: Killed|(^|: | )Killed( +\S.*)?$"
    r"|died due to signal 9|terminated with signal 9|code=137\b"
    r"|failed with exit (code|status) -9\b"
    r"|virtual memory exhausted|: out of memory"
)
_CRASH = re.compile(r"Segmentation fault|internal compiler error|died due to signal 11")
_NEXT_STEP = re.compile(r"\[\d+/\d+\] |ninja: ")
_QUOTED_SOURCE = re.compile(r"\s|\d+ \|")
_CONTEXT = 8
_LAST_LINES = 40
# gfortran gives the place and the source before its message.
_FORTRAN_PLACE = re.compile(r"\S.*:\d+:[\d-]+:$")


def diagnose(output: str, source: StagedSource, sdk: Sdk | None) -> BuildError:
    output = _COLOUR.sub("", output)
    lines = output.replace(f"{source.project}/", "").splitlines()
    messages = (line for line in lines if not _QUOTED_SOURCE.match(line))
    if killed := next(filter(_OUT_OF_MEMORY.search, messages), None):
        return OutOfMemoryError(
            "a compiler was killed for memory",
            detail=killed[-500:],
            fix="give this machine more memory or swap, or build for fewer `gpu-archs`",
        )
    ending = "\n".join(_failed_step(lines) or lines[-2 * _CONTEXT :]).strip("\n")
    errors = list(_errors(lines)) or [ending]
    fix = (
        _fix_for_source_root(output, source)
        or _fix_for_programs(output)
        or _fix_for_submodules(output, errors[0], source)
        or _fix_for_python(lines)
        or _fix_for_downloads(f"{errors[0]}\n{ending}")
        or _fix(errors, sdk)
    )
    return BuildError("the build failed", detail=errors[0], fix=fix)


def _fix_for_source_root(output: str, source: StagedSource) -> str:
    """If the output names a path that the checkout has above it, and the build's copy lacks."""
    if source.original is None:
        return ""
    project = source.original / source.project.relative_to(source.top)
    environment = source.top.parents[1]
    # Longest first, since a path may hold spaces before the part that leaves the copy.
    starts = "|".join(re.escape(str(path)) for path in (source.project, source.top, environment))
    pattern = rf"""(?:{starts}|(?<![\w./])(?:-[IL])?\.\.)(?:/[^\s'":;,)]*)?"""
    # A file that an error is in was found, perhaps from another directory.
    found = set(re.findall(rf"({pattern})(?::\d+:|\(\d+\):)", output))
    for written in (
        path for path in dict.fromkeys(re.findall(pattern, output)) if path not in found
    ):
        staged = Path(os.path.normpath(source.project / re.sub("^-[IL]", "", written)))
        wanted = Path(os.path.normpath(project / os.path.relpath(staged, source.project)))
        # A container's files are not on this machine, and its own directory is never meant.
        is_lacking = not os.path.lexists(staged) and not environment.is_relative_to(staged)
        is_lacking |= staged == source.top.parent and ".." not in written
        common = Path(os.path.commonpath([project, wanted]))
        is_above = not wanted.is_relative_to(source.original) and common.name
        if is_lacking and is_above and os.path.lexists(wanted):
            root = os.path.relpath(common, project)
            return (
                f"{wanted} lies above the project, where the build's copy ends: "
                f'set source-root = "{root}" in [tool.wheelyard]'
            )
    return ""


def _fix_for_submodules(output: str, error: str, source: StagedSource) -> str:
    """If the error is of a missing file, and the output names an empty submodule."""
    empty = empty_submodules(source.top)
    is_missing = re.search(r"No such file|not (contain|exist|find|found)|missing|No rule", error)
    if is_missing and (named := [path for path in empty if Path(path).name in output]):
        path = min(named, key=lambda path: Path(path).name not in error)
        return f"the submodule {path} is empty: {FILL_SUBMODULES}"
    return ""


def _fix_for_python(lines: list[str]) -> str:
    missing = next(filter(None, map(_MISSING_MODULE.search, lines[::-1][:_CONTEXT])), None)
    # `before-build` does not get the build requirements.
    if missing and any("pyproject_hooks" in line for line in lines):
        return (
            f"the build imports `{missing[1]}`, and sees only the packages that the project "
            "declares: add the one with that module to `build-requires`"
        )
    return ""


def _fix_for_downloads(output: str) -> str:
    if _FAILED_DOWNLOAD.search(output):
        return (
            "the build downloads something, and could not: check the network and the proxy "
            "variables, or supply it with `packages` or `build-requires`, and `patches`"
        )
    return ""


def _fix_for_programs(output: str) -> str:
    # Only the end: a build may look for a compiler, and do without it.
    end = " ".join(output.splitlines()[-_LAST_LINES:])
    for language in LANGUAGES:
        if language.absence and re.search(language.absence, end):
            return f'for a {language.title} compiler, add "{language.package}" to `packages`'
    if "Exec format error" in end:
        return (
            "the build starts a program that it has compiled for another machine: put "
            "$CROSSCOMPILING_EMULATOR before that command, or build on that machine"
        )
    return ""


def _failed_step(lines: list[str]) -> list[str]:
    """Ninja's first failed step, and what it printed. Its command would hide that."""
    start = next((at for at, line in enumerate(lines) if line.startswith("FAILED: ")), len(lines))
    printed = takewhile(lambda line: not _NEXT_STEP.match(line), lines[start + 2 :])
    return [*lines[start : start + 1], *[*printed][-2 * _CONTEXT :]]


def _errors(lines: list[str]) -> Iterator[str]:
    for index, line in enumerate(lines):
        if _ERROR.search(line):
            rest = takewhile(_CONTINUATION.match, lines[index + 1 : index + _CONTEXT])
            before = range(max(0, index - _CONTEXT), index) if "Error: " in line[:13] else ()
            start = max((at for at in before if _FORTRAN_PLACE.match(lines[at])), default=index)
            yield "\n".join([*lines[start : index + 1], *rest]).strip("\n")


def _fix(errors: list[str], sdk: Sdk | None) -> str:
    first = errors[0]
    if fix := accelerators.fix_for(_lack(errors[:1]), sdk):
        # What later errors lack is named too: each round may cost minutes of compiling.
        return accelerators.fix_for(_lack(errors), sdk) or fix
    if _CRASH.search(first):
        return "a tool has crashed: if it is the compiler, try another release of `cuda` or `gcc`"
    if _MISSING_FILE.search(first) or _MISSING_PROGRAM.search(first):
        return (
            "a build sees none of this machine's headers, libraries or compilers: name the "
            "conda-forge package that has it in `packages`"
        )
    return ""


def _lack(errors: list[str]) -> MissingFiles:
    # CMake wraps its messages.
    flat = [" ".join(error.split()) for error in errors]
    headers, libraries = (
        tuple(
            name
            for error in flat
            for each in pattern.finditer(error)
            for name in each.groups()
            if name
        )
        for pattern in (_MISSING_HEADER, _MISSING_LIBRARY)
    )
    return MissingFiles(flat[0], headers, libraries)

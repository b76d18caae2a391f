"""The CUDA libraries whose headers a project's sources include."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from wheelyard.accelerators.cuda.missing import is_in_toolkit, libraries_with_headers
from wheelyard.init.cuda.usage import NOT_SHIPPED
from wheelyard.init.project_files import read_text

_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".cuh", ".pyx", ".pxd")
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_DIRECTIVE = re.compile(
    r"""^[ \t]*(?:#[ \t]*(ifndef|if|endif|include)\w*|cdef extern (from))[ \t]*[<"']*([\w./]*)""",
    re.MULTILINE,
)
# Such a directory was installed or built, and is not the project's source.
_NOT_SOURCE = {"pyvenv.cfg", "conda-meta", "CMakeCache.txt", "CACHEDIR.TAG"}


def included_libraries(top: Path) -> set[str]:
    """A project's authors build with the whole toolkit, so any mention of a part of that counts.

    What NVIDIA releases apart, such as NCCL, is optional where an `#if` guards its header.
    """
    includes = {pair for file in _sources(top) for pair in _includes(read_text(file))}
    certain = libraries_with_headers(header for header, is_guarded in includes if not is_guarded)
    possible = libraries_with_headers(header for header, _ in includes)
    return {*certain, *filter(is_in_toolkit, possible)}


def _sources(top: Path) -> Iterator[Path]:
    for directory, children, files in os.walk(top):
        if directory != str(top) and _NOT_SOURCE & {*children, *files}:
            children.clear()
            continue
        children[:] = (
            name for name in children if name[0] != "." and not NOT_SHIPPED.fullmatch(name)
        )
        yield from (Path(directory, name) for name in files if name.endswith(_SUFFIXES))


def _includes(text: str) -> Iterator[tuple[str, bool]]:
    """Each header, and whether a condition other than an include guard stands around it."""
    conditions: list[bool] = []
    for directive, extern, word in _DIRECTIVE.findall(_COMMENT.sub("", text)):
        if directive == "include" or extern:
            yield word, any(conditions)
        elif directive == "endif":
            del conditions[-1:]
        else:
            is_first = directive == "ifndef" and not conditions
            conditions.append(not (is_first and re.search(rf"define\s+{re.escape(word)}\b", text)))

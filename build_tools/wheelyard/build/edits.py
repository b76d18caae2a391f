"""Turn what a user has edited in a failed build's directory into a patch."""

import difflib
import os
from collections.abc import Iterator
from pathlib import Path

from wheelyard.project.checkout import StagedSource


def patch_of(original: StagedSource, edited: StagedSource, since_ns: int) -> bytes:
    """For the files of `original` that were written after the failure, and now differ.

    New files are left out, since they cannot be told from a build's products.
    """
    changed = {}
    for directory, children, names in os.walk(original.top):
        children[:] = sorted(name for name in children if name != ".git")
        for file in (Path(directory, name) for name in sorted(names)):
            twin = edited.top / file.relative_to(original.top)
            are_files = all(path.is_file() and not path.is_symlink() for path in (file, twin))
            if are_files and twin.stat().st_mtime_ns > since_ns and b"\0" not in twin.read_bytes():
                changed[file] = twin
    is_inside = all(file.is_relative_to(original.project) for file in changed)
    start = original.project if is_inside else original.top
    return b"".join(
        line
        for file, twin in changed.items()
        for line in _diff(file, twin, file.relative_to(start))
    )


def _diff(old: Path, new: Path, name: Path) -> Iterator[bytes]:
    with old.open("rb") as before, new.open("rb") as after:
        sides = before.readlines(), after.readlines()
    # The tab ends a name that holds spaces.
    old_name, new_name = (b"%s/%s\t" % (side, bytes(name)) for side in (b"a", b"b"))
    for line in difflib.diff_bytes(difflib.unified_diff, *sides, old_name, new_name):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

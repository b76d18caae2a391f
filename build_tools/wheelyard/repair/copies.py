"""Keep one copy of a library that the backend packed several times.

A wheel has no symbolic links, so libx.so and libx.so.1 arrive as copies of libx.so.1.2. Each
further copy becomes a forwarder, which can be loaded and linked against as the copy could.
"""

import os
from collections import defaultdict
from pathlib import Path

from wheelyard.binary.elf import Elf
from wheelyard.binary.forwarder import can_forward_to, forwarder_to, is_forwarder
from wheelyard.repair.context import RepairContext
from wheelyard.system.files import sha256_of
from wheelyard.wheel.tree import WheelTree


def remove_copies(context: RepairContext) -> None:
    """Before the other steps, which then strip and patch each library once."""
    tree, binaries = context.tree, context.tree.binaries()
    needed = {soname for elf in binaries.values() for soname in elf.needed}
    groups = [files for files in _groups(binaries) if files[0] not in context.appended]
    directories = {file.parent for files in groups for file in files}
    homes = {directory: _home_of(directory, directories, tree) for directory in directories}
    for files in groups:
        for file in files:
            at_home = [other for other in files if other.parent == homes[file.parent]]
            kept = min(
                at_home or [other for other in files if other.parent == file.parent],
                key=lambda other: (other.name != binaries[other].soname, -len(other.name), other),
            )
            if file != kept and (file.name == kept.name or file.name not in needed):
                context.copies[file] = kept
    for file in context.copies:
        file.unlink()


def write_forwarders(context: RepairContext) -> None:
    tree = context.tree
    for file, kept in context.copies.items():
        path = os.path.relpath(tree.installed(kept), tree.installed(file).parent)
        file.write_bytes(forwarder_to(kept, path))
        file.chmod(kept.stat().st_mode)
        tree.changed(file)


def _groups(binaries: dict[Path, Elf]) -> list[list[Path]]:
    """Under unrelated names, equal files may be meant to load apart, each with its own state."""
    alike, equal = defaultdict(list), defaultdict(list)
    for file, elf in binaries.items():
        stem, is_library, _ = file.name.partition(".so")
        if is_library and can_forward_to(elf) and not is_forwarder(elf):
            alike[stem, file.stat().st_size].append(file)
    for (stem, _), files in alike.items():
        for file in files if files[1:] else ():
            equal[stem, sha256_of(file)].append(file)
    return [files for files in equal.values() if files[1:]]


def _home_of(directory: Path, others: set[Path], tree: WheelTree) -> Path:
    """Where the libraries of `directory` are kept.

    A library may look for data or plugins beside itself. So it moves only into an import package
    that has those too, and only from outside any package, where no code of the project loads it.
    """
    if _is_in_package(directory, tree) or not tree.installed(directory).is_relative_to(tree.site):
        return directory
    files = [file for file in directory.iterdir() if file.is_file()]
    # Versioned libraries and archives are there to be linked, and no library searches for them.
    linked = {file.name.partition(".so.")[0] for file in files if ".so." in file.name}
    own = [f for f in files if f.name.partition(".so")[0] not in linked and f.suffix != ".a"]
    for other in sorted(other for other in others if _is_in_package(other, tree)):
        shared = [file for file in files if (other / file.name).exists()]
        twins = {file: other / file.name for file in (*own, *shared)}
        if shared and all(
            twin.is_file() and sha256_of(twin) == sha256_of(file) for file, twin in twins.items()
        ):
            return other
    return directory


def _is_in_package(directory: Path, tree: WheelTree) -> bool:
    above = (path for path in (directory, *directory.parents) if tree.root in path.parents)
    return any((path / "__init__.py").is_file() for path in above)

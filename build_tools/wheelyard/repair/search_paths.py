"""Let each binary find its libraries after installation, through `$ORIGIN` paths only."""

import os
from collections import defaultdict
from pathlib import Path, PurePath

from wheelyard import accelerators
from wheelyard.binary.elf import ORIGIN, Elf, expand_origin
from wheelyard.binary.forwarder import is_forwarder
from wheelyard.patterns import matches
from wheelyard.platforms.policy import Policy
from wheelyard.repair.context import LIBPYTHON, RepairContext
from wheelyard.toolchain.host_programs import find_patchelf
from wheelyard.wheel.tree import WheelTree


def lacking_libpython(context: RepairContext, elf: Elf, own: dict[str, str]) -> list[str]:
    """Those that it needs, and that neither the wheel's `own` files nor the user supplies."""
    declared = context.options.system_libraries
    needed = (name for name in elf.needed if matches(name, LIBPYTHON))
    return [name for name in needed if not (name in own or matches(name, declared))]


def drop_libpython(context: RepairContext) -> None:
    """auditwheel would bundle the free-threaded one, and the one for the stable ABI."""
    binaries = context.tree.binaries()
    own = files_by_name(binaries)
    for file, elf in binaries.items():
        lacking = lacking_libpython(context, elf, own)
        options = [option for name in lacking for option in ("--remove-needed", name)]
        if options:
            context.log.run([find_patchelf(), *options, file])
            context.tree.changed(file)


_LAUNCHER = """\
#!python
import os
import sys
from importlib.metadata import distribution

os.execv(distribution({distribution!r}).locate_file({program!r}), sys.argv)
"""


def files_by_name(binaries: dict[Path, Elf]) -> dict[str, str]:
    """The file name for each name that a binary can be needed by."""
    by_soname = {
        elf.soname: file.name
        for file, elf in binaries.items()
        if elf.soname and not is_forwarder(elf)
    }
    return by_soname | {file.name: file.name for file in binaries}


def need_by_file_name(context: RepairContext) -> None:
    """A wheel has no links, so libx.so.1.2 cannot be found as libx.so.1, nor by its build path."""
    binaries = context.tree.binaries()
    files = files_by_name(binaries)
    left_out = context.left_out
    for file, elf in binaries.items():
        policy = Policy.covering(None, elf.machine)
        options: list[str] = []
        for needed in () if is_forwarder(elf) else elf.needed:
            name = files.get(needed.rpartition("/")[2], needed)
            is_the_users = matches(needed, left_out) or (policy and policy.allows_library(needed))
            if name != needed and not is_the_users:
                options += ["--replace-needed", needed, name]
        if options:
            context.log.run([find_patchelf(), *options, file])
            context.tree.changed(file)


def launch_programs(context: RepairContext) -> None:
    """No one path leads from `bin` to site-packages, in every Python and every installation.

    So a program that needs a library there moves there, and a script starts it. auditwheel does
    the same, into the same folder, for a program that needs what it bundles.
    """
    tree, data = context.tree, context.tree.data_folder
    if data is None:
        return
    binaries = tree.binaries()
    in_site = {file.name for file in binaries if not file.is_relative_to(data)}
    in_site |= context.suppliers(binaries).keys()
    for file, elf in binaries.items():
        if file.parent == data / "scripts" and not in_site.isdisjoint(elf.needed):
            moved = tree.libs_folder.with_suffix(".scripts") / file.name
            moved.parent.mkdir(exist_ok=True)
            file.rename(moved)
            program = str(tree.member(moved))
            file.write_text(_LAUNCHER.format(distribution=tree.name.distribution, program=program))
            for each in (file, moved):
                each.chmod(0o755)
                tree.changed(each)


def set_search_paths(context: RepairContext) -> None:
    """Paths lead between the places where files are installed, not where the archive has them."""
    tree = context.tree
    binaries = tree.binaries()
    folders: dict[str, list[PurePath]] = defaultdict(list)
    for soname, supplier in context.suppliers(binaries).items():
        folders[soname].append(tree.site / supplier.folder)
    for path in context.options.supplied:
        folders[path.name].append(tree.site / path.parent)
    for file in binaries:
        # An SDK's stub of the driver must stay out of reach.
        if not accelerators.is_driver(file.name):
            folders[file.name].append(tree.installed(file).parent)
    for file, elf in binaries.items():
        place = tree.installed(file)
        # What auditwheel has added since is right only for files that stay where they are.
        given = context.own_search_paths.get(file, filter(ORIGIN.match, elf.search_path))
        entries = list(dict.fromkeys(given))
        opened = (soname for soname, openers in context.opened.items() if file in openers)
        for soname in (*elf.needed, *opened):
            searched = {PurePath(expand_origin(entry, place)) for entry in entries}
            if searched.isdisjoint(folders[soname]):
                entries += _nearest(tree, place.parent, folders[soname])
        context.own_search_paths[file] = entries
        if entries != list(elf.search_path):
            _patch(context, file, elf, entries)


def _nearest(tree: WheelTree, start: PurePath, folders: list[PurePath]) -> list[str]:
    """The entry for the nearest of `folders`, if there is one. The audit reports the lack."""
    knows_site = tree.name.python_minor or start.is_relative_to(tree.site)
    ways = [
        f"$ORIGIN/{os.path.relpath(folder, start)}".removesuffix("/.")
        for folder in folders
        if knows_site or not folder.is_relative_to(tree.site)
    ]
    return sorted(ways, key=lambda way: (way.count("/.."), way.count("/")))[:1]


def _patch(context: RepairContext, file: Path, elf: Elf, entries: list[str]) -> None:
    # DT_RPATH, unlike DT_RUNPATH, wins over a user's LD_LIBRARY_PATH with another CUDA on it.
    options = ["--force-rpath", "--set-rpath", ":".join(entries)] if entries else ["--remove-rpath"]
    if not entries and any(entry.startswith("/") for entry in elf.search_path):
        # Removing the tag alone would leave the builder's paths in the string table.
        context.log.run([find_patchelf(), "--set-rpath", "", file])
    context.log.run([find_patchelf(), *options, file])
    context.tree.changed(file)

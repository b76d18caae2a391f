"""Let the wheel's binaries find the wheel's own libraries, wherever a backend has put them."""

from pathlib import Path

from wheelyard.finish.work import Work
from wheelyard.patterns import matches
from wheelyard.wheel.elf import Elf
from wheelyard.wheel.patchelf import find_patchelf
from wheelyard.wheel.policy import Policy

_LAUNCHER = """\
#!python
import os
import sys
from importlib.metadata import distribution

os.execv(distribution({distribution!r}).locate_file({program!r}), sys.argv)
"""


def files_by_name(binaries: dict[Path, Elf]) -> dict[str, str]:
    """The file name for each name that a binary can be needed by."""
    by_soname = {elf.soname: file.name for file, elf in binaries.items() if elf.soname}
    return by_soname | {file.name: file.name for file in binaries}


def need_by_file_name(work: Work) -> None:
    """A wheel has no links, so libx.so.1.2 cannot be found as libx.so.1, nor by its build path."""
    binaries = work.tree.binaries()
    files = files_by_name(binaries)
    left_out = work.left_out
    for file, elf in binaries.items():
        policy = Policy.covering(None, elf.machine)
        options: list[str] = []
        for needed in elf.needed:
            name = files.get(needed.rpartition("/")[2], needed)
            is_the_users = matches(needed, left_out) or (policy and policy.allows_library(needed))
            if name != needed and not is_the_users:
                options += ["--replace-needed", needed, name]
        if options:
            work.task.run([find_patchelf(), *options, file])
            work.tree.changed(file)


def launch_programs(work: Work) -> None:
    """In a wheel for several Pythons, no one path leads from `bin` to site-packages.

    So a program that needs a library there moves there, and a script starts it. auditwheel does
    the same, into the same folder, for a program that needs what it bundles.
    """
    tree, data = work.tree, work.tree.data_folder
    if data is None or tree.name.python_minor:
        return
    binaries = tree.binaries()
    in_site = {file.name for file in binaries if not file.is_relative_to(data)}
    in_site |= work.suppliers(binaries).keys()
    for file, elf in binaries.items():
        if file.parent == data / "scripts" and not in_site.isdisjoint(elf.needed):
            moved = tree.root / f"{tree.name.stem.partition('-')[0]}.scripts" / file.name
            moved.parent.mkdir(exist_ok=True)
            file.rename(moved)
            program = str(tree.member(moved))
            file.write_text(_LAUNCHER.format(distribution=tree.name.distribution, program=program))
            for each in (file, moved):
                each.chmod(0o755)
                tree.changed(each)

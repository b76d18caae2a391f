"""What a repair is asked to do, and what its steps know about the wheel."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Literal

from wheelyard import accelerators
from wheelyard.accelerators import Sdk, Supplier
from wheelyard.binary.elf import Elf
from wheelyard.cache import Cache
from wheelyard.patterns import matches
from wheelyard.plan.naming import Family, Naming
from wheelyard.plan.variant_requirements import Siblings
from wheelyard.system.process import JobLog
from wheelyard.toolchain.cxx_runtime import CxxRuntime
from wheelyard.wheel import addon
from wheelyard.wheel.tree import WheelTree


@dataclass(frozen=True, kw_only=True)
class RepairOptions:
    naming: Naming
    sdk: Sdk | None
    platform_tag: str | None
    """None asks for the oldest manylinux that the binaries allow."""
    library_folders: tuple[Path, ...]
    """Where the libraries to bundle are looked for."""
    rpaths_within: Path
    """An absolute RPATH entry is searched as well, if it lies under this folder."""
    strip: Path = Path("strip")
    threads: int
    debug_symbols: Literal["strip", "keep", "split"] = "strip"
    cxx_runtime: CxxRuntime | None = None
    """The one that the build linked."""
    cache: Cache | None = None
    """For the verdicts of auditwheel, where `platform_tag` is given."""
    private_paths: Mapping[Path, str] = field(default_factory=dict)
    """The paths of this machine that the build was given, each with what is to stand for it."""
    mounted: Mapping[Path, Path] = field(default_factory=dict)
    """A directory of the build that was not copied whole, with its original."""
    requires: tuple[str, ...] = ()
    siblings: Siblings = field(default_factory=dict)
    supplied: tuple[PurePath, ...] = ()
    """The libraries that requirements install, under site-packages."""
    linked_releases: Mapping[str, str] = field(default_factory=dict)
    """By package, the release that the binaries were linked against and must find again."""
    vendor_requirements: bool = True
    is_on_both_platforms: bool = False
    """Whether the release has Linux and Windows wheels, which must list the same requirements."""
    linux_requirements: tuple[str, ...] = ()
    """For a Windows wheel, those of a Linux wheel of the same release."""
    system_libraries: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()
    sibling_guard: bool = False
    family: Family = field(default_factory=Family)
    releases: Mapping[str, str] = field(default_factory=dict)
    """Of the vendors' SDKs. An add-on records these two, for the front to choose by."""
    device_files: tuple[str, ...] = ()
    package_versions: Mapping[str, str] = field(default_factory=dict)
    """Those of the conda packages that the wheel was built against."""


LIBPYTHON = ("libpython3.so", "libpython[23].[0-9]*")


@dataclass(frozen=True)
class AppendedData:
    """What follows a binary's image in its file, as in a self-extracting program."""

    offset: int
    data: bytes

    @classmethod
    def of(cls, file: Path, elf: Elf) -> "AppendedData | None":
        with file.open("rb") as stream:
            stream.seek(elf.end)
            data = stream.read()
        # Some tools pad a file with zeros.
        return cls(elf.end, data) if data.strip(b"\0") else None


@dataclass(frozen=True)
class RepairContext:
    tree: WheelTree
    project: str
    """The distribution's name from before the rename."""
    options: RepairOptions
    scratch: Path
    log: JobLog
    library_folders: tuple[Path, ...]
    """The options' folders, after those that the backend's binaries pointed to."""
    own_search_paths: dict[Path, list[str]]
    """The entries that each binary was given before auditwheel ran."""
    bundled: dict[Path, Path]
    """Each library that the repair added, and the file that it is a copy of."""
    appended: dict[Path, AppendedData] = field(default_factory=dict)
    """By the file that had it before the repair."""
    opened: dict[str, set[Path]] = field(default_factory=dict)
    """Each vendor's library that is opened by name, and the binaries that may do so."""
    copies: dict[Path, Path] = field(default_factory=dict)
    """Each copy of a library that was removed, and the one that is kept."""
    opened_by_python: list[str] = field(default_factory=list)

    @classmethod
    def begin(
        cls, tree: WheelTree, options: RepairOptions, scratch: Path, log: JobLog
    ) -> "RepairContext":
        entries = (entry for elf in tree.binaries().values() for entry in elf.search_path)
        pointed = (Path(os.path.normpath(entry)) for entry in entries if entry.startswith("/"))
        trusted = [folder for folder in pointed if folder.is_relative_to(options.rpaths_within)]
        for copy, original in options.mounted.items():
            trusted += [original / f.relative_to(copy) for f in trusted if f.is_relative_to(copy)]
        folders = tuple(dict.fromkeys([*trusted, *options.library_folders]))
        return cls(tree, tree.name.distribution, options, scratch, log, folders, {}, {})

    @property
    def addon_root(self) -> str:
        """The directory under site-packages that holds an add-on's files, or else nothing."""
        return addon.root_of(self.tree.name.distribution) * self.options.naming.is_addon

    @property
    def left_out(self) -> list[str]:
        """Patterns of the sonames that are never bundled."""
        supplied = (path.name for path in self.options.supplied)
        declared = (*self.options.system_libraries, *supplied)
        return [*accelerators.never_bundled(), *LIBPYTHON, *declared]

    def note_appended(self, binaries: dict[Path, Elf]) -> None:
        for file, elf in binaries.items():
            if appended := AppendedData.of(file, elf):
                self.appended[file] = appended

    def has_made(self, library: Path) -> bool:
        """Whether this build made a library that no package manager knows."""
        is_installed = "site-packages" in library.parts or accelerators.is_vendors(library.name)
        return library.is_relative_to(self.scratch.resolve()) and not is_installed

    def suppliers(self, binaries: dict[Path, Elf]) -> dict[str, Supplier]:
        """The vendors' wheels for what `binaries` need and neither the wheel nor the user has."""
        needed = {soname for elf in binaries.values() for soname in elf.needed}
        return self.suppliers_of({*needed, *self.opened} - {file.name for file in binaries})

    def suppliers_of(self, sonames: Iterable[str]) -> dict[str, Supplier]:
        wanted = [name for name in sonames if not matches(name, self.options.system_libraries)]
        return accelerators.find_suppliers(wanted, self.options.sdk, self.options.package_versions)

"""List what a build's copy of a checkout holds: all of it, but the products of earlier builds.

Left out, unless git tracks them, are virtual environments, the build trees of CMake, Meson, Cargo,
setuptools and scikit-build, precompiled headers, extension modules that were built in place, and
wheelyard's own output. Other objects and libraries may be data, so they are kept, but dated 1980 so
that make rebuilds them.

Files that git ignores, and those outside `source-root`, are mounted instead of copied once they
exceed 2,000 files or 32 MiB together. Most containers and Ubuntu's AppArmor rules forbid the mount,
and the Docker engine cannot use it. The files are then copied, with the same result.
"""

import json
import os
import re
from collections.abc import Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.binary.elf import Elf, ElfError
from wheelyard.errors import BuildError
from wheelyard.platforms import this_machine
from wheelyard.project.git import Repository

MANIFEST = "wheelyard-manifest.json"
KIT = "wheelyard-kit.json"
LINKED = ".wheelyard-linked"
"""The directory, beside the copy, for what symbolic links reach outside the checkout."""

# A directory with one of these is an environment, a build tree or an exported test kit.
_MARKERS = {KIT, "pyvenv.cfg", "conda-meta", ".rustc_info.json", "CMakeCache.txt", "meson-private"}
# What a backend, CMake or GCC would take up again without asking how it was made.
_PRODUCT = re.compile(
    r"\.nox|\.tox|\.eggs|__pycache__|_skbuild|CMakeCache\.txt|CMakeFiles|.*\.(gch|egg-info)"
    r"|wheelyard-report-.*\.(html|md)"
)
_IN_SETUPTOOLS_BUILD = re.compile(r"lib|(lib|temp|bdist)\.linux.*|scripts-3.*")
_EXTENSION_MODULE = re.compile(r".*\.(cpython-\d+t?-[\w-]+|abi3)\.so")
_COMPILED = re.compile(r".*\.(o|lo|a|so(\.[\d.]+)?)")
_HEADER = re.compile(r"[^.]*|.*\.(h|hh|hpp|hxx|cuh|inc|inl|def|tcc|ipp)", re.IGNORECASE)
# Copying less than this takes no longer than mounting it.
_BULKY_FILES, _BULKY_BYTES = 2000, 2**25


class BulkyError(Exception):
    """The files that a build is unlikely to read are too many, or too large, to copy."""


@dataclass
class Listing:
    """Names are paths in the copy, and start with the name of one of `trees`."""

    trees: dict[str, Path] = field(default_factory=dict)
    """The checkout, then each directory outside it that a link leads to."""
    directories: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    repositories: dict[str, Repository] = field(default_factory=dict)
    unreadable: dict[str, os.DirEntry[str]] = field(default_factory=dict)
    altered: list[str] = field(default_factory=list)
    """The links whose text is not the original's."""
    compiled: list[str] = field(default_factory=list)
    """Untracked objects and libraries. They may be data, or be left from an earlier `make`."""
    hidden: list[str] = field(default_factory=list)
    incomplete: set[str] = field(default_factory=set)
    """The directories with files that are to be mounted, and not copied."""
    headers: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        kinds = (self.directories, self.files, self.links, self.repositories, self.hidden)
        return sum(map(len, kinds))

    @property
    def stale_modules(self) -> list[str]:
        return [name.partition("/")[2] for name in self.hidden if _EXTENSION_MODULE.fullmatch(name)]


@dataclass
class Scanner:
    """Spare files are those that git ignores, and those outside `root`."""

    project: Path
    root: Path
    leave_out: Collection[Path]
    mounts_spare: bool = False
    stops_at_bulk: bool = False
    spares_untracked_links: bool = True
    """Whether what such a link reaches outside the checkout is spare too."""
    _listing: Listing = field(default_factory=Listing)
    _tracked: set[str] = field(default_factory=set)
    _ignored: set[str] = field(default_factory=set)
    _outputs: set[str] = field(default_factory=set)
    _spare_files: int = 0
    _spare_bytes: int = 0

    def scan(self, top: Path) -> Listing:
        self._tracked |= {str(path) for path in (self.project, *self.project.parents)}
        self._add_tree(top.name, top, is_spare=top != self.root)
        return self._listing

    def _add_tree(self, name: str, tree: Path, *, is_spare: bool) -> None:
        self._listing.trees[name] = tree
        self._listing.directories.append(name)
        self._walk(str(tree), name, list(os.scandir(tree)), is_spare=is_spare)

    def _walk(self, path: str, name: str, children: list[os.DirEntry[str]], is_spare: bool) -> None:
        listing, names = self._listing, {child.name for child in children}
        if ".git" in names:
            # A damaged clone among ignored data is just data.
            with suppress(BuildError) if is_spare and listing.repositories else nullcontext():
                self._add_repository(Path(path), name)
        if MANIFEST in names:
            self._outputs |= {f"{path}/{file}" for file in _outputs_in(Path(path))}
        for child in children:
            inside = f"{name}/{child.name}"
            spare = (is_spare or child.path in self._ignored) and child.path != str(self.root)
            if child.name == ".git":
                listing.hidden += [] if name in listing.repositories else [inside]
            elif child.path not in self._tracked and self._is_product(child, path):
                listing.hidden.append(inside)
            elif child.is_symlink():
                self._add_link(child, inside, is_spare=spare)
            elif child.is_dir():
                self._add_directory(child, inside, is_spare=spare)
            elif child.is_file():
                self._add_file(child, inside, is_spare=spare)
            if inside in listing.incomplete:
                listing.incomplete.add(name)

    def _add_repository(self, top: Path, name: str) -> None:
        if (repository := Repository.around(top)) and repository.top == top:
            for file in repository.files():
                while file and (path := f"{top}/{file}") not in self._tracked:
                    self._tracked.add(path)
                    file = file.rpartition("/")[0]
            ignored = repository.files("--others", "--ignored", "--exclude-standard", "--directory")
            self._ignored |= {f"{top}/{file}" for file in ignored}
            self._listing.repositories[name] = repository

    def _is_product(self, child: os.DirEntry[str], parent: str) -> bool:
        name = child.name
        if name.endswith(".egg-info") and (self.project / "PKG-INFO").exists():
            return False  # In an unpacked sdist, it has the only list of the project's files.
        if _IN_SETUPTOOLS_BUILD.fullmatch(name):
            # setuptools' directory may have any name. `bdist_wheel` leaves its mark there.
            marks = ("../setup.py", "../pyproject.toml") * parent.endswith("/build")
            return any(any(Path(parent).glob(mark)) for mark in (*marks, "*.linux-*"))
        is_output = name.endswith((".whl", ".debug.tar.xz")) and Path(parent) in self.leave_out
        return bool(
            _PRODUCT.fullmatch(name)
            or (name.endswith(".so") and _EXTENSION_MODULE.fullmatch(name))
            or (is_output or child.path in self._outputs)
        )

    def _add_directory(self, child: os.DirEntry[str], name: str, *, is_spare: bool) -> None:
        listing, is_tracked = self._listing, child.path in self._tracked
        is_mounted = is_spare and self.mounts_spare
        try:
            os.stat(f"{child.path}/.")  # noqa: PTH116 - It may be listable, and not searchable.
            children = list(os.scandir(child))
        except PermissionError:
            if is_mounted:
                listing.incomplete.add(name)
            else:
                listing.unreadable[name] = child
            return
        if not is_tracked and self._is_disposable(Path(child), {entry.name for entry in children}):
            listing.hidden.append(name)
            return
        hidden, size = len(listing.hidden), listing.size
        self._walk(child.path, name, children, is_spare)
        # setuptools would take even an empty output directory for a package.
        is_emptied = len(listing.hidden) - hidden == len(children) and all(
            inside.rpartition("/")[0] == name for inside in listing.hidden[hidden:]
        )
        if is_emptied and not is_tracked and (children or Path(child) in self.leave_out):
            listing.hidden[hidden:] = [name]
        elif is_mounted and listing.size == size:
            listing.incomplete.add(name)
        else:
            listing.directories.append(name)

    def _is_disposable(self, directory: Path, names: set[str]) -> bool:
        """An in-source build has sources too, and so loses only its products."""
        is_cache = directory in self.leave_out and (directory / "work/CACHEDIR.TAG").exists()
        return is_cache or not (_MARKERS.isdisjoint(names) or "CMakeLists.txt" in names)

    def _add_file(self, child: os.DirEntry[str], name: str, *, is_spare: bool) -> None:
        listing = self._listing
        if _HEADER.fullmatch(child.name):
            listing.headers.append(name.partition("/")[2])
        if child.path not in self._tracked and _is_compiled_here(child):
            listing.compiled.append(name)
        elif is_spare and self.mounts_spare:
            listing.incomplete.add(name.rpartition("/")[0])
            return
        elif is_spare and self.stops_at_bulk:
            self._spare_files += 1
            self._spare_bytes += child.stat().st_size
            if self._spare_files > _BULKY_FILES or self._spare_bytes > _BULKY_BYTES:
                raise BulkyError
        if os.access(child, os.R_OK):
            listing.files[name] = child.path
        else:
            listing.unreadable[name] = child

    def _add_link(self, child: os.DirEntry[str], name: str, *, is_spare: bool) -> None:
        """A link stays a link. One that would lead out of the copy is pointed at a copy too."""
        listing, text, real = self._listing, os.readlink(child), Path(os.path.realpath(child))  # noqa: PTH115
        reached = Path(os.path.normpath(Path(name).parent / text))
        is_spare = is_spare or (self.spares_untracked_links and child.path not in self._tracked)
        if not any(map(reached.is_relative_to, listing.trees)) and (
            target := self._copy_of(real, is_spare=is_spare)
        ):
            text = (
                target if target.startswith("/") else os.path.relpath(f"/{target}", f"/{name}/..")
            )
            listing.altered.append(name)
        listing.links[name] = text

    def _copy_of(self, real: Path, *, is_spare: bool) -> str | None:
        """The name of the copy of `real`, its path if it gets none, or None if it is absent."""
        listing = self._listing
        for name, tree in listing.trees.items():
            if real.is_relative_to(tree):
                return os.path.normpath(name / real.relative_to(tree))
        if not os.path.exists(real):  # noqa: PTH110
            return None
        name = f"{LINKED}/{len(listing.altered)}-{len(listing.trees)}/{real.name}"
        is_above = any(path.is_relative_to(real) for path in (self.root, *self.leave_out))
        if is_above or not os.access(real, os.R_OK):
            return str(real)
        if real.is_dir():
            self._add_tree(name, real, is_spare=is_spare)
        elif real.is_file() and not (
            is_spare and real.stat().st_size > _BULKY_BYTES and self._is_local
        ):
            listing.directories.append(name.rpartition("/")[0])
            listing.files[name] = str(real)
        else:
            return str(real)
        return name

    @property
    def _is_local(self) -> bool:
        """Whether the build runs where the originals can be seen."""
        return self.mounts_spare or self.stops_at_bulk


def _outputs_in(directory: Path) -> list[str]:
    """What wheelyard has written into an output directory, which may hold other files too."""
    listed = []
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads((directory / MANIFEST).read_bytes())
        kinds = (manifest["wheels"], manifest.get("sdists", ()), manifest.get("fronts", ()))
        listed = [entry["file"] for entries in kinds for entry in entries]
    return [MANIFEST, "junit.xml", *listed]


def _is_compiled_here(file: os.DirEntry[str]) -> bool:
    """A large library is a download, and an object for another machine, such as BPF, is data."""
    if not _COMPILED.fullmatch(file.name) or (
        file.name[-2:] != ".o" and file.stat().st_size > _BULKY_BYTES
    ):
        return False
    try:
        return file.name.endswith((".a", ".lo")) or Elf.read(Path(file)).machine == this_machine()
    except (OSError, ElfError):
        return False

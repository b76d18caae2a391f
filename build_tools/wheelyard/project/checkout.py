"""A project in a directory, and the private copy of its whole checkout that each job builds in.

Bulky data that git ignores is mounted copy-on-write where the kernel allows, and otherwise copied.
"""

import codecs
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.cache import digest
from wheelyard.errors import BuildError
from wheelyard.project.git import Repository
from wheelyard.project.scan import BulkyError, Listing, Scanner
from wheelyard.system import overlay, process
from wheelyard.system.environment import EARLIEST_TIME, own_python_settings

SOURCE = "src"
"""The directory of a build environment under which the source is copied."""
HOME = "home"
MOUNTS = "mounts"
# hatchling looks for these in every directory above a project that is in no repository.
_IGNORE_FILES = {".gitignore": ".git", ".hgignore": ".hg"}


@dataclass(frozen=True)
class StagedSource:
    project: Path
    root: Path
    """The directory that `source-root` names, or else the project's."""
    top: Path
    """The copy of the whole checkout."""
    original: Path | None = None
    """The checkout itself. None for an sdist."""
    wrapper: Sequence[str | Path] = ()
    """What a command must start with to see the files that were not copied."""
    headers: str = ""
    """A digest of the names that an `#include` might find."""
    mounted: Mapping[Path, Path] = field(default_factory=dict)
    """Each directory that is whole only under `wrapper`, with its original."""


@dataclass(frozen=True)
class Checkout:
    path: Path
    """The project's directory."""
    root: Path
    """The directory that `source-root` names, or else the project's."""

    def read(self, name: str) -> bytes | None:
        file = self.path / name
        return file.read_bytes() if file.is_file() else None

    def scan(self, leave_out: Collection[Path], scratch: Path | None) -> "ScannedCheckout":
        """Mounts are tried in `scratch`. Without one, the copies work on any machine."""
        top = self._top()
        with suppress(BulkyError):
            listing = Scanner(self.path, self.root, leave_out, stops_at_bulk=bool(scratch)).scan(
                top
            )
            return ScannedCheckout(self, listing, stands_alone=scratch is None)
        listing = Scanner(self.path, self.root, leave_out, mounts_spare=True).scan(top)
        if not all(_can_mount(tree, scratch) for tree in _mounted(listing).values()):
            listing = Scanner(self.path, self.root, leave_out).scan(top)
        return ScannedCheckout(self, listing, stands_alone=False)

    def _top(self) -> Path:
        """The top of the repository. One that keeps a home's dotfiles is not the project's."""
        repository = Repository.around(self.root)
        if repository is None:
            marks = (path / ".hg" for path in self.root.parents)
            ours = (mark for mark in marks if mark.is_dir() and mark.stat().st_uid == os.geteuid())
            return next(ours, self.root / ".hg").parent
        is_home = Path.home().is_relative_to(repository.top)
        if is_home and not repository.files("--", f":(literal){self.root}"):
            return self.root
        return repository.top


@dataclass(frozen=True)
class ScannedCheckout:
    checkout: Checkout
    listing: Listing
    stands_alone: bool

    def stage(self, environment: Path) -> StagedSource:
        """Make a copy in the directory of a job's build environment."""
        listing, target = self.listing, environment / SOURCE
        name, original = next(iter(listing.trees.items()))
        self._copy_files(target)
        self._copy_repositories(target, environment / HOME)
        _copy_ignore_files(original, target)
        project, root = (
            target / name / path.relative_to(original)
            for path in (self.checkout.path, self.checkout.root)
        )
        headers = digest(os.fsencode("\0".join(sorted(listing.headers))))
        wrapper = self._prepare_mounts(target, environment / MOUNTS)
        mounted = {target / inside: tree for inside, tree in _mounted(listing).items()}
        return StagedSource(project, root, target / name, original, wrapper, headers, mounted)

    def _copy_files(self, target: Path) -> None:
        listing = self.listing
        for name in listing.directories:
            (target / name).mkdir(parents=True, exist_ok=True)
        for name, file in listing.files.items():
            # An editor may have removed its swap file since the scan.
            with suppress(FileNotFoundError):
                status = os.stat(file)  # noqa: PTH116
                shutil.copyfile(file, target / name).chmod(status.st_mode & 0o777 | 0o600)
                os.utime(target / name, ns=(status.st_atime_ns, status.st_mtime_ns))
        for name, text in listing.links.items():
            (target / name).symlink_to(text)
        # Older than any source, so that make and its kin build again what they have a rule for.
        for name in listing.compiled:
            with suppress(FileNotFoundError):
                os.utime(target / name, (EARLIEST_TIME + 86400,) * 2)
        # A build that reads one of these fails, as it would in the checkout.
        for name, entry in () if self.stands_alone else listing.unreadable.items():
            (target / name).mkdir(0) if entry.is_dir() else (target / name).touch(0)

    def _copy_repositories(self, target: Path, home: Path) -> None:
        listing = self.listing
        name, original = next(iter(listing.trees.items()))
        pyproject = name / self.checkout.path.relative_to(original) / "pyproject.toml"
        altered = [*map(Path, listing.altered)]
        if self.stands_alone or (self.checkout.read(pyproject.name) or b"").startswith(
            codecs.BOM_UTF8
        ):
            altered.append(pyproject)
        home.mkdir(exist_ok=True)
        for number, (name, repository) in enumerate(listing.repositories.items()):
            top = target / name
            is_inside = (repository.top / ".git").is_dir()
            git_dir = top / ".git" if is_inside else target / ".wheelyard-git" / str(number)
            repository.copy(top, git_dir, home, stand_alone=self.stands_alone)
            if own := [
                str(path.relative_to(name)) for path in altered if path.is_relative_to(name)
            ]:
                repository.overlook(top, own)

    def _prepare_mounts(self, target: Path, work: Path) -> list[str | Path]:
        listing, directories = self.listing, list[Path]()
        if not listing.incomplete:
            return []
        for name in listing.hidden:
            if name.rpartition("/")[0] in listing.incomplete:
                overlay.hide(target / name)
        for name in (*listing.directories, *(f"{name}/.git" for name in listing.repositories)):
            if name not in listing.incomplete and (target / name).is_dir():
                overlay.make_opaque(target / name)
        for number, (name, tree) in enumerate(_mounted(listing).items()):
            (work / str(number)).mkdir(parents=True)
            directories += [tree, target / name, work / str(number)]
        return _overlay_command(*directories)


def _mounted(listing: Listing) -> dict[str, Path]:
    return {name: tree for name, tree in listing.trees.items() if name in listing.incomplete}


def _overlay_command(*directories: Path) -> list[str | Path]:
    command: list[str | Path] = [sys.executable, "-I", "-S", overlay.__file__, *directories, "--"]
    for name, value in own_python_settings().items():
        # For this Python alone: the program gives the command its own value back.
        swap = f'{overlay.SAVED}{name}="${name}" {name}="$0" exec "$@"'
        command = ["/bin/sh", "-c", swap, value, *command]
    return command


def _can_mount(tree: Path, scratch: Path | None) -> bool:
    """An overlay does not show mounts inside `tree`, nor let a user write another's files."""
    with Path("/proc/self/mountinfo").open("rb") as table:
        points = [os.fsdecode(codecs.escape_decode(row.split()[4])[0]) for row in table]
    status = tree.stat()
    is_ours = os.geteuid() == 0 or (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
    if any(point.startswith(f"{tree}/") for point in points) or (
        os.access(tree, os.W_OK) and not is_ours
    ):
        return False
    copy, work = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2))
    try:
        overlay.hide(copy / "hidden")
        overlay.make_opaque(copy)
        process.run([*_overlay_command(tree, copy, work), "true"])
    except (OSError, BuildError):
        return False
    return True


def _copy_ignore_files(top: Path, target: Path) -> None:
    """Above the copy, a backend must find what it would above the checkout, and nothing else."""
    for name, boundary in _IGNORE_FILES.items():
        for directory in (top, *top.parents):
            if directory != top and (directory / name).is_file():
                shutil.copyfile(directory / name, target / name)
            if (directory / name).is_file() or (directory / boundary).exists():
                break
        if any((directory / name).is_file() for directory in target.parents):
            (target / boundary).mkdir()

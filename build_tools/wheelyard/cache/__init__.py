"""The cache folder, which several wheelyard processes may share at once.

Damage is found and repaired. A conda package is checked by its files' sha256 before it is
installed, and a Python package by its RECORD afterwards. An installed toolchain or venv is checked
by its files' names, sizes, times and modes, before and after each run. If two runs need one entry,
one installs it while the other waits, and takes over if the first dies.
"""

import hashlib
import os
import secrets
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import platformdirs

from wheelyard.cache import claims
from wheelyard.errors import InputError
from wheelyard.system.files import is_locked, lock_file, locked, replacing

_Seal = tuple[bytes, int]
"""An entry's fingerprint, and when that was taken."""
COMPLETE = ".wheelyard-complete"
KEPT = ".wheelyard-kept"
"""In a private directory, the file that keeps it from being removed."""
TRASH = ".wheelyard-trash-"
TOOL_FOLDERS = ("packages", "repodata", "uv", "ccache")
"""Other programs fill these, so the names in them do not tell whose they are."""
_FIX = "set WHEELYARD_CACHE to another folder"
# The signature is fixed by https://bford.info/cachedir/, which backup tools follow.
CACHEDIR_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def digest(*parts: object) -> str:
    """A short, stable name for some plain data."""
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:20]


def fingerprint(directory: Path) -> bytes:
    """A digest that changes when a file is added to `directory`, removed from it or written.

    Sizes and times stand for contents, since a toolchain is too large to read for each build.
    """
    files, waiting = [], [str(directory)]
    start = len(waiting[0])
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as children:
            for child in children:
                if child.name in (COMPLETE, "__pycache__"):  # Python writes there as it runs.
                    continue
                if child.is_dir(follow_symlinks=False):
                    waiting.append(child.path)
                else:
                    now = child.stat(follow_symlinks=False)
                    files.append(f"{child.path[start:]} {now.st_size} {now.st_mtime_ns} {now[0]}")
    return hashlib.sha256(os.fsencode("\0".join(sorted(files)))).hexdigest().encode()


def remove_tree(folder: Path) -> None:
    """Remove a folder, also where a build left parts of it read-only."""
    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    folder.chmod(stat.S_IRWXU)
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)


def set_aside(path: Path) -> Path:
    """Rename what is to be removed, so that no half of it is ever found under its own name."""
    return path.rename(path.with_name(TRASH + secrets.token_hex(8)))


@dataclass(frozen=True)
class Cache:
    root: Path
    private: Path | None = None
    """Where entries are made instead, for a build that writes into its toolchain or venv."""
    _in_use: dict[Path, _Seal] = field(default_factory=dict, compare=False)

    @classmethod
    def locate(cls) -> "Cache":
        """Where the cache is, or would be. Nothing is written."""
        chosen = os.environ.get("WHEELYARD_CACHE") or platformdirs.user_cache_dir("wheelyard")
        root = Path(os.path.realpath(os.path.expanduser(chosen)))  # noqa: PTH111  # Never raises.
        if {":", ";"} & set(str(root)):
            raise InputError(
                f"the cache's path {root} holds `:` or `;`, which search paths cannot", fix=_FIX
            )
        return cls(root)

    @classmethod
    def open(cls) -> "Cache":
        """The cache, with this process among its users until it ends."""
        cache = cls.locate()
        try:
            cache._create()
            claims.claim(cache.work)
        except OSError as error:
            message = f"cannot use the cache {cache.root}: {error.strerror}"
            raise InputError(message, fix=_FIX) from error
        return cache

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def exists(self) -> bool:
        return (self.work / "CACHEDIR.TAG").exists()

    def owns(self, part: str) -> bool:
        """False for a folder that was there before the cache, or that leads out of it."""
        return not ((self.root / part).is_symlink() or self._foreign_mark(part).exists())

    def entry(self, kind: str, key: str, fill: Callable[[Path], object]) -> Path:
        """The directory for `key`, which `fill` makes once.

        It is filled in place, because environments record their own path. Its fingerprint is
        written last, so an entry that is unfinished, damaged or written to is made again.
        """
        directory = (self.private or self.root) / kind / key
        if directory in self._in_use:
            return directory
        claims.claim(self.work, str(directory.relative_to(self.root)))
        directory.parent.mkdir(parents=True, exist_ok=True)
        with lock_file(directory.with_name(f"{key}.lock")) as lock:
            os.utime(lock.fileno())  # This tells a later prune when the entry was last used.
            # Another thread may have taken it meanwhile.
            if directory not in self._in_use:
                self._in_use[directory] = _seal(directory) or self._make(directory, fill)
        return directory

    def _make(self, directory: Path, fill: Callable[[Path], object]) -> _Seal:
        (directory / COMPLETE).unlink(missing_ok=True)
        remove_tree(directory)
        directory.mkdir()
        fill(directory)
        if self.private:
            # Its files are hard links, through which a write would reach the shared ones.
            shutil.copytree(linked := set_aside(directory), directory, symlinks=True)
            remove_tree(linked)
        sealed = fingerprint(directory)
        with replacing(directory / COMPLETE) as marker:
            marker.write(sealed)
        return sealed, (directory / COMPLETE).stat().st_mtime_ns

    def was_written_to(self) -> bool:
        """Whether an entry has changed since this process took it, whoever changed it."""
        return any(_seal(directory) != seal for directory, seal in self._in_use.items())

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A private directory, removed on the way out, or by a later run if this one is killed."""
        with lock_file(self.work / "sweep.lock"):
            leftovers = self._unused("w????????") + self._unused(f"{TRASH}*")
            directory = Path(tempfile.mkdtemp(prefix="w", dir=self.work))
            in_use = lock_file(directory / ".in-use")
        with in_use:
            try:
                _discard(*leftovers)
                yield directory
            finally:
                if not (directory / KEPT).exists():
                    _discard(directory)

    def kept_scratch(self) -> list[Path]:
        """The private directories that were kept, the latest first."""
        times = {}
        for mark in self.work.glob(f"w????????/{KEPT}"):
            with suppress(FileNotFoundError):
                times[mark.parent] = mark.stat().st_mtime_ns
        return sorted(times, key=times.__getitem__, reverse=True)

    @contextmanager
    def reopened_scratch(self, directory: Path) -> Iterator[Path]:
        claims.claim(self.work, str(directory.relative_to(self.root)))
        with lock_file(self.work / "sweep.lock"):
            if is_locked(directory / ".in-use"):
                raise InputError(f"{directory} is in use", fix="leave the shell that has it open")
            in_use = lock_file(directory / ".in-use")
        with in_use:
            yield directory

    def drop_scratch(self, directory: Path) -> None:
        """Stop keeping it. If it is in use, it goes once that has ended."""
        with lock_file(self.work / "sweep.lock"):
            (directory / KEPT).unlink(missing_ok=True)
            unused = self._unused(directory.name)
        _discard(*unused)

    def abandoned_scratch(self) -> list[Path]:
        """The private directories of runs that were killed."""
        with lock_file(self.work / "sweep.lock"):
            return self._unused("w????????")

    def new_log(self, name: str) -> Path:
        log = self.root / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{name}.log"
        claims.claim(self.work, f"logs/{log.name}")
        return log

    def _create(self) -> None:
        self.work.mkdir(parents=True, exist_ok=True)
        with locked(self.work):
            if not self.exists:
                for part in TOOL_FOLDERS:
                    if any((self.root / part).glob("*")):
                        self._foreign_mark(part).touch()
                (self.work / "CACHEDIR.TAG").write_text(CACHEDIR_TAG)

    def _foreign_mark(self, part: str) -> Path:
        return self.work / f"{part}.was-here-first"

    def _unused(self, pattern: str) -> list[Path]:
        marks = (path / ".in-use" for path in self.work.glob(pattern) if not path.is_symlink())
        ours = (mark for mark in marks if mark.exists() or TRASH in mark.parent.name)
        free = (mark.parent for mark in ours if not is_locked(mark))
        return [path for path in free if TRASH in path.name or not (path / KEPT).exists()]


def _seal(entry: Path) -> _Seal | None:
    """None unless the entry still has the fingerprint that it was made with."""
    with suppress(OSError):
        if (sealed := (entry / COMPLETE).read_bytes()) == fingerprint(entry):
            return sealed, (entry / COMPLETE).stat().st_mtime_ns
    return None


def _discard(*directories: Path) -> None:
    """What cannot be removed now is tried again by the next run."""
    for directory in directories:
        with suppress(OSError):
            remove_tree(set_aside(directory))

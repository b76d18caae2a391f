"""What in the cache's folder is wheelyard's own. Nothing else is counted or removed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wheelyard.cache import COMPLETE, TRASH, Cache

_KEY = r"[0-9a-f]{20}"


@dataclass(frozen=True)
class Item:
    """Files and folders that go together, in the order of their removal."""

    paths: tuple[Path, ...]
    is_leftover: bool = False
    """A run that failed or was killed left it, unless one is at work on it now."""
    is_claimed_by_users: bool = False
    """Otherwise any process that has the cache open may be using it."""


@dataclass(frozen=True)
class Part:
    name: str
    holds: str
    find: Callable[[Path], Iterator[Item]]

    def items(self, cache: Cache) -> Iterator[Item]:
        folder = cache.root / self.name
        if cache.owns(self.name.partition("/")[0]) and not folder.is_symlink():
            yield from self.find(folder)
            for trash in _matching(folder, re.escape(TRASH) + "[0-9a-f]{16}"):
                yield Item((trash,), is_leftover=True, is_claimed_by_users=True)


def _matching(folder: Path, pattern: str) -> list[Path]:
    if not folder.is_dir():
        return []
    return sorted(path for path in folder.iterdir() if re.fullmatch(pattern, path.name))


def _each(pattern: str, folder: Path) -> Iterator[Item]:
    return (Item((path,)) for path in _matching(folder, pattern))


def _entries(folder: Path) -> Iterator[Item]:
    """Those of `Cache.entry`."""
    for key in sorted({path.stem for path in _matching(folder, rf"{_KEY}(\.lock)?")}):
        is_partial = not (folder / key / COMPLETE).exists()
        yield Item((folder / key, folder / f"{key}.lock"), is_partial, is_claimed_by_users=True)


def _solved(folder: Path) -> Iterator[Item]:
    yield from _entries(folder)
    yield from _each(rf"{_KEY}\.json", folder)


def _packages(folder: Path) -> Iterator[Item]:
    """rattler unpacks into a hidden folder that is named after the package, and renames it."""
    hidden = _matching(folder, r"\..+")
    for lock in _matching(folder, r"[^.].*-[^-]+-[^-]+\.lock"):
        package = lock.with_suffix("")
        unfinished = (path for path in hidden if path.name.startswith(f".{package.name}"))
        yield from (Item((path,), is_leftover=True) for path in unfinished)
        yield Item((package, lock), is_leftover=not package.exists())


def _uv(folder: Path) -> Iterator[Item]:
    """One item, with the archives last, because the other buckets point into them."""
    if buckets := _matching(folder, r"[a-z-]+-v\d+"):
        yield Item(tuple(sorted(buckets, key=lambda path: path.name.startswith("archive-"))))
    yield from (Item((path,), is_leftover=True) for path in _matching(folder, r"\.tmp\w{6}"))


def _ccache(folder: Path) -> Iterator[Item]:
    """ccache drops its own oldest objects and counts the rest, so they go all at once."""
    if objects := _matching(folder, "[0-9a-f]|tmp|lock"):
        yield Item(tuple(objects))


def _logs(folder: Path) -> Iterator[Item]:
    for log in _matching(folder, r"\d{8}-\d{6}-\d+-.+\.log"):
        yield Item((log,), is_claimed_by_users=True)


def _scratch(folder: Path) -> Iterator[Item]:
    for abandoned in Cache(folder.parent).abandoned_scratch():
        yield Item((abandoned,), is_leftover=True, is_claimed_by_users=True)
    for kept in Cache(folder.parent).kept_scratch():
        yield Item((kept,), is_claimed_by_users=True)


PARTS = (
    Part("envs", "installed toolchains", _entries),
    Part("packages", "conda packages", _packages),
    Part(
        "archives",
        "NVIDIA's archives",
        partial(_each, r"[0-9a-f]{64}\.tar\.xz|\.wheelyard-\w+\.partial"),
    ),
    Part("crates", "Rust's crates", partial(_each, "registry|git")),
    Part("repodata", "channels' indexes", partial(_each, r"[0-9a-f]{8,}\.[\w.-]+|shards-v\d+")),
    Part("solved", "solved requirements", _solved),
    Part("cxx", "C++ runtimes", _entries),
    Part("venvs", "build requirements", _entries),
    Part("uv", "Python packages", _uv),
    Part("ccache", "compiled objects", _ccache),
    Part("ccache/fortran", "objects from gfortran", partial(_each, "[0-9a-f]{40}")),
    Part("ccache/containers", "objects from Docker", partial(_each, _KEY)),
    Part("checked", "auditwheel's verdicts", _entries),
    Part("rejected", "wheels that failed audit", partial(_each, "[0-9a-f]{12}")),
    Part("logs", "logs", _logs),
    Part("work", "failed and killed builds", _scratch),
)

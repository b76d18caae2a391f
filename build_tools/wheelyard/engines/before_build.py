"""Run `before-build` in a variant's first job, and repeat its changes in the others of that run."""

import os
import shutil
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.cache import remove_tree
from wheelyard.engines.diagnosis import diagnose
from wheelyard.engines.interface import Builder, JobContext
from wheelyard.errors import BuildError, CommandError, OutOfMemoryError
from wheelyard.project.checkout import SOURCE
from wheelyard.system import overlay
from wheelyard.system.files import replace_in_place
from wheelyard.toolchain.build_environment import INSTALLED

_NOT_FOUND = 127


@dataclass
class BeforeBuild:
    kept: Path
    """A directory that lasts as long as the run, for what the command wrote."""
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _first: JobContext | None = None
    _failure: BuildError | None = None
    _written: list[Path] = field(default_factory=list)
    _removed: list[Path] = field(default_factory=list)

    def run(self, ctx: JobContext, builder: Builder) -> None:
        if not ctx.job.settings.before_build:
            return
        with ctx.log.step("before-build"), self._lock:
            if self._first is None:
                self._first = ctx
                self._record(ctx, builder)
            elif self._failure:
                # They are tried again together, if that one ran out of memory.
                kind = (
                    OutOfMemoryError if isinstance(self._failure, OutOfMemoryError) else BuildError
                )
                raise kind(
                    f"before-build failed in {self._first.job.name}", fix="see that job's error"
                )
            else:
                ctx.log.milestone("before-build has run already: taking what it made")
                self._repeat(ctx, self._first)

    def _record(self, ctx: JobContext, builder: Builder) -> None:
        self._failure = BuildError("before-build did not end")
        before = _snapshot(ctx.root)
        try:
            _run(builder)
        except BuildError as error:
            self._failure = error
            raise
        after = _snapshot(ctx.root)
        self._written = [name for name, state in after.items() if before.get(name) != state]
        self._removed = [name for name in before if name not in after]
        for name in self._written:
            _copy(ctx.root / name, self.kept / name, b"", b"")
        self._failure = None

    def _repeat(self, ctx: JobContext, first: JobContext) -> None:
        """Paths inside the files become this job's. The part that differs has one length."""
        old, new = (os.fsencode("/".join(job.scratch.parts[-2:])) for job in (first, ctx))
        for name in self._removed:
            _remove(ctx.root / name)
        for name in self._written:
            _copy(self.kept / name, ctx.root / name, old, new)


def _run(builder: Builder) -> None:
    env = builder.env
    written = env.job.settings.before_build or ""
    # CMake's own default is this machine's /usr/local.
    variables = {"CMAKE_INSTALL_PREFIX": str(env.installed), "WHEELYARD_BEFORE_BUILD": "1"}
    try:
        builder.run(["bash", "-e", "-c", env.expand_command(written)], env.source.root, variables)
    except CommandError as error:
        cause = diagnose(error.output, env.source, env.job.sdk)
        fix = "name the program's conda package in `packages`" if error.status == _NOT_FOUND else ""
        message = f"before-build failed with exit status {error.status}: {written.strip()}"
        raise type(cause)(message, detail=cause.detail, fix=cause.fix or fix) from error


def _is_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _snapshot(root: Path) -> dict[Path, object]:
    """What shows a change to each file and directory. Parents come first."""

    def walk(path: Path) -> Iterator[tuple[Path, object]]:
        if _is_directory(path) and os.access(path, os.R_OK):
            yield path.relative_to(root), overlay.is_opaque(path)
            for child in path.iterdir():
                yield from walk(child)
        else:
            now = path.lstat()
            yield (
                path.relative_to(root),
                (now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns),
            )

    return dict(pair for part in (SOURCE, INSTALLED) for pair in walk(root / part))


def _remove(path: Path) -> None:
    if _is_directory(path):
        remove_tree(path)
    elif os.path.lexists(path):
        path.unlink()


def _copy(source: Path, target: Path, old: bytes, new: bytes) -> None:
    if not (_is_directory(source) and _is_directory(target)):
        _remove(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(os.fsdecode(bytes(source.readlink()).replace(old, new)))
    elif source.is_dir():
        target.mkdir(exist_ok=True)
        if overlay.is_opaque(source):
            overlay.make_opaque(target)
    elif source.is_char_device():
        overlay.hide(target)
    elif source.is_file():
        shutil.copyfile(source, target)
        if old != new:
            replace_in_place(target, old, new)
        # With their times, so that make sees what is up to date.
        shutil.copystat(source, target)

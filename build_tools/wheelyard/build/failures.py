"""Keep the directory of a job's last failure, so that `wheelyard shell` can open it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from wheelyard.cache import KEPT, Cache
from wheelyard.engines.interface import JobContext
from wheelyard.errors import WheelyardError
from wheelyard.plan import Selection
from wheelyard.platforms import Python
from wheelyard.project import Project
from wheelyard.project.checkout import StagedSource
from wheelyard.system import full_disk
from wheelyard.system.files import replacing

_MOST_KEPT = 8
"""Of all projects together: a build directory can take gigabytes."""


class KeptFailure(msgspec.Struct, frozen=True, kw_only=True):
    """It holds no variable of the build's, since those may hold credentials."""

    directory: str
    project: str
    variant: str
    python: str
    machine: str | None
    releases: dict[str, str]
    gpu_archs: tuple[str, ...]
    """Those of --gpu-archs."""
    source_directories: tuple[str, str, str]
    source_wrapper: tuple[str, ...]
    source_headers: str

    @property
    def source(self) -> StagedSource:
        project, root, top = map(Path, self.source_directories)
        return StagedSource(project, root, top, None, self.source_wrapper, self.source_headers)

    @property
    def time_ns(self) -> int:
        return Path(self.directory, KEPT).stat().st_mtime_ns

    def is_among(self, selection: Selection) -> bool:
        return (
            self.variant in (selection.variants or [self.variant])
            and self.python in map(str, selection.pythons or [self.python])
            and selection.machine in (None, self.machine)
            and selection.releases.items() <= self.releases.items()
        )

    def narrow(self, selection: Selection) -> Selection:
        """To the job that failed."""
        options: dict[str, Any] = {
            key: release for key, release in self.releases.items() if hasattr(selection, key)
        }
        return replace(
            selection,
            variants=(self.variant,),
            pythons=(Python.parse(self.python),),
            machine=self.machine,
            gpu_archs=selection.gpu_archs or self.gpu_archs,
            **options,
        )


def failures_of(project: Project, cache: Cache) -> Iterator[KeptFailure]:
    """The latest comes first."""
    for directory in cache.kept_scratch():
        with suppress(OSError, msgspec.DecodeError):
            failure = msgspec.json.decode((directory / KEPT).read_bytes(), type=KeptFailure)
            if (failure.project, failure.directory) == (str(project.source.path), str(directory)):
                yield failure


@contextmanager
def kept_on_failure(ctx: JobContext, source: StagedSource) -> Iterator[None]:
    """Once the job has ended, in whichever way, the directory of its earlier failure goes."""
    new = _describe(ctx, source)
    try:
        yield
    except WheelyardError as error:
        _drop_earlier(ctx, new)
        if not full_disk.sign_in(error):
            with suppress(OSError), replacing(ctx.scratch / KEPT) as note:
                note.write(msgspec.json.encode(new))
            for directory in ctx.cache.kept_scratch()[_MOST_KEPT:]:
                ctx.cache.drop_scratch(directory)
        raise
    _drop_earlier(ctx, new)


def _drop_earlier(ctx: JobContext, new: KeptFailure) -> None:
    for old in failures_of(ctx.project, ctx.cache):
        if (old.variant, old.python, old.machine) == (new.variant, new.python, new.machine):
            ctx.cache.drop_scratch(Path(old.directory))


def _describe(ctx: JobContext, source: StagedSource) -> KeptFailure:
    job = ctx.job
    written = ctx.project.config.settings_of(job.variant)
    return KeptFailure(
        directory=str(ctx.scratch),
        project=str(ctx.project.source.path),
        variant=job.variant,
        python=str(job.python),
        machine=job.target.machine if job.is_cross else None,
        releases=job.releases,
        gpu_archs=job.settings.gpu_archs if job.settings.gpu_archs != written.gpu_archs else (),
        source_directories=(str(source.project), str(source.root), str(source.top)),
        source_wrapper=tuple(map(str, source.wrapper)),
        source_headers=source.headers,
    )

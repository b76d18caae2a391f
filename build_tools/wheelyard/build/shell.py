"""Set up a job's build environment for a person, on the directory of its last failure."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wheelyard.build.edits import patch_of
from wheelyard.build.failures import KeptFailure, failures_of
from wheelyard.build.job import Source, stage_source
from wheelyard.cache import Cache, remove_tree
from wheelyard.engines.before_build import BeforeBuild
from wheelyard.engines.interface import JobContext
from wheelyard.engines.native import NativeBuilder, NativeEngine
from wheelyard.errors import BuildError, InputError
from wheelyard.events import Emit, Notice
from wheelyard.lock.resolve import pins_for
from wheelyard.lock.uv import Uv
from wheelyard.plan import Job, Selection
from wheelyard.project import Project
from wheelyard.project.checkout import HOME, MOUNTS, SOURCE, Checkout, StagedSource
from wheelyard.project.jobs import for_this_machine, plan_jobs
from wheelyard.system.limits import Resources
from wheelyard.system.process import JobLog
from wheelyard.toolchain.build_environment import INSTALLED
from wheelyard.toolchain.launcher import Limits, token_pools
from wheelyard.toolchain.requirements import BuildRequirements

# What a build writes into. The rest is made again, so that it follows the table as it is now.
_WORK = (SOURCE, INSTALLED, HOME, MOUNTS, "tmp")


@dataclass(frozen=True)
class Shell:
    job: Job
    is_kept: bool
    """Whether it is on the directory of a failure, and not on a new copy of the source."""
    directory: Path
    build_directories: list[Path]
    """Those in which Ninja or make can go on."""
    wrapper: list[str]
    """What a command must start with."""
    variables: dict[str, str]


@contextmanager
def open_shell(project: Project, selection: Selection, emit: Emit) -> Iterator[Shell]:
    cache = Cache.open()
    failure = _last_failure(project, selection, cache)
    job = _only_job(project, failure.narrow(selection) if failure else selection)
    pins, limits = pins_for(project, [job], emit, fresh=False), Limits.of(Resources.measure())
    with (
        cache.scratch() as temporary,
        cache.reopened_scratch(Path(failure.directory)) if failure else cache.scratch() as scratch,
        token_pools(pools := Path(tempfile.mkdtemp(dir=temporary)), limits),
    ):
        ctx = JobContext(
            project=project,
            job=job,
            pins=pins,
            cache=cache,
            log=JobLog(job.name, cache.new_log(job.name), emit),
            scratch=scratch,
            limits=limits,
            pools=pools,
            recompile=False,
        )
        if failure:
            source = _cleared(ctx, failure)
        else:
            scanned = _scanned(project, job, cache, temporary)
            source = stage_source(project, job, scanned, ctx.root, ctx.log)
        builder = _prepare(ctx, source, None if failure else temporary)
        wrapper, built = list(map(str, source.wrapper)), sorted(_build_directories(ctx.root))
        yield Shell(job, bool(failure), source.project, built, wrapper, builder.backend_variables)


def edits_as_patch(project: Project, selection: Selection, emit: Emit) -> bytes:
    """Against the source with its `patches`, so the new one goes at the end of that list."""
    cache = Cache.open()
    if (failure := _last_failure(project, selection, cache)) is None:
        raise InputError("no failure of this project is kept", fix="run `wheelyard build` first")
    job = _only_job(project, failure.narrow(selection))
    with cache.scratch() as scratch:
        log = JobLog(job.name, cache.new_log(job.name), emit)
        original = stage_source(
            project, job, _scanned(project, job, cache, scratch), scratch / "job", log
        )
        return patch_of(original, failure.source, failure.time_ns)


def _last_failure(project: Project, selection: Selection, cache: Cache) -> KeptFailure | None:
    return next((one for one in failures_of(project, cache) if one.is_among(selection)), None)


def _only_job(project: Project, selection: Selection) -> Job:
    if selection.engine != "native":
        raise InputError(
            "a shell opens the native engine's environment, and no container",
            fix="leave out --engine",
        )
    job, *others = for_this_machine(project, plan_jobs(project, selection))
    if others:
        names = ", ".join(each.name for each in (job, *others))
        raise InputError(
            f"no failure is kept, and there are several jobs: {names}",
            fix=f"choose one, as in --variant {job.variant} --python {job.python}",
        )
    return job


def _cleared(ctx: JobContext, failure: KeptFailure) -> StagedSource:
    for path in (path for path in ctx.root.iterdir() if path.name not in _WORK):
        if path.is_dir():
            remove_tree(path)
        else:
            path.unlink()
    return failure.source


def _scanned(project: Project, job: Job, cache: Cache, scratch: Path) -> Source:
    source = project.source_of(job)
    return source.scan({cache.root}, scratch) if isinstance(source, Checkout) else source


def _prepare(ctx: JobContext, source: StagedSource, before: Path | None) -> NativeBuilder:
    """`before` is a directory for `before-build`, if that has yet to run."""
    requirements = BuildRequirements(ctx.project, ctx.job, ctx.pins, Uv(ctx.cache, ctx.log))
    builder = NativeEngine().prepare(ctx, source, requirements)
    # Either step may be the very one that the user has come to debug.
    with _only_warning(ctx):
        if before:
            BeforeBuild(before / "before-build").run(ctx, builder)
    with _only_warning(ctx):
        builder.install_requirements("wheel")
    return builder


@contextmanager
def _only_warning(ctx: JobContext) -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        ctx.log.emit(Notice(f"{error.message}; see {ctx.log.file}", is_warning=True))


def _build_directories(root: Path) -> Iterator[Path]:
    for top in (SOURCE, "tmp"):
        for directory, children, files in os.walk(root / top):
            if {"build.ninja", "CMakeCache.txt"} & {*files}:
                children.clear()
                yield Path(directory)

"""A whole build: run every job, side by side, and fill the output directory."""

import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard import manifest
from wheelyard.build import abi3
from wheelyard.build.dist import write_dist
from wheelyard.build.job import Source, run_job, run_plain_sdist_job, run_sdist_job
from wheelyard.build.result import BuiltSdist, BuiltWheel, JobResult, sdist_name
from wheelyard.cache import Cache
from wheelyard.engines.before_build import BeforeBuild
from wheelyard.engines.interface import Engine, JobContext
from wheelyard.engines.native import NativeEngine
from wheelyard.errors import OutOfMemoryError, WheelyardError
from wheelyard.events import Emit, Notice
from wheelyard.lock.resolve import Pins, pins_for
from wheelyard.plan import Job
from wheelyard.project import Project
from wheelyard.project.checkout import Checkout
from wheelyard.system import full_disk, process
from wheelyard.system.files import check_writable, copy_into
from wheelyard.system.limits import Resources
from wheelyard.system.process import JobLog
from wheelyard.toolchain.cluster import Cluster, Scheduler, connected
from wheelyard.toolchain.launcher import Limits, token_pools

_SECONDS_TO_UNWIND = 5
_WRITTEN_TO = (
    "a build has written into a toolchain or venv that projects share: building again with "
    "private copies. Write into {prefix} instead"
)


@dataclass(frozen=True)
class BuildOptions:
    out: Path
    cores: int | None
    recompile: bool


def build(project: Project, jobs: list[Job], options: BuildOptions, emit: Emit) -> list[JobResult]:
    """Run every job. One that fails does not stop the others."""
    check_writable(options.out)
    manifest.mark_outdated(options.out, jobs)
    for warning in project.warnings(jobs):
        emit(Notice(warning, is_warning=True))
    engine, scheduler = _engine(jobs[0]), Scheduler.from_environment()
    if scheduler and not engine.is_local:
        emit(Notice("the Docker engine does not use a cluster", is_warning=True))
        scheduler = None
    pins = pins_for(project, [*jobs, *_sdist_jobs(jobs)], emit, fresh=options.recompile)
    cache, state = Cache.open(), project.source_state()
    log = JobLog("cluster", cache.new_log("cluster"), emit)
    with cache.scratch() as scratch, connected(scheduler, cache, log) as cluster:
        leave_out = {options.out.resolve(), cache.root}
        sources = _scan(project, jobs, leave_out, scratch if engine.is_local else None, emit)
        caches = dict.fromkeys(sources, cache)
        run = _Run(project, options, engine, pins, sources, caches, scratch, emit, cluster)
        results = run.all(jobs)
        if any(map(_needs_a_plain_copy, results)):
            emit(Notice("a build renames a mounted directory: building again in a plain copy"))
            run = replace(run, sources=_scan(project, jobs, leave_out, None, emit))
            results = run.all(jobs)
        if cache.was_written_to():
            emit(Notice(_WRITTEN_TO, is_warning=True))
            private = {variant: Cache(cache.root, _new_directory(scratch)) for variant in sources}
            results = replace(run, caches=private).all(jobs)
        return write_dist(jobs, results, options.out, state, emit)


def build_sdist(project: Project, job: Job, out: Path, emit: Emit) -> JobResult:
    """Write the plain sdist into `out`, with the toolchain and the settings of `job`."""
    check_writable(out)
    pins, cache = pins_for(project, [job], emit, fresh=False), Cache.open()
    options, limits = BuildOptions(out, None, recompile=False), Limits.of(Resources.measure())
    with cache.scratch() as scratch, token_pools(pools := _new_directory(scratch), limits):
        sources = _scan(project, [job], {out.resolve(), cache.root}, scratch, emit)
        caches = {job.variant: cache}
        run = _Run(project, options, NativeEngine(), pins, sources, caches, scratch, emit)
        state = project.source_state()
        done = run.attempt(job, "sdist", limits, pools, run_plain_sdist_job)
        if isinstance(done.result, BuiltSdist):
            file = copy_into(done.result.file, out)
            if state:
                manifest.add_source(file, state)
            return replace(done, result=replace(done.result, file=file))
        return done


@dataclass(frozen=True)
class _Run:
    project: Project
    options: BuildOptions
    engine: Engine
    pins: Pins
    sources: Mapping[str, Source]
    caches: Mapping[str, Cache]
    """Both are by variant."""
    scratch: Path
    emit: Emit
    cluster: Cluster | None = None

    def all(self, jobs: list[Job]) -> list[JobResult]:
        """Jobs whose compiler is killed for memory run again, with fewer compilers at a time."""
        resources = Resources.measure()
        resources = replace(resources, cores=self.options.cores or resources.cores)
        limits = Limits.of(resources, self.cluster)
        results = self._schedule(jobs, limits)
        while limits != limits.halved() and (
            killed := [
                job for job in jobs if isinstance(results[job.name].result, OutOfMemoryError)
            ]
        ):
            limits, names = limits.halved(), ", ".join(job.name for job in killed)
            text = f"a compiler of {names} was killed for memory: trying again with {limits.host}"
            self.emit(Notice(f"{text} at a time", is_warning=True))
            results |= self._schedule(killed, limits)
        with token_pools(pools := _new_directory(self.scratch), limits):
            sdists = [
                self.attempt(job, sdist_name(job), limits, pools, run_sdist_job)
                for job in _sdist_jobs(jobs)
            ]
        return [*(results[job.name] for job in jobs), *sdists]

    def _schedule(self, jobs: list[Job], limits: Limits) -> dict[str, JobResult]:
        results: dict[str, JobResult] = {}
        pools = _new_directory(self.scratch)
        before = {job.variant: BeforeBuild(_new_directory(self.scratch)) for job in jobs}

        def build_wheel(ctx: JobContext, source: Source) -> BuiltWheel:
            return run_job(ctx, source, self.engine, before[ctx.job.variant])

        def run_in_turn(chain: list[Job]) -> None:
            for job in chain:
                earlier = (results[other.name] for other in chain if other.name in results)
                results[job.name] = abi3.shared_result(job, earlier) or self.attempt(
                    job, job.name, limits, pools, build_wheel
                )

        # One job more than there are compilers keeps them busy while another job configures.
        threads = ThreadPoolExecutor(
            limits.host + 1 if self.engine.is_local and limits.host > 1 else 1
        )
        with token_pools(pools, limits):
            futures = [
                threads.submit(run_in_turn, chain) for chain in abi3.chains(self.project, jobs)
            ]
            try:
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                threads.shutdown(wait=False, cancel_futures=True)
                process.end_all()
                wait([future for future in futures if not future.cancelled()], _SECONDS_TO_UNWIND)
                raise
        threads.shutdown()
        return results

    def attempt(
        self,
        job: Job,
        name: str,
        limits: Limits,
        pools: Path,
        make: Callable[[JobContext, Source], BuiltWheel | BuiltSdist],
    ) -> JobResult:
        cache, start = self.caches[job.variant], time.monotonic()
        result: BuiltWheel | BuiltSdist | WheelyardError
        try:
            with full_disk.explained(cache.root), cache.scratch() as scratch:
                ctx = JobContext(
                    project=self.project,
                    job=job,
                    pins=self.pins,
                    cache=cache,
                    log=JobLog(name, cache.new_log(name), self.emit),
                    scratch=scratch,
                    limits=limits,
                    pools=pools,
                    recompile=self.options.recompile,
                )
                ctx.log.milestone(f"log: {ctx.log.file}")
                made = make(ctx, self.sources[job.variant])
                kept = _new_directory(self.scratch)
                manifest.copy_symbols(made.file, kept)
                result = replace(made, file=Path(shutil.move(made.file, kept)))
        except WheelyardError as error:
            result = error
        return JobResult(name, result, time.monotonic() - start)


def _needs_a_plain_copy(outcome: JobResult) -> bool:
    log = outcome.result.log if isinstance(outcome.result, WheelyardError) else None
    return log is not None and b"Invalid cross-device link" in log.read_bytes()


def _engine(job: Job) -> Engine:
    if job.engine == "native":
        return NativeEngine()
    # Docker's SDK is slow to import.
    from wheelyard.engines.docker.engine import DockerEngine

    return DockerEngine.connect()


def _scan(
    project: Project, jobs: list[Job], leave_out: set[Path], scratch: Path | None, emit: Emit
) -> dict[str, Source]:
    """Each variant's source. A checkout is listed once, however many jobs copy it."""
    sources = {job.variant: project.source_of(job) for job in jobs}
    checkouts = {source for source in sources.values() if isinstance(source, Checkout)}
    scanned = {checkout: checkout.scan(leave_out, scratch) for checkout in checkouts}
    if modules := sorted({name for one in scanned.values() for name in one.listing.stale_modules}):
        names = ", ".join(modules[:3]) + (", ..." if modules[3:] else "")
        emit(Notice(f"extension modules of earlier builds are left out of the source: {names}"))
    return {
        variant: scanned[source] if isinstance(source, Checkout) else source
        for variant, source in sources.items()
    }


def _sdist_jobs(jobs: list[Job]) -> list[Job]:
    """For each variant that asks for an sdist, the job of its oldest Python."""
    wanted = sorted((job for job in jobs if job.settings.sdist), key=lambda job: job.python)
    oldest = {job.variant: job for job in reversed(wanted)}
    return [replace(oldest[variant], engine="native") for variant in sorted(oldest)]


def _new_directory(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch))

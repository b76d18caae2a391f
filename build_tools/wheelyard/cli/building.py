"""Run a build, print how it ended, and write its report."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from wheelyard.build.failures import failures_of
from wheelyard.build.prebuilt import PrebuiltOptions, plan_prebuilt, repair_prebuilt
from wheelyard.build.result import JobResult
from wheelyard.build.run import BuildOptions, build
from wheelyard.cache import Cache
from wheelyard.cli.messages import labelled, printable
from wheelyard.cli.progress import progress
from wheelyard.cli.tables import near, print_outcomes
from wheelyard.errors import BuildError, WheelyardError
from wheelyard.plan import Job, Selection
from wheelyard.platforms.windows import WINDOWS
from wheelyard.project import Project
from wheelyard.project.jobs import for_this_machine, plan_jobs
from wheelyard.report.page import append_to_step_summary, write_report
from wheelyard.report.run import Run, gather
from wheelyard.report.timeline import Recorder


def build_and_report(
    project: Project, selection: Selection, options: BuildOptions, verbose: bool
) -> int:
    """Return the exit code."""
    jobs = for_this_machine(project, plan_jobs(project, selection))
    recorder = Recorder()
    try:
        with progress(verbose=verbose) as emit:
            outcomes = build(project, jobs, options, recorder.before(emit))
    except BuildError as error:
        # Such as a toolchain that cannot be solved. An earlier success must not stay on show.
        outcomes = [JobResult(job.name, error, 0) for job in jobs]
        _report(gather(project, selection, jobs, outcomes, recorder, options.out))
        raise
    code = print_outcomes(outcomes)
    _offer_shell(project, [job for job, done in zip(jobs, outcomes, strict=False) if not done.file])
    _report(gather(project, selection, jobs, outcomes, recorder, options.out))
    return code


def repair_and_report(
    project: Project, selection: Selection, wheels: Sequence[Path], options: PrebuiltOptions
) -> int:
    """The same for wheels that were compiled on Windows."""
    planned, recorder = plan_prebuilt(project, selection, wheels), Recorder()
    with progress() as emit:
        outcomes = repair_prebuilt(planned, options, recorder.before(emit))
    code, jobs = print_outcomes(outcomes), [job for job, _ in planned.values()]
    _report(gather(project, selection, jobs, outcomes, recorder, options.out, WINDOWS.tag))
    return code


def _offer_shell(project: Project, failed: list[Job]) -> None:
    kept = {(one.variant, one.python) for one in failures_of(project, Cache.locate())}
    if job := next((job for job in failed if (job.variant, str(job.python)) in kept), None):
        words = [near(project.source.path)] * (project.source.path != Path.cwd())
        words += ["--config", str(project.config_file)] * bool(project.config_file)
        words += ["--variant", job.variant, "--python", str(job.python)]
        click.echo(
            f"\n{labelled('to debug', 'blue', f'wheelyard shell {shlex.join(words)}')}", err=True
        )


def _report(run: Run) -> None:
    """The wheels decide the exit code, so a report that cannot be written is only a warning."""
    what = "the report"
    try:
        page = write_report(run)
        # Not on standard output, whose last word scripts take for the wheel.
        click.echo(f"\nreport: {printable(near(page))}", err=True)
        what = "to GITHUB_STEP_SUMMARY"
        append_to_step_summary(page)
    except (OSError, WheelyardError) as error:
        click.echo(labelled("warning", "yellow", f"cannot write {what}: {error}"), err=True)

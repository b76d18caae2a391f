"""The commands that work on a project's source."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from wheelyard.cli.messages import labelled, printable
from wheelyard.cli.options import (
    config_option,
    gpu_archs_option,
    machine_option,
    out_option,
    project_options,
    recipe_option,
    selection_options,
    source_argument,
    variant_option,
)
from wheelyard.cli.progress import progress
from wheelyard.errors import BuildError, InputError

if TYPE_CHECKING:
    from wheelyard.plan import Selection
    from wheelyard.project import Project


@click.command(epilog="Example: wheelyard build --variant cuda129 --python 3.12")
@project_options
@selection_options
@gpu_archs_option
@out_option
@click.option(
    "--jobs", "cores", type=click.IntRange(min=1), metavar="N", help="Use at most N cores."
)
@click.option("--no-cache", is_flag=True, help="Compile everything again. The toolchain is kept.")
@click.option("-v", "--verbose", is_flag=True, help="Print each job's log as it is written.")
def build(
    project: Project,
    selection: Selection,
    out: Path,
    cores: int | None,
    no_cache: bool,
    verbose: bool,
) -> int:
    """Build a wheel for each variant and Python."""
    from wheelyard.build.run import BuildOptions
    from wheelyard.cli.building import build_and_report

    return build_and_report(project, selection, BuildOptions(out, cores, no_cache), verbose)


@click.command(epilog="Example: wheelyard sdist --out dist")
@project_options
@out_option
def sdist(project: Project, out: Path) -> int:
    """Build the plain sdist, and search it for secrets.

    The backend gets the requirements, environment and toolkit of `cpu`, or of the first variant.
    """
    from wheelyard.build.run import build_sdist
    from wheelyard.cli.tables import print_outcomes
    from wheelyard.platforms import this_machine
    from wheelyard.project.jobs import for_this_machine, plan_everywhere, sdist_job

    if (job := sdist_job(project, plan_everywhere(project), this_machine())) is None:
        raise InputError(
            "every variant needs Docker, another machine, or files above the project",
            fix="add a variant that builds here with the native engine, and with no `source-root`",
        )
    for_this_machine(project, [job])
    with progress() as emit:
        outcome = build_sdist(project, job, out, emit)
    return print_outcomes([outcome])


@click.command(epilog="Example: wheelyard plan demo-1.0.tar.gz --cuda 12.9")
@project_options
@selection_options
@gpu_archs_option
@click.option("--json", "as_json", is_flag=True, help="Print every setting of each job, as JSON.")
def plan(project: Project, selection: Selection, as_json: bool) -> None:
    """Show what `build` would do, without the network."""
    from wheelyard.cli.tables import print_plan, print_plan_json
    from wheelyard.project.jobs import plan_jobs

    jobs = plan_jobs(project, selection)
    for warning in project.warnings(jobs):
        click.echo(labelled("warning", "yellow", warning), err=True)
    (print_plan_json if as_json else print_plan)(jobs, project.name)


@click.command(epilog="Example: wheelyard lock --check")
@project_options
@click.option("--check", is_flag=True, help="Write nothing; fail if the lock is out of date.")
@click.option("--upgrade", is_flag=True, help="Also move pins that still fit to newer packages.")
@machine_option
def lock(project: Project, check: bool, upgrade: bool, machine: str | None) -> None:
    """Pin every package of the toolchain in wheelyard.lock."""
    from wheelyard.lock.resolve import check_lock, write_lock

    if check and upgrade:
        raise click.UsageError("--check writes nothing, so it cannot go with --upgrade")
    if check:
        with progress() as emit:
            check_lock(project, emit, machine)
        click.echo("wheelyard.lock is up to date")
        return
    with progress() as emit:
        written = write_lock(project, upgrade=upgrade, emit=emit, machine=machine)
    click.echo(f"wrote {written}")


@click.command(epilog="Example: wheelyard image --variant cuda116 --recipe vendor")
@project_options
@variant_option
@recipe_option
def image(
    project: Project, variant: tuple[str, ...], recipe: Literal["locked", "vendor"] | None
) -> None:
    """Build the variants' Docker images, unless they exist."""
    from wheelyard.cli.tables import print_table
    from wheelyard.images.build import build_images
    from wheelyard.plan import Selection
    from wheelyard.project.jobs import for_this_machine, plan_jobs

    selection = Selection(variant, engine="docker", recipe=recipe)
    jobs = for_this_machine(project, plan_jobs(project, selection))
    with progress() as emit:
        images = build_images(project, jobs, emit)
    rows = [(name, "built" if it.is_new else "exists", it.tag) for name, it in images.items()]
    print_table(("Variant", "State", "Image"), rows)


@click.command(epilog="Example: wheelyard init && wheelyard build")
@source_argument
def init(source: Path) -> None:
    """Add a [tool.wheelyard] table to a project.

    It follows the project's build files and cibuildwheel's table.
    """
    from wheelyard.init.run import init_project

    file = source / "pyproject.toml"
    where = "" if source == Path() else f" {shlex.quote(str(source))}"
    result = init_project(source)
    if result is None:
        click.echo(printable(f"{file} has a [tool.wheelyard] table already, and is left as it is"))
        click.echo(labelled("next", "green", f"wheelyard plan{where}"))
        return
    proposal = result.proposal
    _section("found", "blue", proposal.found)
    _section(f"added to {file}", "green", result.table.splitlines())
    carried = (f"{option} -> {', '.join(keys)}" for option, keys in proposal.carried.items())
    _section("carried over from cibuildwheel", "green", carried)
    left = (f"{each.option}: {each.reason}" for each in proposal.left)
    _section("not carried over", "yellow", left)
    _section("to check", "yellow", proposal.warnings)
    count = "1 wheel" if len(result.jobs) == 1 else f"{len(result.jobs)} wheels"
    click.echo(labelled("next", "green", f"wheelyard build{where}    # {count}"))


def _section(title: str, colour: str, lines: Iterable[str]) -> None:
    if text := "\n".join(lines):
        click.echo(
            f"{labelled(title, colour, '').rstrip()}\n{textwrap.indent(printable(text), '  ')}\n"
        )


@click.command(epilog="Example: wheelyard generate --check")
@project_options
@click.option("--check", is_flag=True, help="Write nothing; fail if a file is out of date.")
def generate(project: Project, check: bool) -> None:
    """Write Dockerfiles, and GitHub, Azure and GitLab pipelines."""
    from wheelyard.generate.files import State, render

    files = render(project)
    drift = files.drift() if check else files.write()
    if not drift:
        click.echo(f"{len(files.bodies)} generated files are up to date")
    elif check:
        raise BuildError(
            f"the generated files in {files.root} are out of date",
            detail="\n".join(f"{each.name}: {each.state.value}" for each in drift),
            fix="run `wheelyard generate`, and commit the result",
        )
    else:
        for each in drift:
            click.echo(f"{'removed' if each.state is State.STALE else 'wrote'} {each.name}")
            if each.copy:
                text = f"{each.name} had been edited, and that version is kept as {each.copy}"
                click.echo(labelled("warning", "yellow", text), err=True)
        if files.lacks_lock:
            text = "Dockerfiles need wheelyard.lock: run `wheelyard lock`, and generate again"
            click.echo(labelled("note", "blue", text), err=True)
        _warn_unless_repository_root(files.root)
        if not project.config.common.ci.wheelyard:
            text = "CI has no wheelyard to install: set `ci.wheelyard`, or WHEELYARD_FROM there"
            click.echo(labelled("warning", "yellow", text), err=True)


def _warn_unless_repository_root(root: Path) -> None:
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    if top != root:
        text = f"CI runs from the repository's root, {top}: point `ci.root` there"
        click.echo(labelled("warning", "yellow", text), err=True)


_COLOURS = {"ok": "green", "note": "blue", "warning": "yellow", "error": "red"}
_INDENT = " " * 9


@click.command(epilog="Example: wheelyard doctor path/to/project")
@source_argument
@config_option
def doctor(source: Path, config: Path | None) -> int:
    """Check that this machine can build and import wheels.

    It looks at disk, memory, channels, Docker, the driver and installed variants.
    It exits with 1 only for what would stop a build or an import.
    """
    from wheelyard.doctor import examine

    failed = False
    for name, finding in examine(source, config):
        state = finding.state
        padding = " " * (len("warning") - len(state))
        click.echo(labelled(state, _COLOURS[state], f"{padding}{name}: {finding.message}"))
        if finding.detail:
            click.echo(textwrap.indent(printable(finding.detail), _INDENT))
        if finding.fix:
            click.echo(_INDENT + labelled("fix", "green", finding.fix))
        failed |= state == "error"
    return int(failed)

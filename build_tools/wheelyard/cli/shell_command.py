"""`wheelyard shell`."""

from __future__ import annotations

import os
import signal
import subprocess
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from wheelyard.cli.messages import labelled
from wheelyard.cli.options import gpu_archs_option, project_options, selection_options
from wheelyard.cli.progress import progress
from wheelyard.errors import InputError

if TYPE_CHECKING:
    from wheelyard.build.shell import Shell
    from wheelyard.plan import Selection
    from wheelyard.project import Project

_AFTER_DASHES = "wheelyard.command"
_OF_THE_TERMINAL = ("TERM", "COLORTERM", "COLUMNS", "LINES")


class _WithCommand(click.Command):
    """click would take the first word after `--` for SOURCE."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_AFTER_DASHES] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command(cls=_WithCommand, epilog="Example: wheelyard shell --variant cuda129 -- nvcc -V")
@project_options
@selection_options
@gpu_archs_option
@click.option("-c", "--command", "script", metavar="TEXT", help="Run this with bash, and leave.")
@click.option("--diff", is_flag=True, help="Print your edits since the failure, as a patch.")
def shell(project: Project, selection: Selection, script: str | None, diff: bool) -> int:
    """Open a shell in a job's build environment, or run one command there.

    It starts in the directory of the last job that failed, or else in a new copy of the source.
    """
    from wheelyard.build.shell import edits_as_patch, open_shell

    words = click.get_current_context().meta[_AFTER_DASHES]
    if bool(words) + (script is not None) + diff > 1:
        raise click.UsageError("give only one of -c, --diff and a command after --")
    if diff:
        with progress() as emit:
            patch = edits_as_patch(project, selection, emit)
        if not patch:
            raise InputError(
                "no source file was edited since the failure",
                fix="edit the copy that `wheelyard shell` opens",
            )
        click.echo(patch, nl=False)
        return 0
    command = ["bash", "-c", script] if script is not None else words
    with ExitStack() as stack:
        with progress() as emit:
            opened = stack.enter_context(open_shell(project, selection, emit))
        _introduce(opened)
        return _run(opened, command or ["bash", "--norc", "--noprofile"])


def _introduce(opened: Shell) -> None:
    what = "its last failure" if opened.is_kept else "a new copy, which goes when you leave"
    lines = [f"{opened.job.name}, on {what}. Edits here do not reach your project"]
    lines += [f"the source is {opened.directory}"]
    lines += (f"a build directory is {path}" for path in opened.build_directories)
    for line in lines:
        click.echo(labelled("note", "blue", line), err=True)


def _run(opened: Shell, command: list[str]) -> int:
    """On the user's own terminal, where Ctrl-C is for the command."""
    terminal = {name: os.environ[name] for name in _OF_THE_TERMINAL if name in os.environ}
    variables = {**terminal, "PS1": rf"({opened.job.name}) \W \$ ", **opened.variables}
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        status = subprocess.call([*opened.wrapper, *command], cwd=opened.directory, env=variables)
    except OSError as error:
        fix = "a build has only its toolchain: name the program's conda package in `packages`"
        raise InputError(f"cannot run {command[0]}: {error.strerror}", fix=fix) from error
    finally:
        signal.signal(signal.SIGINT, before)
    return 128 - status if status < 0 else status

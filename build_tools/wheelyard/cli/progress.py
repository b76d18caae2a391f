"""Draw the stages' events: live on a terminal, and as plain lines in a log."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import click

from wheelyard.cli.messages import labelled, printable, wrapped
from wheelyard.events import Activity, Emit, Event, Milestone, Notice, StepEnded, StepStarted
from wheelyard.units import duration

_WORTH_A_LINE = 1.0
"""In seconds. On a terminal, quicker steps would only push the findings off the screen."""
_LONGEST_ACTIVITY = 300
# In seconds. The pauses between a step's lines of progress grow from the first to the second.
_FIRST_LINE, _LONGEST_SILENCE = 10, 60
# As Ninja and Cython count, and as CMake's Makefiles do.
_COUNT = re.compile(r"\[ *(?:(\d+)/(\d+)|(\d+%))\]")


@contextmanager
def progress(*, verbose: bool = False) -> Iterator[Emit]:
    # Whoever turns colours off may be recording the terminal, and wants no cursor codes either.
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if sys.stderr.isatty() and not is_plain and not verbose:
        with _live() as emit:
            yield emit
    else:
        with _Lines(verbose) as lines:
            yield lines.emit


def _line(event: Notice | Milestone | StepEnded) -> str:
    if isinstance(event, Milestone):
        return f"[{event.task}]   {printable(event.text)}"
    if isinstance(event, Notice):
        label = ("warning", "yellow") if event.is_warning else ("note", "blue")
        return labelled(*label, event.text)
    ending = "done in" if event.succeeded else "failed after"
    return f"[{event.task}] {event.step}: {ending} {duration(event.seconds)}"


@dataclass
class _Step:
    title: str
    start: float
    next_line: float
    done: str = ""


class _Lines:
    """Plain lines, with one now and then for a step that takes long."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self._running: dict[str, _Step] = {}
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._show_long_steps, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def emit(self, event: Event) -> None:
        if isinstance(event, StepStarted):
            now = time.monotonic()
            self._running[event.task] = _Step(event.step, now, now + _FIRST_LINE)
            click.echo(f"[{event.task}] {event.step}", err=True)
        elif isinstance(event, Activity):
            text = click.unstyle(event.text)
            if (step := self._running.get(event.task)) and (count := _COUNT.match(text)):
                step.done = f"{count[1]} of {count[2]} files" if count[1] else count[3]
            if self._verbose and event.is_logged:
                click.echo(f"[{event.task}] | {printable(text)}", err=True)
        else:
            if isinstance(event, StepEnded):
                self._running.pop(event.task, None)
            click.echo(wrapped(_line(event), err=True), err=True)

    def _show_long_steps(self) -> None:
        while not self._ended.wait(1):
            for task, step in list(self._running.items()):
                if (now := time.monotonic()) >= step.next_line:
                    step.next_line = now + min(now - step.start, _LONGEST_SILENCE)
                    state = filter(None, (f"{duration(now - step.start)} so far", step.done))
                    click.echo(f"[{task}] {step.title}: {', '.join(state)}", err=True)


def _one_line(output: str) -> str:
    """A tab or a line break would make the display jump."""
    return " ".join(printable(click.unstyle(output))[:_LONGEST_ACTIVITY].split())


@contextmanager
def _live() -> Iterator[Emit]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
    from rich.table import Column
    from rich.text import Text

    activity = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    display = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
        TimeElapsedColumn(),
        TextColumn("{task.fields[activity]}", "dim", markup=False, table_column=activity),
        console=Console(stderr=True),
        transient=True,
        expand=True,
    )
    rows: dict[str, TaskID] = {}

    def emit(event: Event) -> None:
        if isinstance(event, StepStarted):
            rows[event.task] = display.add_task(f"[{event.task}] {event.step}", activity="")
        elif isinstance(event, Activity):
            if (row := rows.get(event.task)) is not None and event.text:
                display.update(row, activity=_one_line(event.text))
        else:
            if isinstance(event, StepEnded):
                display.remove_task(rows.pop(event.task))
                if event.succeeded and event.seconds < _WORTH_A_LINE:
                    return
            display.console.print(Text.from_ansi(wrapped(_line(event), err=True)), soft_wrap=True)

    with display:
        yield emit

"""What stages tell the outside world while they run. The command line draws these."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class StepStarted:
    task: str
    step: str


@dataclass(frozen=True)
class StepEnded:
    task: str
    step: str
    seconds: float
    succeeded: bool


@dataclass(frozen=True)
class Activity:
    """The latest sign of life of a running step: a line of output, or a download's progress."""

    task: str
    text: str
    is_logged: bool = False


@dataclass(frozen=True)
class Milestone:
    """Progress within a long step that is worth a line of its own, also in a log."""

    task: str
    text: str


@dataclass(frozen=True)
class Notice:
    text: str
    is_warning: bool = False


Event = StepStarted | StepEnded | Activity | Milestone | Notice
Emit = Callable[[Event], None]

"""Run child processes, with an argument list and no survivors, and log what they print."""

import atexit
import contextlib
import errno
import os
import select
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import BuildError, CommandError, WheelyardError
from wheelyard.events import Activity, Emit, Milestone, Notice, StepEnded, StepStarted
from wheelyard.redaction import redact
from wheelyard.system import reaper

Command = Sequence[str | Path]

_POLL_MILLISECONDS = 100
# After a child has ended. The first read takes all that it wrote itself.
_LAST_READS = 5


class _Children:
    """The sessions that are running. A watcher is told of each, in case this process is killed."""

    def __init__(self) -> None:
        self._running: set[int] = set()
        self._watcher: subprocess.Popen[bytes] | None = None
        self._ending = False
        self._lock = threading.Lock()

    def add(self, start: Callable[[], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._ending:
                raise InterruptedError(errno.EINTR, "wheelyard is stopping")
            child = start()
            self._running.add(child.pid)
            self._tell(child.pid)
        return child

    def discard(self, session: int) -> None:
        with self._lock:
            self._running.discard(session)
            self._tell(-session)

    def end_all(self) -> None:
        with self._lock:
            self._ending = True
            reaper.end(self._running)
            if self._watcher and self._watcher.stdin:
                self._watcher.stdin.close()
                self._watcher.wait()

    def _tell(self, number: int) -> None:
        if self._watcher is None:
            self._watcher = subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__],
                bufsize=0,
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            atexit.register(self.end_all)
        assert self._watcher.stdin
        # It may have been killed, or been sent away by `end_all`.
        with contextlib.suppress(BrokenPipeError, ValueError):
            self._watcher.stdin.write(b"%d\n" % number)


_children = _Children()


def end_all() -> None:
    """End the children of every thread, and let no more start."""
    _children.end_all()


def show(command: Command) -> str:
    return redact(shlex.join(map(str, command)))


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    on_line: Callable[[str], None] = lambda line: None,
) -> str:
    """Run `command` and return what it printed on both streams, for people to read.

    A command that is given `stdin` must read it before it prints.
    """
    lines = []
    source = subprocess.DEVNULL if stdin is None else subprocess.PIPE
    with _started(command, cwd, env, stdin=source, stderr=subprocess.STDOUT) as child:
        if child.stdin and stdin is not None:
            with contextlib.suppress(BrokenPipeError), child.stdin:
                child.stdin.write(stdin)
        for raw in _lines(child):
            lines.append(redact(raw.decode(errors="replace").rstrip()))
            on_line(lines[-1])
        child.wait()
    output = "\n".join(lines)
    if child.returncode:
        raise CommandError(show(command), child.returncode, output)
    return output


def capture(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> bytes:
    """Run `command` and return its standard output untouched, for a program to read."""
    with _started(command, cwd, env, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        output, errors = child.communicate(stdin)
    if child.returncode:
        raise CommandError(show(command), child.returncode, redact(errors.decode(errors="replace")))
    return output


def _lines(child: subprocess.Popen[bytes]) -> Iterator[bytes]:
    """Until the child has ended: something that it left running may keep the pipe open for good."""
    assert child.stdout is not None
    pipe, pending = select.poll(), b""
    pipe.register(child.stdout, select.POLLIN)
    reads_left = _LAST_READS
    while reads_left:
        if child.poll() is not None:
            reads_left -= 1
        if pipe.poll(_POLL_MILLISECONDS):
            if not (chunk := os.read(child.stdout.fileno(), 2**20)):
                break
            *lines, pending = (pending + chunk).split(b"\n")
            yield from lines
    else:
        reaper.end({child.pid})
    if pending:
        yield pending


@contextlib.contextmanager
def _started(
    command: Command, cwd: Path | None, env: Mapping[str, str] | None, *, stdin: int, stderr: int
) -> Iterator[subprocess.Popen[bytes]]:
    def start() -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
        )

    try:
        child = _children.add(start)
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}") from error
    with child:
        try:
            yield child
        except BaseException:
            # If a second Ctrl-C cuts this short, the session is still there for `end_all`.
            reaper.end({child.pid})
            _children.discard(child.pid)
            raise
        _children.discard(child.pid)


@dataclass(frozen=True)
class JobLog:
    """The timed steps and the log file of one job."""

    name: str
    file: Path
    emit: Emit

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        self.emit(StepStarted(self.name, title))
        start = time.monotonic()
        succeeded = False
        try:
            yield
            succeeded = True
        except WheelyardError as error:
            if self.file.exists():
                error.log = self.file
            raise
        finally:
            self.emit(StepEnded(self.name, title, time.monotonic() - start, succeeded))

    def run(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Run a command, and copy it and its output to the log."""
        self.record(f"$ {show(command)}")
        return run(command, cwd=cwd, env=env, on_line=self.record)

    def record(self, line: str) -> None:
        """Add a line of output to the log, and show it while it is the latest."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open("a", encoding="utf-8", errors="replace") as log:
            log.write(redact(line) + "\n")
        self.emit(Activity(self.name, redact(line), is_logged=True))

    def milestone(self, text: str) -> None:
        self.emit(Milestone(self.name, redact(text)))

    def activity(self, text: str) -> None:
        self.emit(Activity(self.name, redact(text)))

    def warn(self, text: str) -> None:
        self.emit(Notice(f"{self.name}: {redact(text)}", is_warning=True))

"""End a child with all that it started, which a process group cannot: Ninja makes more of those.

As a program, it outlives a wheelyard that is killed, and ends the sessions that were running.
Each line of its input is a session's number: positive when it starts, negative when it is over.
It imports nothing of wheelyard's, so that it starts at once.

A process that moves into a session of its own, as a daemon does, is not ended.
"""

import os
import signal
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress

_SECONDS_OF_GRACE = 3
_SECONDS_BETWEEN_LOOKS = 0.01


def end(sessions: Collection[int]) -> None:
    """Politely at first, so that a compiler gives back its turn and removes its half a file."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        deadline, told = time.monotonic() + _SECONDS_OF_GRACE, set[int]()
        while (members := set(_members(sessions))) and time.monotonic() < deadline:
            for pid in members - told:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, ending)
            told |= members
            time.sleep(_SECONDS_BETWEEN_LOOKS)


def _members(sessions: Collection[int]) -> Iterator[int]:
    for pid in map(int, filter(str.isdigit, os.listdir("/proc") if sessions else ())):
        with suppress(OSError):
            if os.getsid(pid) in sessions and not _is_zombie(pid):
                yield pid


def _is_zombie(pid: int) -> bool:
    with open(f"/proc/{pid}/stat", "rb") as status:
        return status.read().rpartition(b") ")[2].startswith(b"Z")


def _watch() -> None:
    running = set()
    for number in map(int, sys.stdin):
        if number > 0:
            running.add(number)
        else:
            running.discard(-number)
    end(running)


if __name__ == "__main__":
    _watch()

"""Tell a full disk from other failures, whichever program ran into it."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wheelyard.errors import BuildError, CommandError, WheelyardError

_CODES = (errno.ENOSPC, errno.EDQUOT)
_FIX = (
    "free some space and run the command again: `wheelyard cache prune --all` empties the cache, "
    "WHEELYARD_CACHE moves it, and --out moves the wheels"
)


class FullDiskError(BuildError):
    """Nothing is wrong with the project or the network."""


@contextmanager
def explained(place: Path | str) -> Iterator[None]:
    """`place` is where the work inside writes. A failed `write` does not name its file."""
    try:
        yield
    except (OSError, WheelyardError) as error:
        if isinstance(error, FullDiskError) or not (sign := sign_in(error)):
            raise
        log = error.log if isinstance(error, WheelyardError) else None
        message = f"the disk is full: cannot write into {place}"
        raise FullDiskError(message, detail=sign, fix=_FIX, log=log) from error


def sign_in(error: BaseException | None) -> str | None:
    """The line that says so, in an error or in what caused it."""
    if error is None:
        return None
    if isinstance(error, OSError) and error.errno in _CODES:
        return str(error)
    lines = error.output.splitlines() if isinstance(error, CommandError) else []
    signs = (line.strip() for line in lines if any(os.strerror(code) in line for code in _CODES))
    return next(signs, None) or sign_in(error.__cause__ or error.__context__)

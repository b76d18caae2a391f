"""Write files atomically, lock directories, hash files and patch paths inside them.

On a file system without O_TMPFILE, such as NFS, a kill can leave a hidden `.wheelyard-*.partial`
file. The next write into that directory removes it.
"""

import fcntl
import hashlib
import mmap
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from wheelyard.errors import InputError
from wheelyard.system import full_disk

_PARTIAL = ".wheelyard-{}.partial"


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """Write `target` so that a reader sees all of the new file or none of it."""
    partial = target.with_name(_PARTIAL.format(uuid.uuid4().hex))
    with full_disk.explained(target.parent):
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def remove_partial_files(directory: Path) -> None:
    """Remove what killed writers left. The caller holds the lock that all writers there take."""
    for partial in directory.glob(_PARTIAL.format("*")):
        partial.unlink()


def copy_into(file: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with file.open("rb") as source, replacing(folder / file.name) as target:
        shutil.copyfileobj(source, target, 2**20)
    return folder / file.name


def check_writable(folder: Path, option: str = "--out") -> None:
    """Fail now, not after the compile."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write into {folder}", fix=f"choose another place with {option}")


def lock_file(file: Path, *, wait: bool = True) -> BinaryIO:
    """Lock `file` until the result is closed or this process ends, however it ends.

    Without `wait`, raise BlockingIOError if it is locked already.
    """
    stream = file.open("ab", buffering=0)
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BaseException:
        stream.close()
        raise
    return stream


def is_locked(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Lock a directory itself, so that no lock file is left among the user's wheels or pages."""
    directory.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def replace_in_place(file: Path, old: bytes, new: bytes) -> bool:
    """Whether `old` was there. Both have one length, so that no offset in the file moves."""
    if not file.stat().st_size:
        return False
    with file.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as content:
        first = place = content.find(old, 0)
        while place >= 0:
            content[place : place + len(old)] = new
            place = content.find(old, place + len(old))
    return first >= 0

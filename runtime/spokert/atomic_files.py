"""Replaces a file so that nobody sees half of it."""

import os
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, *parts: bytes | memoryview, is_durable: bool = True) -> None:
    """A process that has opened or mapped the old file keeps it.

    A file that is not durable may be damaged by a power cut, so its reader must check it.
    """
    draft = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with draft.open("xb") as file:
            file.writelines(parts)
            file.flush()
            if is_durable:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()

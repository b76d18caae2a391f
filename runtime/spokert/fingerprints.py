"""Digests of what a plan is compiled from: a model's files, and the installed compiler."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

import numpy as np

from spokert import _native
from spokert.locations import NATIVE_FOLDER

_CHUNK = 1 << 18
# A file system's clock may be behind the machine's by up to one tick.
_CLOCK_TICK_NS = 10_000_000
_IMPORTED_NS = time.time_ns()


def file_digest(path: str | Path) -> str:
    digest = hashlib.sha256()
    # Not through pathlib, which would double the time for the compiler's many small files.
    descriptor = os.open(path, os.O_RDONLY)
    try:
        while chunk := os.read(descriptor, _CHUNK):
            digest.update(chunk)
    finally:
        os.close(descriptor)
    return digest.hexdigest()


@cache
def compiler_digest() -> str:
    """Of the code that compiles a model, and of the CPU on which it folds constants."""
    with Path("/proc/cpuinfo").open() as lines:
        first_cpu = takewhile(str.strip, lines)
        features = [line for line in first_cpu if line.startswith(("flags", "Features"))]
    parts = [np.__version__, *features, *map(file_digest, _compiler_files())]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def changed_since(paths: Iterable[str | Path], time_ns: int) -> bool:
    """Whether any of the files, or of the links that lead to them, may have changed since then."""
    times = (facts(path).st_ctime_ns for path in paths for facts in (os.stat, os.lstat))
    return any(changed + _CLOCK_TICK_NS > time_ns for changed in times)


def compiler_has_changed() -> bool:
    """After an upgrade under a running process, its code is not the code that the digest names."""
    return changed_since(_compiler_files(), _IMPORTED_NS)


@cache
def _compiler_files() -> list[str | Path]:
    """onnx's RECORD has a digest of each of its files."""
    package, onnx = Path(__file__).parent, find_spec("onnx")
    site = Path(onnx.origin).parents[1] if onnx and onnx.origin else package
    with os.scandir(site) as entries:
        names = sorted(entry.name for entry in entries if entry.name.startswith("onnx-"))
    records = [site / name / "RECORD" for name in names if name.endswith(".dist-info")]
    if not records:
        raise FileNotFoundError("onnx was not installed from a wheel, so its files are not known")
    return [*records, NATIVE_FOLDER / "libspokert.so", _native.__file__, *_sources(str(package))]


def _sources(directory: str) -> Iterator[str]:
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry.path
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry.path)

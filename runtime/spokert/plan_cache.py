"""Keeps the plans of ONNX files between processes, so that a model is compiled only once.

An entry is named by a digest of all that the compiler reads: the model, spokert itself, onnx, NumPy,
the CPU and the session's settings. What only the parsed model can name, which is its external data
and the domains of its operators, is listed in the entry and checked when that is opened.
"""

import hashlib
import json
import mmap
import os
import struct
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from spokert import _native
from spokert.atomic_files import write_atomically
from spokert.errors import InvalidArgumentError
from spokert.locations import NATIVE_FOLDER
from spokert.logs import logger
from spokert.plugins import OPERATORS_GROUP, entry_points
from spokert.values import tagged
from spokert.zip_maps import ZipMap

DIRECTORY_VARIABLE = "SPOKERT_CACHE_DIR"
SIZE_VARIABLE = "SPOKERT_CACHE_MB"

_DEFAULT_MEGABYTES = 4096
_SUFFIX = ".plan"
_CHUNK = 1 << 20
_FOOTER = struct.Struct("<II")
# A file that changes twice within one tick of its file system's clock looks unchanged.
_CLOCK_TICK_NS = 10_000_000
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class PlanRecord:
    """What a plan depends on, or needs, that it does not hold."""

    data_files: Sequence[str]
    """Those of the model's external data, relative to the model."""
    custom_domains: Sequence[str]
    """Those of the model's operators for which a plugin could be installed."""
    zip_maps: Sequence[ZipMap]
    """The plan's partitions that run in Python, in order."""
    map_outputs: Mapping[str, str]
    """The type of each output that is no tensor of numbers."""


@dataclass(frozen=True)
class CacheEntry:
    """Its file holds the plan, a trailer in JSON, and the trailer's length and CRC."""

    model: Path
    path: Path
    limit: int
    """The most bytes that all entries may have together."""
    started_ns: int

    @classmethod
    def of(cls, model: Path, settings: Sequence[str]) -> "CacheEntry | None":
        """None if the cache is off or unusable, or the model could never fit in it."""
        limit, started_ns = _limit(), time.time_ns()
        try:
            if not limit or not model.is_file() or model.stat().st_size > limit:
                return None
            directory = _private_directory()
            key = json.dumps([_environment(), _digest(model), *settings]).encode()
        except (OSError, RuntimeError) as error:
            logger.info("the plan cache is not used: %s", error)
            return None
        return cls(
            model, directory / (hashlib.sha256(key).hexdigest() + _SUFFIX), limit, started_ns
        )

    def load(self) -> tuple[memoryview, PlanRecord] | None:
        """The mapped plan, or None if the entry is missing, damaged or out of date."""
        try:
            with self.path.open("rb") as file:
                pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                size, stored = _read_trailer(pages)
                # By reading, because a mapped page would count as this process's memory.
                if _checksums(_chunks(file.fileno(), size)) != stored["checksums"]:
                    raise ValueError("it does not match its checksums")
            zip_maps = [ZipMap(**fields) for fields in stored["record"].pop("zip_maps")]
            record = PlanRecord(**stored["record"], zip_maps=zip_maps)
            is_same = self._data_digests(record.data_files) == stored["data"]
            if not is_same or _has_plugin(record.custom_domains):
                return None
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            logger.warning("cannot use %s, so the model is compiled again: %s", self.path, error)
            return None
        with suppress(OSError):
            self.path.touch()
        logger.debug("the plan of %s comes from %s", self.model, self.path)
        return memoryview(pages)[:size], record

    def store(self, plan: memoryview, record: PlanRecord) -> None:
        """A cache that cannot be written is no error."""
        if len(plan) > self.limit:
            return
        try:
            parts = (plan[start : start + _CHUNK] for start in range(0, len(plan), _CHUNK))
            data = self._data_digests(record.data_files)
            stored = {"checksums": _checksums(parts), "data": data, "record": asdict(record)}
            # Otherwise the compiler may have read other bytes than the digests describe.
            files = (self.model, *(self.model.parent / name for name in record.data_files))
            if any(_changed_ns(file) + _CLOCK_TICK_NS > self.started_ns for file in files):
                return
            _evict(self.path.parent, self.limit - len(plan))
            text = json.dumps(stored).encode()
            footer = _FOOTER.pack(len(text), zlib.crc32(text))
            write_atomically(self.path, plan, text, footer, is_durable=False)
        except OSError as error:
            logger.info("cannot write to the plan cache in %s: %s", self.path.parent, error)

    def _data_digests(self, names: Iterable[str]) -> dict[str, str]:
        paths = {name: self.model.parent / name for name in names}
        return {name: _digest(path) for name, path in paths.items() if path.is_file()}


def _read_trailer(pages: mmap.mmap) -> tuple[int, Any]:
    """The size of the plan, and the trailer."""
    length, crc = _FOOTER.unpack(pages[-_FOOTER.size :].rjust(_FOOTER.size))
    size = len(pages) - _FOOTER.size - length
    if size <= 0 or zlib.crc32(text := pages[size : size + length]) != crc:
        raise ValueError("it is cut short or damaged")
    return size, json.loads(text)


def _limit() -> int:
    text = os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_MEGABYTES)
    if not text.isdecimal():
        raise InvalidArgumentError(
            f"{SIZE_VARIABLE} must be a whole number of megabytes, or 0 for no cache, not {text!r}"
        )
    return int(text) * 10**6


def _private_directory() -> Path:
    """Whoever can write a plan decides what a session computes, and whoever reads it has weights."""
    if own := os.environ.get(DIRECTORY_VARIABLE):
        directory = Path(own) / "plans"
    else:
        directory = Path(
            os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spokert/plans"
        )
    directory.mkdir(0o700, parents=True, exist_ok=True)
    facts = directory.stat()
    if facts.st_uid != os.geteuid() or facts.st_mode & 0o022:
        raise PermissionError(f"another user can write to {directory}")
    return directory


@cache
def _environment() -> str:
    """A digest of the code that compiles a model, and of the CPU on which it folds constants."""
    package, onnx = Path(__file__).parent, find_spec("onnx")
    site = Path(onnx.origin).parents[1] if onnx and onnx.origin else package
    records = [site / name / "RECORD" for name in _names(site, "onnx-", ".dist-info")]
    if not records:
        raise FileNotFoundError("onnx is not installed from a wheel, so its files are not known")
    files = [*records, NATIVE_FOLDER / "libspokert.so", Path(_native.__file__)]
    digest = hashlib.sha256(np.__version__.encode())
    for file in (*map(str, files), *_sources(str(package))):
        with open(file, "rb", buffering=0) as source:  # noqa: PTH123  # pathlib would double the time.
            digest.update(hashlib.sha256(source.read()).digest())
    with Path("/proc/cpuinfo").open("rb") as lines:
        first_cpu = takewhile(bytes.strip, lines)
        digest.update(b"".join(ln for ln in first_cpu if ln.startswith((b"flags", b"Features"))))
    return digest.hexdigest()


def _names(directory: Path, prefix: str, suffix: str) -> list[str]:
    with os.scandir(directory) as entries:
        return sorted(
            e.name for e in entries if e.name.startswith(prefix) and e.name.endswith(suffix)
        )


def _sources(directory: str) -> Iterator[str]:
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry.path
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry.path)


def _chunks(descriptor: int, size: int) -> Iterator[memoryview]:
    """The first bytes of a file. Each chunk overwrites the one before."""
    buffer = memoryview(bytearray(min(_CHUNK, size)))
    for start in range(0, size, _CHUNK):
        yield buffer[: os.preadv(descriptor, [buffer[: size - start]], start)]


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for chunk in _chunks(file.fileno(), os.fstat(file.fileno()).st_size):
            digest.update(chunk)
    return digest.hexdigest()


def _checksums(chunks: Iterable[memoryview]) -> list[int]:
    return [_native.fletcher_checksum(tagged(np.frombuffer(chunk, np.uint8))) for chunk in chunks]


def _changed_ns(path: Path) -> int:
    """When the file, or the link that leads to it, last changed."""
    return max(path.stat().st_ctime_ns, path.lstat().st_ctime_ns)


def _has_plugin(domains: Sequence[str]) -> bool:
    """A plugin that was installed since might take some of the nodes."""
    return bool(domains) and any(entry.name in domains for entry in entry_points(OPERATORS_GROUP))


def _evict(directory: Path, room: int) -> None:
    """Delete the entries that were used longest ago, and the drafts of processes that died."""
    files = []
    for path in directory.iterdir():
        with suppress(FileNotFoundError):
            files.append((path.stat(), path))
    for facts, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        is_entry = path.suffix == _SUFFIX
        room -= facts.st_size if is_entry else 0
        is_abandoned = (
            path.suffix == ".partial" and time.time() - facts.st_mtime > _ABANDONED_SECONDS
        )
        if is_abandoned or (is_entry and room < 0):
            path.unlink(missing_ok=True)

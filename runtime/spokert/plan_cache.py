"""Keeps the plans of ONNX files between processes, so that a model is compiled only once.

An entry is named by a digest of all that the compiler reads: the model, the installed code, the CPU
and the session's settings. Only the parsed model can name its external data and the domains of its
operators, so the entry lists those, and they are checked when it is opened.
"""

import hashlib
import json
import os
import struct
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spokert import _native
from spokert.atomic_files import write_atomically
from spokert.errors import InvalidArgumentError
from spokert.fingerprints import changed_since, compiler_digest, compiler_has_changed, file_digest
from spokert.logs import logger
from spokert.pages import fresh_pages
from spokert.plugins import OPERATORS_GROUP, entry_points
from spokert.values import tagged
from spokert.zip_maps import ZipMap

_DIRECTORY_VARIABLE, _SIZE_VARIABLE = "SPOKERT_CACHE_DIR", "SPOKERT_CACHE_MB"
_DEFAULT_MEGABYTES = 4096
_SUFFIX = ".plan"
# The plan's size, its checksum, and the trailer's checksum.
_FOOTER = struct.Struct("<QQQ")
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
    """Its file holds the plan, a trailer in JSON, and a footer."""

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
            key = json.dumps([compiler_digest(), file_digest(model), *settings])
        except (OSError, RuntimeError) as error:
            logger.info("the plan cache is not used: %s", error)
            return None
        name = hashlib.sha256(key.encode()).hexdigest() + _SUFFIX
        return cls(model, directory / name, limit, started_ns)

    def load(self) -> tuple[memoryview, PlanRecord] | None:
        """None if the entry is missing, damaged or out of date."""
        try:
            plan, trailer = _read(self.path)
            zip_maps = [ZipMap(**fields) for fields in trailer["record"].pop("zip_maps")]
            record = PlanRecord(**trailer["record"], zip_maps=zip_maps)
            is_same = self._data_digests(record.data_files) == trailer["data"]
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            logger.warning("cannot use %s, so the model is compiled again: %s", self.path, error)
            return None
        if not is_same or _has_plugin(record.custom_domains):
            return None
        with suppress(OSError):
            os.utime(self.path)
        logger.debug("the plan of %s comes from %s", self.model, self.path)
        return plan, record

    def store(self, plan: memoryview, record: PlanRecord) -> None:
        """A cache that cannot be written is no error."""
        if len(plan) > self.limit:
            return
        try:
            fields = {"data": self._data_digests(record.data_files), "record": asdict(record)}
            # Otherwise the compiler may have read other bytes than the digests describe.
            files = (self.model, *(self.model.parent / name for name in record.data_files))
            if changed_since(files, self.started_ns) or compiler_has_changed():
                return
            _evict(self.path.parent, self.limit - len(plan))
            trailer = json.dumps(fields).encode()
            footer = _FOOTER.pack(len(plan), _checksum(plan), _checksum(trailer))
            write_atomically(self.path, plan, trailer, footer, is_durable=False)
        except OSError as error:
            logger.info("cannot write to the plan cache in %s: %s", self.path.parent, error)

    def _data_digests(self, names: Iterable[str]) -> dict[str, str]:
        paths = {name: self.model.parent / name for name in names}
        return {name: file_digest(path) for name, path in paths.items() if path.is_file()}


def _limit() -> int:
    text = os.environ.get(_SIZE_VARIABLE) or str(_DEFAULT_MEGABYTES)
    if not text.isdecimal():
        raise InvalidArgumentError(
            f"{_SIZE_VARIABLE} must be a whole number of megabytes, or 0 for no cache, not {text!r}"
        )
    return int(text) * 10**6


def _private_directory() -> Path:
    """Whoever can write a plan decides what a session computes."""
    if own := os.environ.get(_DIRECTORY_VARIABLE):
        directory = Path(own, "plans")
    else:
        caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        directory = Path(caches, "spokert/plans")
    directory.mkdir(0o700, parents=True, exist_ok=True)
    facts = directory.stat()
    if facts.st_uid != os.geteuid() or facts.st_mode & 0o022:
        raise PermissionError(f"another user can write to {directory}")
    return directory


def _read(path: Path) -> tuple[memoryview, Any]:
    """The plan and the trailer.

    The file is read and not mapped: on NFS, a mapped file that another machine replaces or evicts
    would kill this process.
    """
    with path.open("rb") as file:
        content = fresh_pages(max(os.fstat(file.fileno()).st_size, _FOOTER.size + 1))
        file.readinto(content)
    size, *checksums = _FOOTER.unpack(content[-_FOOTER.size :])
    plan, trailer = content[:size], bytes(content[size : -_FOOTER.size])
    if not (plan and trailer) or [_checksum(plan), _checksum(trailer)] != checksums:
        raise ValueError("it is cut short or damaged")
    return plan.toreadonly(), json.loads(trailer)


def _checksum(data: bytes | memoryview) -> int:
    return _native.fletcher_checksum(tagged(np.frombuffer(data, np.uint8)))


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
        is_entry, is_old = path.suffix == _SUFFIX, time.time() - facts.st_mtime > _ABANDONED_SECONDS
        room -= facts.st_size if is_entry else 0
        if (is_entry and room < 0) or (path.suffix == ".partial" and is_old):
            path.unlink(missing_ok=True)

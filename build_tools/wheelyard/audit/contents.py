"""One pass over a wheel's members: hash each, and parse those that hold machine or device code.

Binaries are unpacked into TMPDIR, which needs room for the largest few.
"""

import hashlib
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import BinaryIO, Generic, TypeVar, cast

from wheelyard.audit.binary import Binary
from wheelyard.binary import elf, fatbin, formats
from wheelyard.binary.fatbin import DeviceCode
from wheelyard.wheel.layout import install_path
from wheelyard.wheel.metadata import Recorded

STRONG_HASHES = frozenset(
    ["sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s"]
)
_CHUNK = 2**20
# Each keeps a large member in a temporary file, and parsing holds the GIL.
_THREADS = 2


@dataclass(frozen=True)
class Member:
    path: str
    installed: PurePosixPath
    size: int
    compressed_size: int
    digest: bytes
    """By RECORD's algorithm where that is a strong one."""
    is_elf: bool
    is_pe: bool
    is_executable: bool


AnyBinary = TypeVar("AnyBinary", bound=Binary)
Parse = Callable[[Member, BinaryIO], tuple[AnyBinary | None, set[DeviceCode]]]
"""Gives the member if it is one of a platform's binaries, and its device code."""


@dataclass
class Contents(Generic[AnyBinary]):
    members: dict[str, Member] = field(default_factory=dict)
    binaries: list[AnyBinary] = field(default_factory=list)
    device_code: dict[str, set[DeviceCode]] = field(default_factory=dict)
    damaged: dict[str, str] = field(default_factory=dict)
    """What is wrong with each member that cannot be parsed."""

    @classmethod
    def read(
        cls,
        archive: zipfile.ZipFile,
        record: Mapping[str, Recorded],
        site: PurePosixPath,
        parse: Parse[AnyBinary],
    ) -> "Contents[AnyBinary]":
        def read_one(info: zipfile.ZipInfo) -> "Contents[AnyBinary]":
            row, one = record.get(info.filename), cls()
            algorithm = row.algorithm if row and row.algorithm in STRONG_HASHES else "sha256"
            with tempfile.SpooledTemporaryFile(_CHUNK, prefix="wheelyard-audit-") as file:
                one._add(archive, info, algorithm, site, cast(BinaryIO, file), parse)
            return one

        contents = cls()
        files = [info for info in archive.infolist() if not info.is_dir()]
        pool = ThreadPoolExecutor(_THREADS)
        try:
            large = {file: pool.submit(read_one, file) for file in files if file.file_size > _CHUNK}
            for info in files:
                contents._extend(large[info].result() if info in large else read_one(info))
        finally:
            pool.shutdown(cancel_futures=True)
        return contents

    def _extend(self, other: "Contents[AnyBinary]") -> None:
        self.members |= other.members
        self.binaries += other.binaries
        self.device_code |= other.device_code
        self.damaged |= other.damaged

    def _add(
        self,
        archive: zipfile.ZipFile,
        info: zipfile.ZipInfo,
        algorithm: str,
        site: PurePosixPath,
        scratch: BinaryIO,
        parse: Parse[AnyBinary],
    ) -> None:
        path, digest = info.filename, hashlib.new(algorithm)
        with archive.open(info) as source:
            chunk = source.read(_CHUNK)
            magic = chunk[:4]
            is_code = fatbin.may_hold_code(path, magic) or formats.is_pe(path, magic)
            while chunk:
                digest.update(chunk)
                if is_code:
                    scratch.write(chunk)
                chunk = source.read(_CHUNK)
        member = self.members[path] = Member(
            path,
            install_path(path, site),
            info.file_size,
            info.compress_size,
            digest.digest(),
            is_elf=magic == elf.MAGIC,
            is_pe=formats.is_pe(path, magic),
            is_executable=bool(info.external_attr >> 16 & 0o111),
        )
        if not is_code or path.endswith(elf.NEVER_LOADED):
            return
        try:
            binary, code = parse(member, scratch)
        except formats.DAMAGE as error:
            self.damaged[path] = str(error)
            return
        if binary:
            self.binaries.append(binary)
        if code:
            self.device_code[path] = code

"""Write a small library that stands for another, as a link would if a wheel could hold one.

It has no code, and needs the real library by its path. The loader looks symbols up through a hash
table, which is empty here, and so goes on to the real library. A linker reads the symbol table
itself, which lists the real library's exports under the real library's soname.
"""

import os
import struct
from pathlib import Path
from typing import NamedTuple

from elftools.elf.enums import ENUM_D_TAG_COMMON as TAG
from elftools.elf.enums import ENUM_P_TYPE_BASE as SEGMENT
from elftools.elf.enums import ENUM_SH_TYPE_BASE as SECTION

from wheelyard.binary.elf import ORIGIN, Elf, read_span
from wheelyard.binary.symbols import read_symbols, read_version_indexes

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_VERSION = struct.Struct("<4H3I")
_DYNAMIC_ENTRY = struct.Struct("<QQ")
_ABSOLUTE = 0xFFF1
_WRITE, _ALLOC, _READ_WRITE = 1, 2, 6
_PAGE = 2**16
_SLOT = 64
"""Each exported address gets this much of .bss, so that a linker still sees which are aliases."""


class _Table(NamedTuple):
    kind: str
    data: bytes
    link: str = ""
    info: int = 0
    entry_size: int = 0


class _Strings(bytearray):
    def add(self, text: bytes) -> int:
        self += text + b"\0"
        return len(self) - len(text) - 1


def can_forward_to(elf: Elf) -> bool:
    is_usual = elf.is_64_bit and elf.byte_order == "<" and elf.section(".dynsym") is not None
    return is_usual and elf.soname is not None


def is_forwarder(elf: Elf) -> bool:
    has_code = any(segment.is_executable for segment in elf.segments)
    return not has_code and len(elf.needed) == 1 and bool(ORIGIN.match(elf.needed[0]))


def forwarder_to(library: Path, relative_path: str) -> bytes:
    """`relative_path` leads from the forwarder's directory to `library`, once installed."""
    real, strings = _Real(library), _Strings(b"\0")
    needed = strings.add(os.fsencode(f"$ORIGIN/{relative_path}"))
    soname = strings.add(os.fsencode(real.elf.soname or ""))
    names = [strings.add(real.name_at(entry[0])) for entry in real.exports]
    definitions, count = real.version_definitions(strings)
    total = len(names) + 1
    tables = {
        ".hash": _Table("SHT_HASH", struct.pack(f"<2I{4 + 4 * total}x", 1, total), ".dynsym", 0, 4),
        ".dynsym": _Table("SHT_DYNSYM", bytes(total * _SYMBOL.size), ".dynstr", 1, _SYMBOL.size),
        ".dynstr": _Table("SHT_STRTAB", bytes(strings)),
    }
    tags = {"DT_HASH": ".hash", "DT_SYMTAB": ".dynsym", "DT_STRTAB": ".dynstr"}
    values = {"DT_NEEDED": needed, "DT_SONAME": soname}
    values |= {"DT_STRSZ": len(strings), "DT_SYMENT": _SYMBOL.size}
    if count:
        indexes = struct.pack(f"<{total}H", 0, *real.version_indexes)
        tables[".gnu.version"] = _Table("SHT_GNU_versym", indexes, ".dynsym", 0, 2)
        tables[".gnu.version_d"] = _Table("SHT_GNU_verdef", definitions, ".dynstr", count)
        tags |= {"DT_VERSYM": ".gnu.version", "DT_VERDEF": ".gnu.version_d"}
        values["DT_VERDEFNUM"] = count
    size = _DYNAMIC_ENTRY.size * (len(tags) + len(values) + 1)
    tables[".dynamic"] = _Table("SHT_DYNAMIC", bytes(size), ".dynstr", 0, _DYNAMIC_ENTRY.size)
    tables[".bss"] = _Table("SHT_NOBITS", b"")
    offsets = _offsets(tables)
    values |= {tag: offsets[name] for tag, name in tags.items()} | {"DT_NULL": 0}
    dynamic = b"".join(_DYNAMIC_ENTRY.pack(TAG[tag], value) for tag, value in values.items())
    symbols = _symbols(real.exports, names, offsets[".bss"], len(tables))
    tables[".dynamic"] = tables[".dynamic"]._replace(data=dynamic)
    tables[".dynsym"] = tables[".dynsym"]._replace(data=symbols)
    return _file(real.header, tables, offsets, total * _SLOT)


class _Real:
    """The tables of the library that is forwarded to."""

    def __init__(self, file: Path) -> None:
        with file.open("rb") as stream:
            self.elf = elf = Elf.parse(stream)
            self.header = _HEADER.unpack(read_span(stream, 0, _HEADER.size, "the header"))
            symbols = list(read_symbols(stream, elf))
            versions = read_version_indexes(stream, elf) or [1] * len(symbols)
            exported = [pair for pair in zip(symbols, versions, strict=True) if pair[0].is_exported]
            self.exports = [
                _SYMBOL.unpack(read_span(stream, symbol.entry_offset, _SYMBOL.size, "a symbol"))
                for symbol, _ in exported
            ]
            self.version_indexes = [version for _, version in exported]
            self._strings, self._versions = (
                read_span(stream, section.offset, section.size, section.name) if section else b""
                for section in map(elf.section, (".dynstr", ".gnu.version_d"))
            )

    def name_at(self, offset: int) -> bytes:
        return self._strings[offset : self._strings.index(b"\0", offset)]

    def version_definitions(self, strings: _Strings) -> tuple[bytes, int]:
        """The section, with its names moved into `strings`, and the number of its entries."""
        data, offset, count, step = bytearray(self._versions), 0, 0, len(self._versions)
        while step:
            _, _, _, names, _, first, step = _VERSION.unpack_from(data, offset)
            at = offset + first
            for _ in range(names):
                name, to_next = struct.unpack_from("<2I", self._versions, at)
                struct.pack_into("<I", data, at, strings.add(self.name_at(name)))
                at += to_next
            offset, count = offset + step, count + 1
        return bytes(data), count


def _offsets(tables: dict[str, _Table]) -> dict[str, int]:
    """In the file, and in memory too."""
    offsets, end = {}, _HEADER.size + 3 * _SEGMENT.size
    for name, table in tables.items():
        offsets[name] = end + -end % _SLOT
        end = offsets[name] + len(table.data)
    return offsets


def _symbols(exports: list[tuple[int, ...]], names: list[int], start: int, section: int) -> bytes:
    slots: dict[tuple[int, int], int] = {}
    entries = [bytes(_SYMBOL.size)]
    for name, (_, info, other, index, value, size) in zip(names, exports, strict=True):
        if index != _ABSOLUTE:
            index, value = section, slots.setdefault((index, value), start + len(slots) * _SLOT)
        entries.append(_SYMBOL.pack(name, info, other, index, value, size))
    return b"".join(entries)


def _file(
    header: tuple[int, ...], tables: dict[str, _Table], offsets: dict[str, int], unfilled: int
) -> bytes:
    """`unfilled` is the size of .bss."""
    names, loaded = _Strings(b"\0"), offsets[".bss"]
    image, sections = bytearray(loaded), [bytes(_SECTION.size)]
    for name, (kind, data, link, info, entry_size) in tables.items():
        at, linked = offsets[name], [*tables].index(link) + 1 if link else 0
        image[at : at + len(data)] = data
        flags = _ALLOC | _WRITE * (name in (".dynamic", ".bss"))
        fields = (flags, at, at, len(data) or unfilled, linked, info, 8 if data else _SLOT)
        sections.append(_SECTION.pack(names.add(name.encode()), SECTION[kind], *fields, entry_size))
    own = names.add(b".shstrtab")
    sections.append(_SECTION.pack(own, SECTION["SHT_STRTAB"], 0, 0, loaded, len(names), 0, 0, 1, 0))
    image += names + bytes(-len(names) % 8)
    at, size = offsets[".dynamic"], len(tables[".dynamic"].data)
    segments = (
        _SEGMENT.pack(SEGMENT["PT_LOAD"], _READ_WRITE, 0, 0, 0, loaded, loaded + unfilled, _PAGE),
        _SEGMENT.pack(SEGMENT["PT_DYNAMIC"], _READ_WRITE, at, at, at, size, size, 8),
        _SEGMENT.pack(SEGMENT["PT_GNU_STACK"], _READ_WRITE, 0, 0, 0, 0, 0, 16),
    )
    sizes = (_HEADER.size, _SEGMENT.size, len(segments), _SECTION.size, len(sections))
    start = _HEADER.pack(
        *header[:4], 0, _HEADER.size, len(image), header[7], *sizes, len(sections) - 1
    ) + b"".join(segments)
    return start + image[len(start) :] + b"".join(sections)

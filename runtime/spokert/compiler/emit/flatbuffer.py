"""Writes a FlatBuffer. The flatbuffers package takes several times as long for a large plan."""

import struct
from dataclasses import dataclass
from functools import cache
from typing import Any

_OFFSET = 4
_SCALARS = {"int": "i", "uint": "I", "ulong": "Q"}
_VECTORS = {"[int]": "i", "[long]": "q"}


@dataclass(slots=True)
class Table:
    types: tuple[str, ...]
    """Each field's type, as a schema writes it, in the schema's order. Any table is `table`."""
    fields: list[Any]
    """None for a field that is absent."""


def encode(root: Table) -> bytes:
    return _Writer().finish(root)


class _Writer:
    """Offsets point forward, so the buffer grows from its end. Positions count from there."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._size = 0
        self._shared: dict[str | bytes, int] = {}
        """The strings and the vtables so far."""

    def finish(self, root: Table) -> bytes:
        target = self._table(root)
        self._prepend(struct.pack("<I", self._position(_OFFSET, 8) - target), 8)
        return b"".join(reversed(self._parts))

    def _position(self, size: int, alignment: int, header: int = 0) -> int:
        """Where data of this size would start, if what follows its header is aligned."""
        end = self._size + size
        return end + (header - end) % alignment

    def _prepend(self, data: bytes, alignment: int = _OFFSET, header: int = 0) -> int:
        position = self._position(len(data), alignment, header)
        self._parts.append(data.ljust(position - self._size, b"\0"))
        self._size = position
        return position

    def _object(self, kind: str, value: Any) -> int:
        if kind == "table":
            return self._table(value)
        if kind == "string":
            if value not in self._shared:
                text = value.encode() if isinstance(value, str) else value
                return self._share(value, struct.pack("<I", len(text)) + text + b"\0")
            return self._shared[value]
        if code := _VECTORS.get(kind):
            data = struct.pack(f"<I{len(value)}{code}", len(value), *value)
            return self._prepend(data, struct.calcsize(code), _OFFSET)
        targets = [self._object(kind[1:-1], element) for element in value]
        start = self._position(_OFFSET * (1 + len(targets)), _OFFSET)
        offsets = [start - _OFFSET * place - target for place, target in enumerate(targets, 1)]
        return self._prepend(struct.pack(f"<{1 + len(offsets)}I", len(offsets), *offsets))

    def _share(self, key: str | bytes, data: bytes) -> int:
        self._shared[key] = self._prepend(data)
        return self._shared[key]

    def _table(self, table: Table) -> int:
        types, fields = table.types, table.fields
        vtable, packing, places = _layout(types, tuple([value is not None for value in fields]))
        values = [
            fields[i] if types[i] in _SCALARS else self._object(types[i], fields[i])
            for i, _ in places
        ]
        vtable_start = self._shared.get(vtable) or self._share(vtable, vtable)
        start = self._position(packing.size, 8, _OFFSET)
        for slot, (index, place) in enumerate(places):
            if types[index] not in _SCALARS:
                values[slot] = start - place - values[slot]
        return self._prepend(packing.pack(vtable_start - start, *values), 8, _OFFSET)


@cache
def _layout(
    types: tuple[str, ...], present: tuple[bool, ...]
) -> tuple[bytes, struct.Struct, list[tuple[int, int]]]:
    """A table's vtable, its packing, and each field's index and place. Wide fields come first."""
    codes = {i: _SCALARS.get(kind, "I") for i, kind in enumerate(types) if present[i]}
    packing, places = "<i", {}
    for index in sorted(codes, key=lambda i: codes[i] != "Q"):
        places[index] = struct.calcsize(packing)
        packing += codes[index]
    entries = [struct.calcsize(packing), *(places.get(i, 0) for i in range(len(types)))]
    vtable = struct.pack(f"<{1 + len(entries)}H", 2 + 2 * len(entries), *entries)
    return vtable, struct.Struct(packing), list(places.items())

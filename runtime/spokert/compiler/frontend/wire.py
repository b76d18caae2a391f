"""Cuts the weights out of a serialized model, so that protobuf never copies them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

# Field numbers in onnx.proto: ModelProto.graph, GraphProto.initializer, TensorProto.raw_data.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_VARINT = 10
_LARGE = 4096


class _Field(NamedTuple):
    number: int
    whole: memoryview
    payload: memoryview | None
    """None unless the field is length-delimited."""


def cut_weights(model: memoryview) -> tuple[bytes, dict[int, memoryview]]:
    """The model without its initializers' large raw data, and that data by initializer index."""
    weights: list[memoryview | None] = []

    def cut_tensor(tensor: memoryview) -> bytes:
        fields = list(_fields(tensor)) if len(tensor) >= _LARGE else []
        raw = [field.payload for field in fields if field.number == _RAW_DATA]
        weights.append(raw[-1] if raw else None)
        if not raw:
            return bytes(tensor)
        return b"".join(field.whole for field in fields if field.number != _RAW_DATA)

    def cut_graph(graph: memoryview) -> bytes:
        return _edit(graph, _INITIALIZER, cut_tensor)

    rest = _edit(model, _GRAPH, cut_graph)
    return rest, {index: data for index, data in enumerate(weights) if data is not None}


def _edit(message: memoryview, number: int, edit: Callable[[memoryview], bytes]) -> bytes:
    """The message, with each of its embedded messages of this field number edited."""
    parts: list[bytes | memoryview] = []
    for field in _fields(message):
        if field.number == number and field.payload is not None:
            payload = edit(field.payload)
            parts += (_encode(number << 3 | _LENGTH_DELIMITED), _encode(len(payload)), payload)
        else:
            parts.append(field.whole)
    return b"".join(parts)


def _fields(message: memoryview) -> Iterator[_Field]:
    start = 0
    while start < len(message):
        tag, end = _decode(message, start)
        kind, payload = tag & 7, None
        if kind == _VARINT:
            _, end = _decode(message, end)
        elif kind == _LENGTH_DELIMITED:
            size, first = _decode(message, end)
            end = first + size
            payload = message[first:end]
        elif kind in _FIXED_SIZES:
            end += _FIXED_SIZES[kind]
        else:
            raise DecodeError("it is not in protobuf's format")
        if end > len(message):
            raise DecodeError("it is cut short, or not in protobuf's format")
        yield _Field(tag >> 3, message[start:end], payload)
        start = end


def _decode(message: memoryview, start: int) -> tuple[int, int]:
    """A varint, and where it ends."""
    value = 0
    for index, byte in enumerate(message[start : start + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise DecodeError("it is cut short, or not in protobuf's format")


def _encode(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])

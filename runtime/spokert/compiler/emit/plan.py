"""Writes a plan, in the format that csrc/schema/plan.fbs describes."""

import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from spokert import _native
from spokert import _plan_schema as schema
from spokert.compiler.emit.flatbuffer import Table, encode
from spokert.compiler.ir.graph import Graph
from spokert.compiler.ir.memory import evict, move
from spokert.pages import fresh_pages
from spokert.plan_files import PLAN_MAGIC
from spokert.values import OPAQUE, Array, code_of, tagged

_HEADER = struct.Struct("<4sIQ")
_CHECKSUM = struct.Struct("<I")
_ATTRIBUTE_ALIGNMENT = 16
_LARGE_WEIGHT = 1 << 16
_ABSENT = -1

# The fields of the schema's tables.
_TENSOR = ("int", "[long]", "ulong", "uint", "ulong")
_VALUE = ("string", "int", "[long]", "table", "[string]")
_ATTRIBUTE = ("string", "table")
_NODE = ("string", "string", "string", "int", "string", "[int]", "[int]", "[table]", "[table]")
_BODY = ("string", "[table]", "[int]", "[int]")
_GRAPH = ("[table]", "[table]", "[int]", "[int]")
_PLAN = ("table", "string")
_TENSOR_OFFSET, _TENSOR_CRC, _TENSOR_FLETCHER = 2, 3, 4


@dataclass(frozen=True)
class Step:
    """A node of the plan. The name of an input or output that is left out is empty."""

    name: str
    provider: str
    domain: str
    op_type: str
    version: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Array]
    bodies: Mapping[str, "Body"] = field(default_factory=dict)
    """Those of an If or a Loop, by ONNX's attribute names. Such a step has no provider."""


@dataclass(frozen=True)
class Body:
    """A branch of an If, or the body of a Loop. Its steps may read the enclosing scopes' values."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    steps: Sequence[Step]


class _Segments:
    """Lays out tensor data, and copies it once, when its final place is known."""

    def __init__(self) -> None:
        self._tensors: list[tuple[Table, Array, int]] = []

    def add(self, array: Array, alignment: int) -> Table:
        crc = zlib.crc32(array.tobytes()) if array.nbytes <= schema.Layout.PageSize else None
        tensor = Table(_TENSOR, [code_of(array.dtype), array.shape, 0, crc, None])
        self._tensors.append((tensor, array, alignment))
        return tensor

    def lay_out(self) -> int:
        """Give each tensor its offset, and return the size of them all."""
        # Linux maps a file up to 2 MiB at a time, so reading a bias that lay between two weights
        # would bring back pages that the session had freed.
        self._tensors.sort(key=lambda entry: entry[1].nbytes >= _LARGE_WEIGHT)
        size = 0
        for tensor, array, alignment in self._tensors:
            tensor.fields[_TENSOR_OFFSET] = _round_up(size, alignment)
            size = tensor.fields[_TENSOR_OFFSET] + array.nbytes
        return size

    def add_weight_checksums(self) -> None:
        """Give the tensors that are too large for a CRC their checksum."""
        for tensor, array, _ in self._tensors:
            if tensor.fields[_TENSOR_CRC] is None:
                tensor.fields[_TENSOR_FLETCHER] = _native.fletcher_checksum(tagged(array))
                evict(array)

    def write(self, into: memoryview) -> None:
        for tensor, array, _ in self._tensors:
            move(array, np.ndarray(array.shape, array.dtype, into, tensor.fields[_TENSOR_OFFSET]))


def write_plan(graph: Graph, steps: Sequence[Step], *, weight_checksums: bool = True) -> memoryview:
    """Return the plan, in page-aligned memory. Only one that is saved needs weight checksums."""
    segments = _Segments()
    table = _graph_table(graph, steps, segments)
    size = segments.lay_out()
    if weight_checksums:
        segments.add_weight_checksums()
    tables = encode(Table(_PLAN, [table, graph.metadata.to_json()]))

    head = _HEADER.pack(PLAN_MAGIC, schema.Layout.FormatVersion, len(tables)) + tables
    head += _CHECKSUM.pack(zlib.crc32(tables))
    start = _round_up(len(head), schema.Layout.PageSize)
    plan = fresh_pages(start + size)
    plan[: len(head)] = head
    segments.write(plan[start:])
    return plan.toreadonly()


def _names(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        yield from filter(None, (*step.inputs, *step.outputs))
        for body in step.bodies.values():
            yield from (*body.inputs, *_names(body.steps), *body.outputs)


def _graph_table(graph: Graph, steps: Sequence[Step], segments: _Segments) -> Table:
    names = list(dict.fromkeys((*graph.inputs, *_names(steps), *graph.outputs)))
    ids = {"": _ABSENT} | {name: index for index, name in enumerate(names)}
    # Only Python can hold an opaque constant, so the plan asks for it as an input.
    opaque = (n for n in names if graph.is_constant(n) and graph.type_of(n).code == OPAQUE)
    nodes = [_node_table(step, ids, segments) for step in steps]
    values = [_value_table(graph, name, segments) for name in names]
    inputs = [ids[name] for name in (*graph.inputs, *opaque)]
    return Table(_GRAPH, [values, nodes, inputs, [ids[name] for name in graph.outputs]])


def _node_table(step: Step, ids: Mapping[str, int], segments: _Segments) -> Table:
    inputs, outputs = ([ids[name] for name in names] for names in (step.inputs, step.outputs))
    attributes = [
        Table(_ATTRIBUTE, [name, segments.add(array, _ATTRIBUTE_ALIGNMENT)])
        for name, array in step.attributes.items()
    ]
    bodies = [_body_table(name, body, ids, segments) for name, body in step.bodies.items()]
    head = [step.name, step.domain, step.op_type, step.version, step.provider]
    return Table(_NODE, [*head, inputs, outputs, attributes, bodies or None])


def _body_table(name: str, body: Body, ids: Mapping[str, int], segments: _Segments) -> Table:
    inputs, outputs = ([ids[value] for value in values] for values in (body.inputs, body.outputs))
    nodes = [_node_table(step, ids, segments) for step in body.steps]
    return Table(_BODY, [name, nodes, inputs, outputs])


def _value_table(graph: Graph, name: str, segments: _Segments) -> Table:
    declared = graph.type_of(name)
    initializer = dimension_names = None
    if declared.shape and (name in graph.inputs or name in graph.outputs):
        dimension_names = [size if isinstance(size, str) else "" for size in declared.shape]
    if name in graph.initializers and declared.code != OPAQUE:
        initializer = segments.add(graph.initializers[name], schema.Layout.PageSize)
    return Table(_VALUE, [name, *declared.native_type, initializer, dimension_names])


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple

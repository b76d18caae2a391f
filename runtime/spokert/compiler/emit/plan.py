"""Writes a plan, in the format that csrc/schema/plan.fbs describes."""

import mmap
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import flatbuffers  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np

from spokert import _native
from spokert import _plan_schema as schema
from spokert.compiler.ir.graph import Graph
from spokert.compiler.ir.memory import evict, move
from spokert.plan_files import PLAN_MAGIC
from spokert.values import OPAQUE, Array, code_of, tagged

_HEADER = struct.Struct("<4sIQ")
_CHECKSUM = struct.Struct("<I")
_ATTRIBUTE_ALIGNMENT = 16
_LARGE_WEIGHT = 1 << 16
_ABSENT = -1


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
        self._tensors: list[tuple[Any, Array, int]] = []

    def add(self, array: Array, alignment: int) -> object:
        tensor = schema.TensorT(dtype=code_of(array.dtype), shape=list(array.shape))
        if array.nbytes <= schema.Layout.PageSize:
            tensor.checksum = zlib.crc32(array.tobytes())
        self._tensors.append((tensor, array, alignment))
        return tensor

    def lay_out(self) -> int:
        """Give each tensor its offset, and return the size of them all."""
        # Linux maps a file up to 2 MiB at a time, so reading a bias that lay between two weights
        # would bring back pages that the session had freed.
        self._tensors.sort(key=lambda entry: entry[1].nbytes >= _LARGE_WEIGHT)
        size = 0
        for tensor, array, alignment in self._tensors:
            tensor.offset = _round_up(size, alignment)
            size = tensor.offset + array.nbytes
        return size

    def add_weight_checksums(self) -> None:
        """Give the tensors that are too large for a CRC their checksum."""
        for tensor, array, _ in self._tensors:
            if tensor.checksum is None:
                tensor.fletcher = _native.fletcher_checksum(tagged(array))
                evict(array)

    def write(self, into: memoryview) -> None:
        for tensor, array, _ in self._tensors:
            move(array, np.ndarray(array.shape, array.dtype, into, tensor.offset))


def write_plan(graph: Graph, steps: Sequence[Step], *, weight_checksums: bool = True) -> memoryview:
    """Return the plan, in page-aligned memory. Only one that is saved needs weight checksums."""
    segments = _Segments()
    builder = flatbuffers.Builder()
    table = _graph_table(graph, steps, segments)
    size = segments.lay_out()
    if weight_checksums:
        segments.add_weight_checksums()
    builder.Finish(schema.PlanT(graph=table, metadata=graph.metadata.to_json()).Pack(builder))
    tables = builder.Output()

    head = _HEADER.pack(PLAN_MAGIC, schema.Layout.FormatVersion, len(tables)) + tables
    head += _CHECKSUM.pack(zlib.crc32(tables))
    start = _round_up(len(head), schema.Layout.PageSize)
    plan = _fresh_pages(start + size)
    plan[: len(head)] = head
    segments.write(plan[start:])
    return plan.toreadonly()


def _fresh_pages(size: int) -> memoryview:
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    # Huge pages save most of the faults, where the kernel and this build of Python have them.
    with suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)


def _names(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        yield from filter(None, (*step.inputs, *step.outputs))
        for body in step.bodies.values():
            yield from (*body.inputs, *_names(body.steps), *body.outputs)


def _graph_table(graph: Graph, steps: Sequence[Step], segments: _Segments) -> object:
    names = list(dict.fromkeys((*graph.inputs, *_names(steps), *graph.outputs)))
    ids = {"": _ABSENT} | {name: index for index, name in enumerate(names)}
    # Only Python can hold an opaque constant, so the plan asks for it as an input.
    opaque = (n for n in names if graph.is_constant(n) and graph.type_of(n).code == OPAQUE)
    return schema.GraphT(
        nodes=[_node_table(step, ids, segments) for step in steps],
        values=[_value_table(graph, name, segments) for name in names],
        inputs=[ids[name] for name in (*graph.inputs, *opaque)],
        outputs=[ids[name] for name in graph.outputs],
    )


def _node_table(step: Step, ids: Mapping[str, int], segments: _Segments) -> object:
    return schema.NodeT(
        name=step.name,
        domain=step.domain,
        opType=step.op_type,
        version=step.version,
        provider=step.provider,
        inputs=[ids[name] for name in step.inputs],
        outputs=[ids[name] for name in step.outputs],
        attributes=[
            schema.AttributeT(name=name, tensor=segments.add(array, _ATTRIBUTE_ALIGNMENT))
            for name, array in step.attributes.items()
        ],
        bodies=[_body_table(name, body, ids, segments) for name, body in step.bodies.items()]
        or None,
    )


def _body_table(name: str, body: Body, ids: Mapping[str, int], segments: _Segments) -> object:
    return schema.BodyT(
        name=name,
        nodes=[_node_table(step, ids, segments) for step in body.steps],
        inputs=[ids[value] for value in body.inputs],
        outputs=[ids[value] for value in body.outputs],
    )


def _value_table(graph: Graph, name: str, segments: _Segments) -> object:
    declared = graph.type_of(name)
    value = schema.ValueT(name=name, dtype=declared.code, shape=declared.native_shape)
    if declared.shape and (name in graph.inputs or name in graph.outputs):
        value.dimensionNames = [size if isinstance(size, str) else "" for size in declared.shape]
    if name in graph.initializers and declared.code != OPAQUE:
        value.initializer = segments.add(graph.initializers[name], schema.Layout.PageSize)
    return value


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple

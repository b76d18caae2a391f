"""The graph that the compiler's stages hand to one another."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper

from spokert import _native
from spokert.compiler.ir.tensors import native_attributes
from spokert.errors import InvalidModelError
from spokert.interface import ModelMetadata
from spokert.plugins import OperatorName, Plugin
from spokert.values import ABSENT, Array, Shape, ValueType

_MAY_HOLD_GRAPHS = {AttributeProto.GRAPH, AttributeProto.GRAPHS, AttributeProto.UNDEFINED}


@dataclass(frozen=True)
class Node:
    proto: onnx.NodeProto
    version: int
    """The opset in which this meaning of the operator appeared."""
    bodies: Mapping[str, "Body"] = field(default_factory=dict)
    """Those of an If or a Loop that the executor runs, by attribute. `proto` then has none."""
    opsets: Mapping[str, int] | None = None
    """Those of a node that the compiler made. The model's own nodes have the graph's."""
    claim: tuple[str, int] | None = None
    """The provider that chose it from the whole graph, and which of its partitions it is in."""
    ends_widening: bool = False
    """Whether it is a Cast that rounds a widened node's result, which the model did not ask for."""

    @cached_property
    def operator(self) -> str:
        """Such as `Conv`, or `spokert.Conv` outside ONNX's own domain."""
        return ".".join(filter(None, (self.proto.domain, self.proto.op_type)))

    @cached_property
    def name(self) -> str:
        """Its own name or, as many exporters give none, that of its first output."""
        return str(self.proto.name or next(filter(None, self.proto.output), ""))

    @property
    def label(self) -> str:
        return f"{self.operator} node {self.name!r}"

    def attribute(self, name: str, default: object = None) -> Any:
        given = (helper.get_attribute_value(a) for a in self.proto.attribute[:] if a.name == name)
        return next(given, default)

    @cached_property
    def native_attributes(self) -> dict[str, Array] | None:
        return native_attributes(self.proto)

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """Its inputs, and the values that its subgraphs take from the enclosing graph."""
        captured = (name for body in self.bodies.values() for name in body.captured)
        return tuple(dict.fromkeys((*_reads(self.proto), *captured)))

    @cached_property
    def writes(self) -> tuple[str, ...]:
        return tuple(filter(None, self.proto.output[:]))


@dataclass(frozen=True)
class Body:
    """Names are unique across scopes, so its types and constants stand in the model's graph."""

    nodes: tuple[Node, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @property
    def captured(self) -> tuple[str, ...]:
        """The values that it uses but neither computes nor takes as inputs."""
        own = {*self.inputs, *(name for node in self.nodes for name in node.writes)}
        used = (*(name for node in self.nodes for name in node.reads), *self.outputs)
        return tuple(name for name in dict.fromkeys(used) if name not in own)


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    """Each comes after the nodes whose outputs it reads."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    initializers: Mapping[str, Array]
    """Constants, and the defaults of inputs."""
    types: Mapping[str, onnx.TypeProto]
    opsets: Mapping[str, int]
    promised: Mapping[str, onnx.TypeProto] = field(default_factory=dict)
    """The outputs' shapes as the model gives them. Users see these, but they may be stale."""
    metadata: ModelMetadata = field(default_factory=ModelMetadata)
    data_files: tuple[str, ...] = ()
    """The files of the model's external data, relative to the model."""
    plugins: tuple[Plugin, ...] = ()
    custom: Mapping[OperatorName, _native.Operator] = field(default_factory=dict)
    """The plugins' operators, as they are in the model's opsets."""

    def scope(self, body: Body) -> "Graph":
        """The body as a graph. The model's inputs stay inputs, lest a default seem constant."""
        inputs = (*body.inputs, *self.inputs)
        return replace(self, nodes=body.nodes, inputs=inputs, outputs=body.outputs)

    def alone(self, node: Node) -> "Graph":
        """The node as a graph, whose inputs are all that it reads."""
        return replace(self, nodes=(node,), inputs=node.reads, outputs=node.writes, initializers={})

    def constant(self, name: str) -> Array | None:
        return self.initializers[name] if self.is_constant(name) else None

    def is_constant(self, name: str) -> bool:
        return name in self.initializers and name not in self.inputs

    def type_of(self, name: str) -> ValueType:
        proto = self.types.get(name)
        return _value_type(b"" if proto is None else proto.SerializeToString())

    def native_types(self, names: Iterable[str]) -> list[tuple[int, list[int] | None]]:
        """The types of a node's inputs or outputs, as the C tables take them."""
        return [self.type_of(name).native_type if name else (ABSENT, []) for name in names]

    def definition_of(self, proto: onnx.NodeProto) -> _native.Operator | None:
        return self.custom.get((proto.domain, proto.op_type))


@lru_cache(maxsize=4096)
def _value_type(serialized: bytes) -> ValueType:
    """Every pass asks about every value, and a model has few distinct types."""
    proto = onnx.TypeProto.FromString(serialized)
    tensor = proto.tensor_type
    if not tensor.elem_type:
        return ValueType(_type_name(proto))
    shape = tuple(map(_dimension, tensor.shape.dim)) if tensor.HasField("shape") else None
    return ValueType(_type_name(proto), helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape)


def static_size(shape: Shape | None) -> int | None:
    """The number of elements, if every extent is known."""
    extents = [extent for extent in shape or () if isinstance(extent, int)]
    return math.prod(extents) if shape is not None and len(extents) == len(shape) else None


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    # To iterate over a slice of a repeated field is several times quicker than over the field.
    for attribute in node.attribute[:]:
        if attribute.type in _MAY_HOLD_GRAPHS:
            yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those of their subgraphs at any depth."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def given_values(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto | onnx.TensorProto]:
    """Those of a graph's own values that no node sets."""
    return [*graph.input, *graph.initializer, *(each.values for each in graph.sparse_initializer)]


def own_copy(declared: onnx.TypeProto) -> onnx.TypeProto:
    """A part of a message would keep the whole of that message in memory."""
    copy = onnx.TypeProto()
    copy.CopyFrom(declared)
    return copy


def type_of_array(array: Array) -> onnx.TypeProto:
    return _tensor_type(array.dtype, array.shape)


@lru_cache(maxsize=4096)
def _tensor_type(dtype: np.dtype[Any], shape: tuple[int, ...]) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input[:])
    for graph in subgraphs(node):
        own = {value.name for value in given_values(graph)}
        for inner in graph.node:
            yield from (name for name in _reads(inner) if name not in own)
            own.update(inner.output)
        yield from (value.name for value in graph.output if value.name not in own)


def _dimension(dimension: onnx.TensorShapeProto.Dimension) -> int | str | None:
    # Some exporters write a dynamic dimension as -1.
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    return dimension.dim_param or None


def _element_name(element_type: int) -> str:
    if element_type not in onnx.TensorProto.DataType.values():
        raise InvalidModelError(f"onnx {onnx.__version__} knows no element type {element_type}")
    return str(onnx.TensorProto.DataType.Name(element_type)).lower()


def _type_name(proto: onnx.TypeProto) -> str:
    match proto.WhichOneof("value"):
        case "tensor_type":
            return f"tensor({_element_name(proto.tensor_type.elem_type)})"
        case "sequence_type":
            return f"seq({_type_name(proto.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({_type_name(proto.optional_type.elem_type)})"
        case "map_type":
            entry = proto.map_type
            return f"map({_element_name(entry.key_type)},{_type_name(entry.value_type)})"
        case _:
            return "unknown"

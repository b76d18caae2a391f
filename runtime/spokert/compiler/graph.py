"""The graph that the compiler's stages hand to one another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import onnx
from onnx import helper

from spokert.values import Array, ValueType


@dataclass(frozen=True)
class Node:
    proto: onnx.NodeProto
    version: int
    """The opset in which this meaning of the operator appeared."""
    bodies: Mapping[str, "Graph"] = field(default_factory=dict)
    """Those of an If or a Loop that the executor runs, by attribute. `proto` then has none."""

    @property
    def name(self) -> str:
        """Its own name or, as many exporters give none, that of its first output."""
        return str(self.proto.name or next(filter(None, self.proto.output), ""))

    @property
    def label(self) -> str:
        operator = ".".join(filter(None, (self.proto.domain, self.proto.op_type)))
        return f"{operator} node {self.name!r}"

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """Its inputs, and the values that its subgraphs take from the enclosing graph."""
        captured = (name for body in self.bodies.values() for name in body.captured)
        return tuple(dict.fromkeys((*_reads(self.proto), *captured)))

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(filter(None, self.proto.output))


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

    @property
    def captured(self) -> tuple[str, ...]:
        """The values that it uses but neither computes nor takes as inputs."""
        own = {*self.inputs, *(name for node in self.nodes for name in node.writes)}
        used = (*(name for node in self.nodes for name in node.reads), *self.outputs)
        return tuple(name for name in dict.fromkeys(used) if name not in own)

    def is_constant(self, name: str) -> bool:
        return name in self.initializers and name not in self.inputs

    def type_of(self, name: str) -> ValueType:
        proto = self.types.get(name, onnx.TypeProto())
        tensor = proto.tensor_type
        if not tensor.elem_type:
            return ValueType(_type_name(proto))
        shape = tuple(map(_dimension, tensor.shape.dim)) if tensor.HasField("shape") else None
        return ValueType(
            _type_name(proto), helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape
        )


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def type_of_array(array: Array) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        own = {value.name for value in graph.input} | {value.name for value in graph.initializer}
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

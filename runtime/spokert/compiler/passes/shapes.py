"""Follows shape arithmetic in which only some of the extents are known."""

import numpy as np
from onnx import TensorProto, helper

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Node, static_size
from spokert.compiler.ir.inference import LARGEST_SHAPE_TENSOR
from spokert.compiler.ir.rearrange import REARRANGEMENTS, rearrange
from spokert.values import Array


class ShapeArithmetic:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._graph = builder.graph
        # Arrays of Python integers, with None for what only a run can tell.
        self._values: dict[str, Array] = {}

    def follow(self, node: Node) -> Array | None:
        """Note what is known of the node's output, and return it if that is everything."""
        if len(node.writes) != 1 or not node.proto.input:
            return None
        if node.operator == "Reshape" and len(node.reads) == 2:
            self._infer_reshape(node)
        value = self._evaluate(node)
        if value is None:
            return None
        if None not in value.ravel().tolist():
            return value.astype(np.int64)
        self._values[node.writes[0]] = value
        return None

    def _evaluate(self, node: Node) -> Array | None:
        if node.operator in {"Shape", "Size"}:
            return self._measure(node)
        if node.operator not in REARRANGEMENTS or self._values.keys().isdisjoint(node.reads):
            return None
        values = {name: self._value(name) for name in node.reads}
        if any(value is None for value in values.values()):
            return None
        return rearrange(node, [values.get(name) for name in node.proto.input])

    def _measure(self, node: Node) -> Array | None:
        shape = self._graph.type_of(node.proto.input[0]).shape
        if shape is None:
            return None
        if node.operator == "Size":
            size = static_size(shape)
            return np.array(size if size is not None and size < 2**63 else None, object)
        extents = [extent if isinstance(extent, int) else None for extent in shape]
        return np.array(extents[node.attribute("start") : node.attribute("end")], object)

    def _value(self, name: str) -> Array | None:
        if name in self._values:
            return self._values[name]
        shape = self._graph.type_of(name).shape
        size = static_size(shape)
        is_integer = self._builder.element_type(name) in {TensorProto.INT32, TensorProto.INT64}
        if not is_integer or size is None or size > LARGEST_SHAPE_TENSOR:
            return None
        constant = self._graph.constant(name)
        extents = [int(extent or 0) for extent in shape or ()]
        return np.full(extents, None, object) if constant is None else constant.astype(object)

    def _infer_reshape(self, node: Node) -> None:
        data, shape = node.reads
        value, element_type = self._value(shape), self._builder.element_type(data)
        if value is not None and value.ndim == 1 and element_type:
            extents = [extent if extent and extent > 0 else None for extent in value.tolist()]
            found = helper.make_tensor_type_proto(element_type, extents)
            self._builder.refine(node.writes[0], found)

"""Turns a layer whose input and weights are both dequantised into a product of the integers.

That is what a model in the QDQ format asks for. It must happen before constants are folded, which
would turn the weights into floats.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Graph, Node
from spokert.compiler.lowering.quantized import fills_vectors

_BYTES = {TensorProto.INT8, TensorProto.UINT8}
# No sum of so many products of two bytes, each less its zero point, overflows an int32.
_DEEPEST = 2**31 // 255**2


def multiply_as_integers(graph: Graph) -> Graph:
    sources = {n.writes[0]: n for n in graph.nodes if n.operator == "DequantizeLinear" and n.writes}
    if not sources:
        return graph
    builder = Builder(graph)
    return builder.finish(
        new for node in graph.nodes for new in _integer_layer(node, sources, builder) or [node]
    )


def _integer_layer(node: Node, sources: Mapping[str, Node], builder: Builder) -> list[Node] | None:
    if node.operator not in {"Conv", "Gemm", "MatMul"}:
        return None
    x_name, w_name, bias = [*node.proto.input, "", ""][:3]
    x, w = sources.get(x_name), sources.get(w_name)
    if not (x and w and _reads_bytes(x, builder) and _reads_bytes(w, builder)):
        return None
    axis = _output_axis(node, builder.graph, x_name, w_name)
    if (
        axis is None
        or not _is_single(x, builder.graph)
        or not _varies_along(w, axis, builder.graph)
    ):
        return None
    nodes: list[Node] = []

    def add(op_type: str, *inputs: str, **values: Any) -> str:
        nodes.append(builder.node(op_type, inputs, name=node.name, **values))
        return nodes[-1].writes[0]

    def reshaped(name: str, shape: list[int]) -> str:
        if (array := builder.graph.constant(name)) is not None:
            return builder.constant(array.reshape(shape))
        return add("Reshape", name, builder.constant(np.array(shape, np.int64)))

    (codes, x_scale, x_zero), (weights, w_scale, w_zero) = (
        [*n.proto.input, ""][:3] for n in (x, w)
    )
    scale = add("Mul", reshaped(x_scale, []), w_scale)
    if node.operator == "Conv":
        inputs, attributes = [codes, weights, x_zero, w_zero], node.proto.attribute
        nodes.append(builder.node("ConvInteger", inputs, name=node.name, attributes=attributes))
        sums, rank = nodes[-1].writes[0], len(builder.graph.type_of(weights).shape or ())
        scale, bias = (name and reshaped(name, [-1] + [1] * (rank - 2)) for name in (scale, bias))
    else:
        weights = add("Transpose", weights) if axis == 0 else weights
        sums = add("MatMulInteger", codes, weights, x_zero, w_zero)
        scale = scale if builder.graph.type_of(w_scale).shape != (1,) else reshaped(scale, [])
    floats = add("Cast", sums, to=TensorProto.FLOAT)
    last, inputs = ("Add", [add("Mul", floats, scale), bias]) if bias else ("Mul", [floats, scale])
    return [*nodes, builder.node(last, inputs, node.writes, name=node.name)]


def _reads_bytes(dequantize: Node, builder: Builder) -> bool:
    codes, scale = dequantize.proto.input[:2]
    floats = {builder.element_type(name) for name in (scale, *dequantize.writes)}
    is_plain = floats == {TensorProto.FLOAT} and not dequantize.attribute("block_size")
    return is_plain and builder.element_type(codes) in _BYTES


def _output_axis(node: Node, graph: Graph, x: str, w: str) -> int | None:
    """The weights' axis of output channels, or None if the layer should stay in floats."""
    shape = graph.type_of(w).shape or ()
    extents = [extent for extent in shape if isinstance(extent, int) and extent > 0]
    if len(extents) < len(shape):
        return None
    if node.operator == "Conv":
        axis, is_suitable = 0, len(shape) > 2 and fills_vectors(node, shape)
    else:
        is_scaled = node.attribute("alpha", 1) != 1 or node.attribute("beta", 1) != 1
        is_matrix = node.operator == "MatMul" or len(graph.type_of(x).shape or ()) == 2
        axis = 0 if node.attribute("transB") else 1
        is_suitable = len(shape) == 2 and is_matrix and not (is_scaled or node.attribute("transA"))
    return axis if is_suitable and math.prod(extents) // extents[axis] <= _DEEPEST else None


def _parameter_shapes(dequantize: Node, graph: Graph) -> set[tuple[object, ...] | None]:
    return {graph.type_of(name).shape for name in dequantize.proto.input[1:] if name}


def _is_single(dequantize: Node, graph: Graph) -> bool:
    return _parameter_shapes(dequantize, graph) <= {(), (1,)}


def _varies_along(dequantize: Node, axis: int, graph: Graph) -> bool:
    """Whether the scale and the zero point vary along no other axis of the weights."""
    shape = graph.type_of(dequantize.writes[0]).shape or ()
    is_own_axis = dequantize.attribute("axis", 1) in {axis, axis - len(shape)}
    has_each = _parameter_shapes(dequantize, graph) == {(shape[axis],)}
    return _is_single(dequantize, graph) or (is_own_axis and has_each)

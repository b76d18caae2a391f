"""Gives each value of a loaded model its type. The shapes that onnx infers are only hints."""

from dataclasses import replace

import onnx
from onnx import shape_inference

from spokert.compiler.ir.graph import Graph, Node, own_copy, subgraphs
from spokert.compiler.ir.inference import (
    LARGEST_SHAPE_TENSOR,
    infer_node,
    is_invalid,
    overrules_onnx,
    without_shape,
)
from spokert.compiler.ir.tensors import read_attribute
from spokert.values import Array


def with_inferred_types(graph: Graph, outline: onnx.ModelProto) -> Graph:
    """`graph` has the types of its inputs and constants, and `outline` is the same model.

    onnx infers the whole model at once, which is quick. Whatever follows from a shape that it gets
    wrong is then inferred again, node by node.
    """
    hints, complaint = _infer_with_onnx(outline)
    types, constants = {**hints, **graph.types}, dict(graph.initializers)
    so_far = replace(graph, types=types, initializers=constants)
    corrected: set[str] = set()
    for node in graph.nodes:
        if node.operator == "Constant":
            constants |= _small_constant(node)
        elif complaint or overrules_onnx(node, so_far) or not corrected.isdisjoint(node.reads):
            if complaint and is_invalid(node, so_far):
                raise complaint
            corrected.update(_infer_again(node, so_far, types))
    return replace(graph, types=types)


def _infer_with_onnx(
    outline: onnx.ModelProto,
) -> tuple[dict[str, onnx.TypeProto], shape_inference.InferenceError | None]:
    """The types that it finds, and its complaint about the nodes that it had to pass over."""
    for value in outline.graph.input:
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.dim_value < 0:
                dimension.ClearField("dim_value")

    def infer(is_strict: bool) -> dict[str, onnx.TypeProto]:
        graph = shape_inference.infer_shapes(outline, check_type=True, strict_mode=is_strict).graph
        return {value.name: own_copy(value.type) for value in (*graph.value_info, *graph.output)}

    # A branch that these shapes never take need not make sense for them.
    has_branches = any(graph for node in outline.graph.node for graph in subgraphs(node))
    try:
        return infer(is_strict=not has_branches), None
    except shape_inference.InferenceError as complaint:
        return infer(is_strict=False), complaint


def _small_constant(node: Node) -> dict[str, Array]:
    for attribute in node.proto.attribute:
        if attribute.ByteSize() <= 16 * LARGEST_SHAPE_TENSOR:
            array = read_attribute(attribute)
            if array is not None and array.dtype.kind in "biuf":
                return dict.fromkeys(node.writes, array)
    return {}


def _infer_again(node: Node, graph: Graph, types: dict[str, onnx.TypeProto]) -> list[str]:
    """Correct the types of the node's outputs, and return the names of those that were wrong."""
    found, wrong = infer_node(node, graph), []
    for name in node.writes:
        hint = types.get(name, onnx.TypeProto())
        new = found.get(name, onnx.TypeProto())
        new = new if new.WhichOneof("value") else without_shape(hint)
        if _without_symbols(new) != _without_symbols(hint):
            types[name] = new
            wrong.append(name)
    return wrong


def _without_symbols(declared: onnx.TypeProto) -> onnx.TypeProto:
    """Only inference of the whole model gives names to the extents that are unknown."""
    copy = own_copy(declared)
    for dimension in copy.tensor_type.shape.dim:
        dimension.ClearField("dim_param")
    return copy

"""Nodes that TVM would compile, but whose code could crash or give a wrong result."""

import numpy as np

from spokert.compiler.graph import Graph, Node

# TVM's kernels check no index.
_INDEXED = {
    "Gather",
    "GatherElements",
    "GatherND",
    "GridSample",
    "MaxRoiPool",
    "MaxUnpool",
    "RoiAlign",
    "Scatter",
    "ScatterElements",
    "ScatterND",
}


def hazard(node: Node, graph: Graph) -> str | None:
    if node.operator in _INDEXED and not _gathers_in_range(node, graph):
        return "an index out of range would reach outside the tensor"
    if node.operator in {"Div", "Mod"} and _division_may_trap(node, graph):
        return "an integer division by zero would end the process"
    if node.operator == "Dropout" and _may_train(node, graph):
        return "TVM's dropout never drops"
    return None


def _gathers_in_range(node: Node, graph: Graph) -> bool:
    indices = graph.constant(node.proto.input[1])
    shape, axis = graph.type_of(node.proto.input[0]).shape or (), node.attribute("axis", 0)
    if node.operator != "Gather" or indices is None or not -len(shape) <= axis < len(shape):
        return False
    size = shape[axis]
    return isinstance(size, int) and bool(np.all((indices >= -size) & (indices < size)))


def _division_may_trap(node: Node, graph: Graph) -> bool:
    name = node.proto.input[1]
    divisor = graph.constant(name)
    is_integer = np.issubdtype(graph.type_of(name).dtype, np.integer)
    return is_integer and (divisor is None or bool(np.any(divisor <= 0)))


def _may_train(node: Node, graph: Graph) -> bool:
    modes = [graph.constant(name) for name in node.proto.input[2:] if name]
    return any(mode is None or mode.any() for mode in modes)

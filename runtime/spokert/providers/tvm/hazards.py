"""Nodes that TVM imports, but whose code could crash or would give a wrong result."""

from collections.abc import Callable

import numpy as np

from spokert.compiler.ir.graph import Graph, Node
from spokert.values import Array

_UNCHECKED_INDEX = "an index out of range would reach outside the tensor"
_NO_INTRINSIC = "TVM's LLVM back end lacks this function"
_ALWAYS = {
    "BitShift": "TVM is wrong for a shift past the type's width",
    "Cosh": _NO_INTRINSIC,
    "DynamicQuantizeLinear": "TVM is wrong for an input of zeros",
    "GatherElements": _UNCHECKED_INDEX,
    "GatherND": _UNCHECKED_INDEX,
    "GridSample": _UNCHECKED_INDEX,
    "MaxRoiPool": _UNCHECKED_INDEX,
    "MaxUnpool": _UNCHECKED_INDEX,
    "MeanVarianceNormalization": "TVM is wrong where the variance is zero",
    "RoiAlign": _UNCHECKED_INDEX,
    "Scatter": _UNCHECKED_INDEX,
    "ScatterElements": _UNCHECKED_INDEX,
    "ScatterND": _UNCHECKED_INDEX,
    "Sinh": _NO_INTRINSIC,
}
# The importer reads none of these, so only their defaults come out right.
_IGNORED_ATTRIBUTES: dict[str, dict[str, object]] = {
    "BatchNormalization": {"training_mode": 0},
    "IsInf": {"detect_negative": 1, "detect_positive": 1},
    "Resize": {"antialias": 0},
    "SpaceToDepth": {"mode": b"DCR"},
}


def hazard(node: Node, graph: Graph) -> str | None:
    for name, default in _IGNORED_ATTRIBUTES.get(node.operator, {}).items():
        if node.attribute(name, default) != default:
            return f"TVM ignores the attribute {name}"
    if node.operator in _SOMETIMES:
        applies, reason = _SOMETIMES[node.operator]
        return reason if applies(node, graph) else None
    return _ALWAYS.get(node.operator)


def _dtype(node: Node, graph: Graph) -> np.dtype[np.generic]:
    return np.dtype(graph.type_of(node.reads[0]).dtype)


def _may_hold(node: Node, graph: Graph, position: int, test: Callable[[Array], Array]) -> bool:
    """Whether that input is given, and is not a constant whose elements all fail the test."""
    operands = [graph.constant(name) for name in node.proto.input[position : position + 1] if name]
    return any(operand is None or test(operand).any() for operand in operands)


def _may_index_outside(node: Node, graph: Graph) -> bool:
    sizes, axis = graph.type_of(node.reads[0]).shape or (), node.attribute("axis", 0)
    size = sizes[axis] if -len(sizes) <= axis < len(sizes) else None
    if not isinstance(size, int):
        return True
    return _may_hold(node, graph, 1, lambda index: (index < -size) | (index >= size))


def _may_trap(node: Node, graph: Graph) -> bool:
    return _dtype(node, graph).kind != "f" and _may_hold(node, graph, 1, lambda by: by <= 0)


def _unsafe_remainder(node: Node, graph: Graph) -> bool:
    floored = _dtype(node, graph).kind == "f" and not node.attribute("fmod")
    return floored or _may_trap(node, graph)


def _fractional_scales(node: Node, graph: Graph) -> bool:
    position = 1 if node.version < 11 else 2
    return _may_hold(node, graph, position, lambda scale: scale % 1 != 0)


_SOMETIMES: dict[str, tuple[Callable[[Node, Graph], bool], str]] = {
    "AveragePool": (
        lambda node, _: bool(node.attribute("ceil_mode") and node.attribute("count_include_pad")),
        "TVM miscounts the padding of the last window",
    ),
    "Div": (_may_trap, "an integer division by zero would end the process"),
    "Dropout": (
        lambda node, graph: _may_hold(node, graph, 2, lambda training: training),
        "TVM's dropout never drops",
    ),
    "Gather": (_may_index_outside, _UNCHECKED_INDEX),
    "Mod": (_unsafe_remainder, "a divisor of zero or infinity would trap, or go wrong"),
    "Pad": (
        lambda node, graph: _may_hold(node, graph, 1, lambda pad: pad < 0),
        "TVM is wrong for some negative pads",
    ),
    "Resize": (_fractional_scales, "TVM takes the scale from the rounded size"),
}

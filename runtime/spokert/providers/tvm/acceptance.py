"""Whether TVM can run a node. It is asked, by importing and lowering that node alone."""

from collections.abc import Hashable

import numpy as np
import tvm
from tvm import relax

from spokert.compiler.ir.graph import Graph, Node, subgraphs
from spokert.compiler.ir.inference import LARGEST_SHAPE_TENSOR
from spokert.providers.tvm.exclusive import exclusive_compiler
from spokert.providers.tvm.hazards import hazard
from spokert.providers.tvm.importing import to_relax
from spokert.providers.tvm.settings import logger
from spokert.providers.tvm.shapes import with_static_shapes

# Stand-ins for a dynamic dimension: one that holds a window, and one that always broadcasts.
_TRIAL_SIZES = (32, 1)
_TYPE_CODES = "?bBhHiIlLefd"


class Acceptance:
    def __init__(self) -> None:
        self._refusals: dict[Hashable, str | None] = {}

    def accepts(self, node: Node, graph: Graph) -> bool:
        refusal = _unfit(node, graph) or hazard(node, graph) or self._try(_alone(node, graph))
        if refusal:
            logger.debug("%s goes to the next provider: %s", node.label, refusal)
        return not refusal

    def _try(self, alone: Graph) -> str | None:
        """The compiler asks about a node many times, and a network repeats its layers."""
        key = _signature(alone)
        if key not in self._refusals:
            with exclusive_compiler():
                self._refusals[key] = _failure(alone)
        return self._refusals[key]


def _unfit(node: Node, graph: Graph) -> str | None:
    if node.proto.domain or any(subgraphs(node.proto)):
        return "the importer takes only ONNX's own operators, without subgraphs"
    for name in (*node.reads, *node.writes):
        declared = graph.type_of(name)
        if declared.dtype is None or not _is_plain(declared.dtype):
            return f"{name!r} is a {declared.name}"
        if declared.shape is None and name in node.reads:
            return f"the rank of {name!r} is unknown"
    return None


def _is_plain(dtype: np.dtype[np.generic]) -> bool:
    return dtype.isbuiltin == 1 and dtype.char in _TYPE_CODES


def _alone(node: Node, graph: Graph) -> Graph:
    """Weights become inputs, as their values make no difference."""
    small = {
        name: array
        for name in node.reads
        if (array := graph.constant(name)) is not None and array.size <= LARGEST_SHAPE_TENSOR
    }
    inputs = tuple(name for name in node.reads if name not in small)
    types = {name: graph.types[name] for name in node.reads}
    return Graph((node,), inputs, node.writes, small, types, graph.opsets)


def _signature(alone: Graph) -> Hashable:
    [node] = alone.nodes

    def operand(name: str) -> Hashable:
        constant = alone.constant(name)
        declared = alone.type_of(name)
        return declared.name, declared.shape, None if constant is None else constant.tobytes()

    attributes = tuple(attribute.SerializeToString() for attribute in node.proto.attribute)
    outputs = tuple(map(bool, node.proto.output))
    return node.operator, node.version, attributes, tuple(map(operand, node.proto.input)), outputs


def _failure(alone: Graph) -> str | None:
    declared = [alone.type_of(name).shape or () for name in alone.inputs]
    trials = dict.fromkeys(
        tuple(tuple(d if isinstance(d, int) else size for d in shape) for shape in declared)
        for size in _TRIAL_SIZES
    )
    failures = []
    for shapes in trials:
        try:
            return _unlowered(to_relax(with_static_shapes(alone, shapes)))
        except Exception as error:  # The importer raises every kind, and asserts.
            failures.append(f"{type(error).__name__}: {error}")
    return failures[0]


def _unlowered(module: tvm.IRModule) -> str | None:
    """Some of the operators that the importer makes have no kernel."""
    module = relax.transform.LegalizeOps()(relax.transform.DecomposeOpsForInference()(module))
    bindings = (binding for block in module["main"].body.blocks for binding in block.bindings)
    calls = (binding.value for binding in bindings if isinstance(binding.value, relax.Call))
    left = {getattr(call.op, "name", "a function") for call in calls} - {"relax.call_tir"}
    return f"TVM has no kernel for {sorted(left)}" if left else None

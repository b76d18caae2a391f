"""Computes nodes whose inputs are constant, with the kernels that would have run them."""

from collections.abc import Sequence

import numpy as np

from spokert import _native
from spokert.compiler.emit.partition import Partition, stays_as_written
from spokert.compiler.emit.plan import write_plan
from spokert.compiler.emit.program import build_program
from spokert.compiler.ir.graph import Graph, Node, static_size, subgraphs
from spokert.compiler.ir.memory import evict
from spokert.compiler.ir.rearrange import REARRANGEMENTS, rearrange
from spokert.compiler.ir.tensors import read_attribute, read_tensor
from spokert.compiler.ir.traversal import is_pure
from spokert.errors import InvalidModelError, SpokertError
from spokert.providers.native import NativeProvider
from spokert.providers.protocol import Provider
from spokert.values import Array, from_native, tagged

# In elements: how much larger than its inputs a result may be, and a weight.
_GROWTH = 1 << 16
_WEIGHT_GROWTH = 1 << 30
_USES_WEIGHTS = {"Conv", "ConvTranspose", "Gemm", "MatMul", "GRU", "LSTM", "RNN"}
_PREPARES_WEIGHTS = {"Cast", "DequantizeLinear", "Identity", "Mul", *REARRANGEMENTS}


class Folder:
    def __init__(self, graph: Graph, providers: Sequence[Provider]) -> None:
        self._graph = graph
        self._providers = providers
        self._weights = _find_weights(graph)
        self._cpu = NativeProvider(_native.Provider.cpu(), {"intra_op_num_threads": 1})

    def fold(self, node: Node) -> list[Array] | None:
        """The values that the node writes, or None if they are better left to a run."""
        if node.operator == "Constant":
            return [_constant_value(node)]
        graph = self._graph
        if not node.reads or not all(map(graph.is_constant, node.reads)):
            return None
        if not is_pure(node) or node.bodies or any(subgraphs(node.proto)):
            return None
        limit = sum(graph.initializers[name].size for name in node.reads)
        limit += _GROWTH if self._weights.isdisjoint(node.writes) else _WEIGHT_GROWTH
        if sum(static_size(graph.type_of(name).shape) or 0 for name in node.writes) > limit:
            return None
        results = self._compute(node)
        return results if results and sum(array.size for array in results) <= limit else None

    def _compute(self, node: Node) -> list[Array] | None:
        if node.operator in REARRANGEMENTS:
            result = rearrange(node, [self._graph.constant(name) for name in node.proto.input])
        elif node.operator == "ConstantOfShape":
            result = _filled(node, self._graph.initializers[node.reads[0]])
        elif stays_as_written(node, self._graph, self._providers):
            return None
        else:
            return self._run(node)
        return None if result is None else [result]

    def _run(self, node: Node) -> list[Array] | None:
        if not self._cpu.accepts(node, self._graph):
            return None
        inputs = {name: self._graph.initializers[name] for name in node.reads}
        alone = self._graph.alone(node)
        program = build_program(alone, [Partition(self._cpu, alone.nodes)], [self._cpu])
        try:
            plan = write_plan(alone, program.steps, weight_checksums=False)
            session = _native.Session(plan, program.providers)
            results = session.run({name: tagged(x) for name, x in inputs.items()}, node.writes)
        except (SpokertError, MemoryError):
            return None  # It may lie in a branch that is never taken. If not, the run will say.
        for array in inputs.values():
            evict(array)
        return [from_native(result) for result in results]


def _constant_value(node: Node) -> Array:
    values = [read_attribute(attribute) for attribute in node.proto.attribute]
    if len(values) != 1 or (array := values[0]) is None:
        raise InvalidModelError(f"{node.label} must have exactly one value")
    return np.char.decode(array, "utf-8").astype(object) if array.dtype.kind == "S" else array


def _filled(node: Node, shape: Array) -> Array | None:
    """A view of one element, which takes no memory until the plan is written."""
    given = node.attribute("value")
    value = np.zeros((), np.float32) if given is None else read_tensor(given)
    try:
        return np.broadcast_to(value.reshape(()), tuple(shape.tolist()))
    except (TypeError, ValueError):
        return None


def _find_weights(graph: Graph) -> set[str]:
    """The values that a kernel would pack if they were constant, and those that lead to them."""
    weights: set[str] = set()
    for node in reversed(graph.nodes):
        if node.operator in _USES_WEIGHTS:
            weights.update(node.proto.input[1:])
        elif node.operator in _PREPARES_WEIGHTS and not weights.isdisjoint(node.writes):
            weights.update(node.reads)
    return weights

"""Keeps the inner values of a float16 model in float32, as onnxruntime does on the CPU.

Exporters rely on that. A spelled-out normalization squares its input, and the square of anything
beyond 256 is infinite in float16.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from onnx import TensorProto

from spokert.compiler.emit.partition import takes
from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Graph, Node
from spokert.compiler.ir.scopes import copy_of, rename
from spokert.compiler.ir.traversal import needed_nodes
from spokert.compiler.lowering.widen import widen
from spokert.providers.protocol import Provider

# These are about float16's own range or precision.
_ROUNDED = ("DequantizeLinear", "IsInf", "QuantizeLinear", "Random", "Range")
# These never round. They are widened only to pass on a value that is already wide, so that a table
# of embeddings, for example, stays small.
_EXACT_OPERATORS = """
    Abs ArgMax ArgMin Ceil Clip Compress Concat DepthToSpace Equal Expand Flatten Floor Gather
    GatherElements GatherND Greater GreaterOrEqual IsNaN Less LessOrEqual Max Min Neg NonZero Pad
    ReduceMax ReduceMin Relu Reshape ReverseSequence Round Shape Sign Size Slice SpaceToDepth Split
    Squeeze TensorScatter Tile TopK Transpose Trilu Unique Unsqueeze Where
"""
_EXACT = frozenset(_EXACT_OPERATORS.split())
_SUMS = ("ReduceMean", "ReduceSum")
_TOWARDS_A_ROOT = {*_SUMS, "Add", "Clip", "Div", "Max", "Mul", "Pow", "Reshape", "Sub", "Sqrt"}


def widen_between_nodes(graph: Graph, providers: Sequence[Provider]) -> Graph:
    """For the providers whose float16 arithmetic is done in float32 anyway."""
    if not _has_float16(graph):
        return graph
    owners = ((node, _owner(node, graph, providers)) for node in graph.nodes)
    chosen = {node.writes for node, owner in owners if owner and owner.computes_float16_in_float32}
    return _Widener(graph, providers).run(chosen)


def widen_sums_of_squares(graph: Graph, providers: Sequence[Provider]) -> Graph:
    """For the others: only from a square to the root of its sum, where fusion has left those."""
    if not _has_float16(graph):
        return graph
    summed = {node.reads[0] for node in graph.nodes if node.operator in _SUMS}
    chosen: set[tuple[str, ...]] = set()
    squared: set[str] = set()
    for node in graph.nodes:
        starts = node.operator == "ReduceSumSquare" or (
            _is_power(node) and node.writes[0] in summed
        )
        if starts or (node.operator in _TOWARDS_A_ROOT and not squared.isdisjoint(node.reads)):
            chosen.add(node.writes)
            if starts or not _may_be_root(node):
                squared.update(node.writes)
    return _Widener(graph, providers).run(chosen) if chosen else graph


def _has_float16(graph: Graph) -> bool:
    types = (graph.types.get(name) for node in graph.nodes for name in node.writes)
    return any(each and each.tensor_type.elem_type == TensorProto.FLOAT16 for each in types)


def _is_power(node: Node) -> bool:
    return node.operator == "Pow" or (node.operator == "Mul" and len(node.reads) == 1)


def _may_be_root(node: Node) -> bool:
    return node.operator in ("Pow", "Sqrt")


def _owner(node: Node, graph: Graph, providers: Sequence[Provider]) -> Provider | None:
    """The node's provider, unless that must get it as the model has it."""
    owner = next((each for each in providers if takes(each, node, graph)), None)
    return owner if owner and owner.allows_rewrites else None


class _Widener:
    """Each float16 value is still computed by a Cast, which is dropped if nothing reads it."""

    def __init__(self, graph: Graph, providers: Sequence[Provider]) -> None:
        self._builder = Builder(graph)
        self._providers = providers
        self._readers = Counter(name for node in graph.nodes for name in node.reads)
        self._unrounded: dict[str, str] = {}
        """For a float16 value, the float32 one that it is rounded from."""
        self._aliases: dict[str, str] = {}

    def run(self, chosen: Collection[tuple[str, ...]]) -> Graph:
        """`chosen` has the outputs of each node that may be widened."""
        graph = self._builder.graph
        nodes: list[Node] = []
        for given in graph.nodes:
            node = rename(given, self._aliases)
            for each in (node.writes in chosen and self._widened(node)) or [node]:
                nodes += self._without_round_trip(rename(each, self._aliases))
        return self._builder.finish(needed_nodes(nodes, graph.outputs))

    def _widened(self, node: Node) -> list[Node] | None:
        if node.proto.domain not in ("", "spokert") or node.operator.startswith(_ROUNDED):
            return None
        is_read = any(self._readers[name] for name in node.writes if self._is_float16(name))
        rounds = is_read and node.operator not in _EXACT
        if not rounds and self._unrounded.keys().isdisjoint(node.reads):
            return None
        if not any(map(self._is_float16, node.reads)):
            return None
        nodes, graph = widen(node, self._builder), self._builder.graph
        owner = _owner(node, graph, self._providers)
        return nodes if owner and all(owner.accepts(new, graph) for new in nodes or ()) else None

    def _without_round_trip(self, node: Node) -> Iterator[Node]:
        builder = self._builder
        if node.operator != "Cast" or not _owner(node, builder.graph, self._providers):
            yield node
            return
        [source], [target] = node.reads, node.writes
        is_inner_float32 = self._is_float32(target) and target not in builder.graph.outputs
        if node.ends_widening and self._is_float16(target):
            self._unrounded[target] = source
        if source in self._unrounded and is_inner_float32:
            self._aliases[target] = self._unrounded[source]
        elif source in self._unrounded and not self._is_float16(target):
            proto = copy_of(node.proto)
            proto.input[0] = self._unrounded[source]
            yield replace(node, proto=proto)
        elif is_inner_float32 and self._is_float16(source) and builder.graph.is_constant(source):
            self._aliases[target] = builder.derive(source, lambda array: array.astype(np.float32))
        else:
            yield node

    def _is_float16(self, name: str) -> bool:
        return self._builder.element_type(name) == TensorProto.FLOAT16

    def _is_float32(self, name: str) -> bool:
        return self._builder.element_type(name) == TensorProto.FLOAT

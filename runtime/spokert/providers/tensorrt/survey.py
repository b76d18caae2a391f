"""Finds the stretches of a graph that TensorRT's parser accepts."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from spokert.compiler.emit.export import cut_out, to_model
from spokert.compiler.ir.graph import Graph, Node
from spokert.providers.tensorrt.building import EngineBuilder
from spokert.providers.tensorrt.log import logger

# The parser would take float64 too, and compute in float32 without a word.
_DTYPES = set(map(np.dtype, ("float32", "float16", "int64", "int32", "int8", "uint8", "bool")))
_MOST_AXES = 8
# A serialized model holds 2 GiB at most, and the nodes need some of that.
_MOST_WEIGHT_BYTES = 2**31 - 2**26


class Survey:
    def __init__(self, builder: EngineBuilder, graph: Graph) -> None:
        self._builder = builder
        self._graph = graph

    def partitions(self, nodes: Sequence[Node]) -> list[Sequence[Node]]:
        """The parser stops at its first complaint, so what lies around it is asked about again."""
        with self._builder.workbench("list its operators") as bench:
            operators = {node.operator for node in nodes if not node.proto.domain}
            known = set(filter(bench.parser.supports_operator, operators))
        accepted, pending = [], list(self._plausible(nodes, known))
        while pending:
            stretch = pending.pop()
            pieces = self._ask(stretch)
            if pieces is None:
                accepted.append(stretch)
            else:
                pending += (each for piece in pieces for each in self._plausible(piece, known))
        return accepted

    def _plausible(self, nodes: Sequence[Node], operators: set[str]) -> Iterator[Sequence[Node]]:
        """Split at the nodes that need no parsing to be refused."""
        stretch: list[Node] = []
        written: set[str] = set()
        for node in nodes:
            reason = self._obstacle(node, written) if node.operator in operators else "no importer"
            if reason is None:
                stretch.append(node)
                written.update(node.writes)
                continue
            logger.info("TensorRT leaves %s: %s", node.label, reason)
            if stretch:
                yield stretch
            stretch, written = [], set()
        if stretch:
            yield stretch

    def _obstacle(self, node: Node, written: set[str]) -> str | None:
        for name in (*node.reads, *node.writes):
            declared = self._graph.type_of(name)
            if declared.dtype not in _DTYPES:
                return f"{name!r} is of type {declared.name}"
            if len(declared.shape or ()) > _MOST_AXES:
                return f"{name!r} has more than {_MOST_AXES} axes"
            # The parser would take an input of unknown rank for a scalar.
            if declared.shape is None and name in node.reads and name not in written:
                return f"the rank of {name!r} is unknown"
        return None

    def _ask(self, nodes: Sequence[Node]) -> list[Sequence[Node]] | None:
        """None if the parser accepts the nodes as they stand, or else smaller pieces to try."""
        part = cut_out(self._graph, nodes)
        if sum(array.nbytes for array in part.initializers.values()) > _MOST_WEIGHT_BYTES:
            return _halves(nodes)
        with self._builder.workbench("examine the model") as bench:
            parser = bench.parser
            if parser.supports_model_v2(to_model(part).SerializeToString()):
                return None
            listed = [parser.get_subgraph_nodes(index) for index in range(parser.num_subgraphs)]
            logger.info("TensorRT objects, from %s on: %s", nodes[0].label, bench.errors())
        passed = {index for indices in listed for index in indices}
        if passed.issuperset(range(len(nodes))):  # It objects, but to no node in particular.
            return _halves(nodes)
        refused = [-1, *(index for index in range(len(nodes)) if index not in passed), len(nodes)]
        return [nodes[before + 1 : after] for before, after in pairwise(refused)]


def _halves(nodes: Sequence[Node]) -> list[Sequence[Node]]:
    middle = len(nodes) // 2
    return [nodes[:middle], nodes[middle:]] if middle else []

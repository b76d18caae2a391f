"""Lets each provider that judges whole graphs choose its nodes, before any is rewritten."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from spokert.compiler.emit.partition import is_offered, takes
from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Graph, Node
from spokert.compiler.ir.traversal import drop_unused
from spokert.compiler.passes.simplify import Simplifier
from spokert.providers.protocol import ClaimingProvider, Provider


def claim(graph: Graph, providers: Sequence[Provider]) -> Graph:
    for position, provider in enumerate(providers):
        if not isinstance(provider, ClaimingProvider):
            continue
        graph = _simplified(graph, providers)
        chosen = _partitions(graph, providers[:position], provider, providers[position + 1 :])
        claimed = {
            node.writes: replace(node, claim=(provider.name, index))
            for index, nodes in enumerate(chosen)
            for node in nodes
        }
        graph = replace(graph, nodes=tuple(claimed.get(node.writes, node) for node in graph.nodes))
    return graph


def _simplified(graph: Graph, providers: Sequence[Provider]) -> Graph:
    """The provider must see the constants that it will be given: its answer depends on them."""
    builder = Builder(drop_unused(graph))
    nodes = tuple(Simplifier(builder, providers).run(builder.graph.nodes))
    return drop_unused(builder.finish(nodes))


def _partitions(
    graph: Graph, before: Sequence[Provider], provider: ClaimingProvider, after: Sequence[Provider]
) -> Iterator[Sequence[Node]]:
    def any_takes(providers: Sequence[Provider], node: Node) -> bool:
        return any(takes(each, node, graph) for each in providers)

    def is_free(node: Node) -> bool:
        return is_offered(provider, node) and not any_takes(before, node)

    for free, stretch in groupby(graph.nodes, is_free):
        for nodes in provider.choose(tuple(stretch), graph) if free else ():
            if (
                len(nodes) == len(graph.nodes)
                or provider.is_worthwhile(nodes)
                or not all(any_takes(after, node) for node in nodes)
            ):
                yield nodes

"""Walks a graph and its bodies, and finds the nodes that its outputs need."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from spokert.compiler.ir.graph import Body, Graph, Node

_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "Random")


def is_pure(node: Node) -> bool:
    """Whether the same inputs are known to give the same outputs."""
    return node.proto.domain in {"", "spokert"} and not node.proto.op_type.startswith(_RANDOM)


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes, and those of their bodies."""
    for node in nodes:
        for body in node.bodies.values():
            yield from walk(body.nodes)
        yield node


def needed_nodes(nodes: Sequence[Node], outputs: Iterable[str]) -> list[Node]:
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.isdisjoint(node.writes):
            continue
        bodies = {
            key: replace(body, nodes=tuple(needed_nodes(body.nodes, body.outputs)))
            for key, body in node.bodies.items()
        }
        kept.append(replace(node, bodies=bodies) if bodies else node)
        needed.update(kept[-1].reads)
    return kept[::-1]


def drop_unused(graph: Graph) -> Graph:
    """Remove the nodes and constants on which no output depends."""
    nodes = needed_nodes(graph.nodes, graph.outputs)
    needed = {*graph.inputs, *graph.outputs, *(name for node in nodes for name in node.reads)}
    initializers = {name: array for name, array in graph.initializers.items() if name in needed}
    return replace(graph, nodes=tuple(nodes), initializers=initializers)


def in_every_scope(graph: Graph, rewrite: Callable[[Graph], Graph]) -> Graph:
    """Apply a pass to each body, from the innermost out, and then to the graph."""
    nodes = []
    for node in graph.nodes:
        bodies = {}
        for key, body in node.bodies.items():
            inner = in_every_scope(graph.scope(body), rewrite)
            bodies[key] = Body(inner.nodes, body.inputs, inner.outputs)
            graph = replace(
                graph,
                types={**graph.types, **inner.types},
                initializers={**graph.initializers, **inner.initializers},
            )
        nodes.append(replace(node, bodies=bodies) if bodies else node)
    return rewrite(replace(graph, nodes=tuple(nodes)))

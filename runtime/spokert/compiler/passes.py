"""Rewrites of the whole graph that leave its results unchanged."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from spokert.compiler.graph import Body, Graph, Node, subgraphs
from spokert.compiler.inference import LARGEST_SHAPE_TENSOR
from spokert.compiler.scopes import copy_of, rename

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


def drop_unread_masks(graph: Graph) -> Graph:
    """Old exporters name each Dropout's mask, which a provider would else have to compute."""
    read = {*graph.outputs, *(name for node in graph.nodes for name in node.reads)}
    nodes = list(graph.nodes)
    for index, node in enumerate(nodes):
        if node.operator == "Dropout" and len(node.writes) == 2 and node.writes[1] not in read:
            proto = copy_of(node.proto)
            del proto.output[1:]
            nodes[index] = replace(node, proto=proto)
    return replace(graph, nodes=tuple(nodes))


def drop_final_copies(graph: Graph) -> Graph:
    """Where an output is a copy of a node's result, let that node write the output itself."""
    inner = {name for node in graph.nodes for name in node.writes} - set(graph.outputs)
    names: dict[str, str] = {}
    nodes = []
    for node in graph.nodes:
        if node.operator == "Identity" and node.reads[0] in inner:
            inner.remove(node.reads[0])
            names[node.reads[0]] = node.writes[0]
        else:
            nodes.append(node)
    return replace(graph, nodes=tuple(rename(node, names) for node in nodes))


def merge_duplicates(graph: Graph) -> Graph:
    """Compute each common subexpression once."""
    first: dict[Hashable, Node] = {}
    aliases: dict[str, str] = {}
    outputs, nodes = set(graph.outputs), []
    for given in graph.nodes:
        node = rename(given, aliases)
        mergeable = is_pure(node) and not node.bodies and not any(subgraphs(node.proto))
        twin = first.setdefault(_expression(node, graph), node) if mergeable else node
        if twin is node or not outputs.isdisjoint(node.writes):
            nodes.append(node)
        else:
            aliases.update(zip(node.writes, twin.writes, strict=True))
    return replace(graph, nodes=tuple(nodes))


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


def _expression(node: Node, graph: Graph) -> Hashable:
    def operand(name: str) -> Hashable:
        array = graph.constant(name)
        if array is None or array.size > LARGEST_SHAPE_TENSOR or array.dtype.hasobject:
            return name
        return array.dtype, array.shape, array.tobytes()

    return (
        node.operator,
        node.version,
        node.opsets is None,  # A node that the compiler made may go to another provider.
        tuple(map(operand, node.proto.input)),
        tuple(map(bool, node.proto.output)),
        frozenset(attribute.SerializeToString() for attribute in node.proto.attribute),
    )

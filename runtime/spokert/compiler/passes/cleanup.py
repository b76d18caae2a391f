"""Drops copies, unread masks and common subexpressions. No result changes."""

from collections.abc import Hashable
from dataclasses import replace

from spokert.compiler.ir.graph import Graph, Node, subgraphs
from spokert.compiler.ir.inference import LARGEST_SHAPE_TENSOR
from spokert.compiler.ir.scopes import copy_of, rename
from spokert.compiler.ir.traversal import is_pure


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

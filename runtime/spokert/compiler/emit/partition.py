"""Gives each node to the first provider that accepts it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from spokert.compiler.ir.graph import Graph, Node
from spokert.errors import UnsupportedOperatorError
from spokert.plugins import advice_for, is_custom_domain
from spokert.providers.protocol import Provider


@dataclass(frozen=True)
class Partition:
    """Consecutive nodes that went to one provider."""

    provider: Provider
    nodes: tuple[Node, ...]


@dataclass(frozen=True)
class ControlFlow:
    """An If or a Loop, which the executor runs itself, and the parts of each of its bodies."""

    node: Node
    bodies: Mapping[str, Sequence["Partition | ControlFlow"]]

    @property
    def nodes(self) -> tuple[Node, ...]:
        return (self.node,)


def is_offered(provider: Provider, node: Node) -> bool:
    return not node.bodies and (node.opsets is None or not provider.reads_onnx)


def takes(provider: Provider, node: Node, graph: Graph) -> bool:
    return is_offered(provider, node) and provider.accepts(node, graph)


def stays_as_written(node: Node, graph: Graph, providers: Sequence[Provider]) -> bool:
    """Whether the node goes to a provider that is bit-exact."""
    if not any(provider.is_bit_exact for provider in providers):
        return False
    return next((each.is_bit_exact for each in providers if takes(each, node, graph)), False)


def partition(graph: Graph, providers: Sequence[Provider]) -> list[Partition | ControlFlow]:
    def provider_for(node: Node) -> Provider | None:
        provider = next((each for each in providers if takes(each, node, graph)), None)
        if provider is None and not node.bodies:
            raise unsupported(node, graph, providers)
        return provider

    def control_flow(node: Node) -> ControlFlow:
        bodies = {key: partition(graph.scope(b), providers) for key, b in node.bodies.items()}
        return ControlFlow(node, bodies)

    parts: list[Partition | ControlFlow] = []
    for (owner, _), group in groupby(graph.nodes, lambda node: (provider_for(node), node.claim)):
        nodes = tuple(group)
        parts += [Partition(owner, nodes)] if owner else map(control_flow, nodes)
    return parts


def flatten(parts: Sequence[Partition | ControlFlow]) -> list[Partition]:
    """The partitions of every scope."""
    partitions = []
    for part in parts:
        if isinstance(part, Partition):
            partitions.append(part)
        else:
            partitions += flatten([inner for body in part.bodies.values() for inner in body])
    return partitions


def unsupported(
    node: Node,
    graph: Graph,
    providers: Sequence[Provider],
    cause: Node | None = None,
    reason: str | None = None,
) -> UnsupportedOperatorError:
    """`cause` is the inner node that stood in the way of a rewrite, and `reason` a rule's own."""

    def signature(of: Node) -> str:
        inputs, outputs = (
            ", ".join(graph.type_of(name).name for name in side) for side in (of.reads, of.writes)
        )
        return f"(version {of.version}, inputs [{inputs}], outputs [{outputs}])"

    names = " or ".join(provider.name for provider in providers if not provider.is_internal)
    message = f"{node.label} {signature(node)} is not supported by {names}"
    if reason:
        return UnsupportedOperatorError(f"{message}: {reason}")
    if cause:
        message += f"; it needs {cause.operator if cause.name == node.name else cause.label}"
        message += f" {signature(cause)}"
    proto = (cause or node).proto
    if is_custom_domain(proto.domain) and not graph.definition_of(proto):
        message += f"; {advice_for(proto.domain)}"
    return UnsupportedOperatorError(message)

"""Applies rules to the nodes of a graph, in one pass from its inputs to its outputs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Node, subgraphs
from spokert.compiler.optimize.nodes import remake
from spokert.providers.protocol import Provider
from spokert.values import Array, Shape

Rewrite: TypeAlias = Callable[["Editor", Node], Sequence[Node] | None]


@dataclass(frozen=True)
class Rule:
    """Looks back from a node of one of these operators, and may give nodes that set its outputs.

    Those take its place and meet the rules in turn. What nothing reads any longer is dropped.
    """

    operators: frozenset[str]
    rewrite: Rewrite


def rule(operators: str) -> Callable[[Rewrite], Rule]:
    return lambda rewrite: Rule(frozenset(operators.split()), rewrite)


class Editor:
    """One sweep over one scope. A rule sees only nodes of the provider of the node at hand."""

    def __init__(
        self, builder: Builder, providers: Sequence[Provider], rules: Sequence[Rule]
    ) -> None:
        self.builder = builder
        self._providers = providers
        self._rules: dict[str, list[Rule]] = {}
        for each in rules:
            for operator in each.operators:
                self._rules.setdefault(operator, []).append(each)
        self._kept: dict[int, Node] = {}
        self._producers: dict[str, tuple[Node, Provider | None]] = {}
        self._uses: Counter[str] = Counter()
        self._aliases: dict[str, str] = {}
        self._pinned: set[str] = set()
        self._provider: Provider | None = None

    def sweep(self, nodes: Sequence[Node], outputs: Sequence[str]) -> tuple[Node, ...]:
        self._uses.update(name for node in nodes for name in _uses(node))
        self._uses.update(outputs)
        self._pinned.update(outputs, (name for node in nodes for name in _captures(node)))
        pending = list(reversed(nodes))
        while pending:
            pending += reversed(self._visit(self._resolve(pending.pop())))
        return tuple(self._kept.values())

    def producer(self, name: str, operators: str) -> Node | None:
        """The node that computes a value, if it is of one of these operators."""
        node, provider = self._producers.get(name, (None, None))
        return (
            node
            if node and provider is self._provider and node.operator in operators.split()
            else None
        )

    def feeder(self, name: str, operators: str) -> Node | None:
        """The same, if the value is read just once and is no output: only then may it vanish."""
        return self.producer(name, operators) if self._uses[name] == 1 else None

    def encloses(self, last: Node, inner: Iterable[Node]) -> bool:
        """Whether only these nodes and `last` read what the inner ones compute."""
        distinct = {id(node): node for node in inner}.values()
        within = Counter(name for node in (last, *distinct) for name in _uses(node))
        return all(self._uses[name] == within[name] for node in distinct for name in node.writes)

    def constant(self, name: str) -> Array | None:
        return self.builder.graph.constant(name)

    def shape(self, name: str) -> Shape | None:
        return self.builder.graph.type_of(name).shape

    def rank(self, name: str) -> int | None:
        shape = self.shape(name)
        return None if shape is None else len(shape)

    def substitute(
        self, node: Node, op_type: str, inputs: Sequence[str], domain: str = "", **values: object
    ) -> Node:
        """Another operator with the name and the outputs of `node`."""
        return self.builder.node(
            op_type, inputs, node.writes, name=node.name, domain=domain, attributes=(), **values
        )

    def _visit(self, node: Node) -> Sequence[Node]:
        """Keep the node, or return what takes its place."""
        if node.operator == "Identity" and node.writes[0] not in self._pinned:
            [source], [alias] = node.reads, node.writes
            self._aliases[alias] = source
            self._uses[source] += self._uses.pop(alias, 0) - 1
            return ()
        self._provider = self._provider_of(node)
        if replacement := self._rewrite(node):
            self._uses.update(name for new in replacement for name in _uses(new))
            self._release(node)
            return replacement
        self._kept[id(node)] = node
        self._producers |= dict.fromkeys(node.writes, (node, self._provider))
        return ()

    def _rewrite(self, node: Node) -> Sequence[Node] | None:
        provider, operator = self._provider, node.operator
        if provider is None or not provider.allows_rewrites:
            return None
        for each in self._rules.get(operator, ()):
            nodes = each.rewrite(self, node)
            if nodes and all(provider.accepts(new, self.builder.graph) for new in nodes):
                return nodes
        return None

    def _provider_of(self, node: Node) -> Provider | None:
        if node.bodies:
            return None
        return next((p for p in self._providers if p.accepts(node, self.builder.graph)), None)

    def _resolve(self, node: Node) -> Node:
        """The node, reading past the Identity nodes that are gone."""
        if any(name in self._aliases for name in node.reads):
            node = remake(node, [self._aliases.get(name, name) for name in node.proto.input])
        return node

    def _release(self, node: Node) -> None:
        dropped = [node]
        while dropped:
            for name in _uses(dropped.pop()):
                self._uses[name] -= 1
                source, _ = self._producers.get(name, (None, None))
                if source and not any(self._uses[output] for output in source.writes):
                    del self._kept[id(source)]
                    for output in source.writes:
                        del self._producers[output]
                    dropped.append(source)


def _captures(node: Node) -> Iterator[str]:
    """What the node's subgraphs may read by name, which therefore cannot be renamed."""
    if node.bodies or any(subgraphs(node.proto)):
        yield from node.reads


def _uses(node: Node) -> Iterator[str]:
    """Unlike `reads`, it gives a value once for each input that names it."""
    yield from filter(None, node.proto.input[:])
    yield from _captures(node)

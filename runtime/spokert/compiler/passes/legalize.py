"""Simplifies each node, and rewrites it until a provider accepts it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from onnx import TensorProto

from spokert.compiler.emit.partition import takes, unsupported
from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Body, Graph, Node
from spokert.compiler.ir.traversal import drop_unused, needed_nodes, walk
from spokert.compiler.lowering import Target, apply_rule
from spokert.compiler.lowering.control_flow import CONTROL_FLOW, infer_from_bodies, open_bodies
from spokert.compiler.lowering.functions import inline_function
from spokert.compiler.lowering.widen import widen
from spokert.compiler.passes.simplify import Simplifier
from spokert.providers.protocol import Provider
from spokert.values import OPAQUE

# Operators may be defined in terms of one another, so rewriting needs a bound.
_DEEPEST_REWRITE = 8
# Their rules round no more often than they do themselves.
_ROUNDED_ONCE = {"AveragePool", "Conv", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"}


def legalize(graph: Graph, providers: Sequence[Provider]) -> Graph:
    legalizer = _Legalizer(drop_unused(graph), providers)
    builder = legalizer.builder
    legal = drop_unused(builder.finish(legalizer.sequence(builder.graph.nodes, providers, 0)))
    if refused := legalizer.first_refused(legal.nodes):
        cause, reason = legalizer.causes.get(refused.writes), builder.refusals.get(refused.writes)
        raise unsupported(refused, builder.graph, providers, cause, reason)
    return legal


class _Legalizer:
    """A refused node stays in the graph, and is an error only if an output turns out to need it."""

    def __init__(self, graph: Graph, providers: Sequence[Provider]) -> None:
        self.builder = Builder(graph)
        self.causes: dict[tuple[str, ...], Node] = {}
        """For a node, by its outputs: the inner node at which its rewriting failed."""
        self._providers = providers
        self._simplifier = Simplifier(self.builder, providers)
        self._producers: dict[str, Node] = {}
        self._refused: set[tuple[str, ...]] = set()

    def sequence(
        self, nodes: Iterable[Node], providers: Sequence[Provider], depth: int
    ) -> Iterator[Node]:
        for node in self._simplifier.run(nodes):
            self._producers |= dict.fromkeys(node.writes, node)
            legal = self._node(node, providers, depth)
            if legal is None:
                self._refused.add(node.writes)
            else:
                self._refused.discard(node.writes)
            yield from [node] if legal is None else legal

    def first_refused(self, nodes: Iterable[Node]) -> Node | None:
        return next((node for node in walk(nodes) if node.writes in self._refused), None)

    def _node(self, node: Node, providers: Sequence[Provider], depth: int) -> list[Node] | None:
        for position, provider in enumerate(providers):
            if takes(provider, node, self.builder.graph):
                return [node]
            if provider.runs_in_python or depth > _DEEPEST_REWRITE:
                continue
            if not provider.allows_rewrites and node.operator not in CONTROL_FLOW:
                continue
            for rewritten in self._rewrites(node, providers[: position + 1], depth):
                needed = needed_nodes(rewritten, map(self._simplifier.resolve, node.writes))
                refused = self.first_refused(needed)
                self._refused.difference_update(inner.writes for inner in walk(rewritten))
                if refused is None:
                    return needed
                self._simplifier.forget(node.writes)
                self._blame(node, refused)
        return None

    def _rewrites(
        self, node: Node, providers: Sequence[Provider], depth: int
    ) -> Iterator[list[Node]]:
        """Each other way to compute the node, the best first."""
        builder = self.builder
        if node.operator in CONTROL_FLOW:
            if opened := self._control_flow(node, depth):
                yield [opened]
            return
        target = Target(self._producers, lambda made: takes(providers[-1], made, builder.graph))
        lower = partial(apply_rule, target=target)
        if self._may_stay_in_float16(node) and (nodes := lower(node, builder)):
            # For a provider that has them in float16 itself, so with no further rewriting.
            yield list(self.sequence(nodes, providers, _DEEPEST_REWRITE + 1))
        for rewrite in (widen, lower, inline_function):
            if nodes := rewrite(node, builder):
                yield list(self.sequence(nodes, providers, depth + 1))

    def _may_stay_in_float16(self, node: Node) -> bool:
        if not node.reads or self.builder.element_type(node.reads[0]) != TensorProto.FLOAT16:
            return False
        if node.operator != "BatchNormalization":
            return node.operator in _ROUNDED_ONCE
        # After a convolution that has stayed in float16, it will be folded into the weights.
        transpose = self._producers.get(node.reads[0])
        if transpose is None or transpose.operator != "Transpose":
            return False
        layer = self._producers.get(transpose.reads[0])
        return layer is not None and layer.operator == "spokert.Conv"

    def _control_flow(self, node: Node, depth: int) -> Node | None:
        """The executor runs it, so its bodies may use any provider, but only carry tensors."""
        if self._any_opaque(node.reads):
            return None
        opened, bodies = open_bodies(node, self.builder), {}
        for key, body in opened.bodies.items():
            needed = needed_nodes(body.nodes, body.outputs)
            nodes = tuple(self.sequence(needed, self._providers, depth))
            outputs = tuple(map(self._simplifier.resolve, body.outputs))
            bodies[key] = Body(nodes, body.inputs, outputs)
        opened = replace(opened, bodies=bodies)
        self._refused.discard(node.writes)
        if self.first_refused(needed_nodes([opened], node.writes)):
            return opened
        if self._any_opaque(name for body in bodies.values() for name in body.outputs):
            return None
        infer_from_bodies(opened, self.builder)
        return opened

    def _any_opaque(self, names: Iterable[str]) -> bool:
        return any(self.builder.graph.type_of(name).code == OPAQUE for name in names)

    def _blame(self, node: Node, refused: Node) -> None:
        cause = self.causes.get(refused.writes, refused)
        # That the same operator is missing in a wider type as well says nothing new.
        if cause.operator != node.operator:
            self.causes[node.writes] = cause

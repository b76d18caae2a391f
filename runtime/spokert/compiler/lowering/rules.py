"""The registry of lowering rules, and what a rule builds its nodes with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx
from onnx import numpy_helper

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Body, Node
from spokert.compiler.ir.scopes import rename
from spokert.compiler.ir.traversal import needed_nodes

_T = TypeVar("_T")
Operand: TypeAlias = str | int | Sequence[int]
"""A value's name, which is empty for an input that is left out, or an int64 constant."""


class InapplicableError(Exception):
    """The rule cannot express this node. A message says why, in the error that the user sees."""


@dataclass(frozen=True)
class Target:
    """Where a node is being lowered."""

    producers: Mapping[str, Node]
    """The node that wrote each earlier value, before any rewriting."""
    accepts: Callable[[Node], bool]
    """Whether the provider for which it is lowered has a kernel for a node."""


class Emitter:
    """Collects the nodes that stand for one node."""

    def __init__(self, node: Node, builder: Builder, target: Target) -> None:
        self.node = node
        self.builder = builder
        self.graph = builder.graph
        self.target = target
        self.nodes: list[Node] = []

    def inputs(self, count: int) -> list[str]:
        """The node's inputs, with empty names for those that it leaves out."""
        return [*self.node.proto.input, *[""] * count][:count]

    def wants(self, output: int) -> bool:
        return any(self.node.proto.output[output : output + 1])

    def __call__(self, op_type: str, *inputs: Operand, **attributes: Any) -> str:
        """Add a node of ONNX's with one output, and return that."""
        return self.several(op_type, inputs, 1, **attributes)[0]

    def several(
        self, op_type: str, inputs: Iterable[Operand], count: int, **attributes: Any
    ) -> list[str]:
        outputs = [self.builder.fresh(op_type) for _ in range(count)]
        names = [self._name(operand) for operand in inputs]
        node = self.builder.node(op_type, names, outputs, name=self.node.name, **attributes)
        self.nodes.append(node)
        return outputs

    def loop(self, trips: str, initial: Sequence[str], body: Body) -> list[str]:
        """Add a Loop with no condition, and return its final and then its stacked values."""
        outputs = [self.builder.value("Loop", result) for result in body.outputs[1:]]
        proto = onnx.NodeProto(
            op_type="Loop", input=[trips, "", *initial], output=outputs, name=self.node.name
        )
        self.nodes.append(replace(self.builder.adopt(proto), bodies={"body": body}))
        return outputs

    def has_kernel(self, operator: str) -> bool:
        """Whether the provider accepts the latest node of this operator.

        If not, the rule may go on with simpler ones. Nodes that nothing reads are dropped.
        """
        return self.target.accepts(next(n for n in reversed(self.nodes) if n.operator == operator))

    def nested(self) -> "Emitter":
        """An emitter for the nodes of a body."""
        return Emitter(self.node, self.builder, self.target)

    def dtype(self, name: str) -> np.dtype[Any]:
        return require(self.graph.type_of(name).dtype)

    def rank(self, name: str) -> int | None:
        shape = self.graph.type_of(name).shape
        return None if shape is None else len(shape)

    def known_rank(self, name: str) -> int:
        if (rank := self.rank(name)) is None:
            raise InapplicableError(f"the rank of {name!r} must be known before a run")
        return rank

    def plus(self, x: str, optional: str) -> str:
        return self("Add", x, optional) if optional else x

    def times(self, x: str, factor: float) -> str:
        return x if factor == 1 else self("Mul", x, self.scalar(factor, x))

    def scalar(self, value: float, like: str) -> str:
        return self.builder.constant(np.array(value).astype(self.dtype(like)))

    def cast(self, name: str, to: int) -> str:
        return name if self.builder.element_type(name) == to else self("Cast", name, to=to)

    def cast_like(self, name: str, like: str) -> str:
        return self.cast(name, require(self.builder.element_type(like) or None))

    def filled(self, shape: str, value: float, dtype: np.dtype[Any]) -> str:
        fill = numpy_helper.from_array(np.array([value], dtype))
        return self("ConstantOfShape", shape, value=fill)

    def extent(self, name: str, axis: int) -> str:
        """As a scalar."""
        return self("Gather", self("Shape", name), axis)

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        return self.builder.constant(np.array(operand, np.int64))


_Rule: TypeAlias = Callable[[Emitter], str | Sequence[str]]
_RULES: dict[str, dict[int, _Rule]] = {}
"""By operator, and then by the first version that the rule is for."""


def rule(*operators: str, since: int = 1) -> Callable[[_Rule], _Rule]:
    """Register a function that returns the values of a node's outputs."""

    def register(function: _Rule) -> _Rule:
        for operator in operators:
            _RULES.setdefault(operator, {})[since] = function
        return function

    return register


def require(value: _T | None) -> _T:
    """Give up on the node unless this is known."""
    if value is None:
        raise InapplicableError
    return value


def apply_rule(node: Node, builder: Builder, target: Target) -> list[Node] | None:
    rules = _RULES.get(node.operator, {})
    function = rules.get(max((since for since in rules if since <= node.version), default=0))
    if function is None:
        return None
    emit = Emitter(node, builder, target)
    try:
        results = function(emit)
    except InapplicableError as error:
        builder.refusals[node.writes] = str(error)
        return None
    results = [results] if isinstance(results, str) else results
    if any(node.proto.output[len(results) :]):
        return None
    return needed_nodes(_bind(emit, results), node.writes)


def _bind(emit: Emitter, results: Sequence[str]) -> list[Node]:
    """The emitted nodes, with the results under the names of the node's outputs."""
    written = {name for node in emit.nodes for name in node.writes}
    names: dict[str, str] = {}
    for result, output in zip(results, emit.node.proto.output, strict=False):
        if output:
            is_free = result in written and result not in names
            source = result if is_free else emit("Identity", result)
            names[source] = output
            emit.builder.refine(output, emit.graph.types.get(source, onnx.TypeProto()))
    return [rename(node, names) for node in emit.nodes]

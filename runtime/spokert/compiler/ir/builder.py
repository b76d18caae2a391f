"""The one way in which a pass makes new nodes, values and constants."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import onnx
from onnx import helper

from spokert.compiler.ir.graph import Graph, Node, type_of_array
from spokert.compiler.ir.inference import infer_node, merge_types, version_of
from spokert.compiler.ir.memory import detach, evict
from spokert.values import Array

# New nodes mean what they mean in these opsets, whichever the model imports.
OPSETS = {"": 21, "spokert": 1}


class Builder:
    """Adds values to a copy of a graph. The pass keeps its own list of nodes, for `finish`."""

    def __init__(self, graph: Graph) -> None:
        self._types = dict(graph.types)
        self._initializers = dict(graph.initializers)
        self._taken = {*graph.types, *(name for node in graph.nodes for name in node.writes)}
        self._numbers = count(len(self._taken))
        self.graph = replace(graph, types=self._types, initializers=self._initializers)
        """The old nodes, with every type and constant so far: what `Provider.accepts` needs."""
        self.refusals: dict[tuple[str, ...], str] = {}
        """For a node, by its outputs: why its lowering rule declined it, if the rule said."""

    def fresh(self, hint: str) -> str:
        """A name that no value has, in any scope."""
        while (name := f"{hint}#{next(self._numbers)}") in self._taken:
            pass
        return name

    def declare(self, name: str, declared: onnx.TypeProto) -> None:
        self._types[name] = declared

    def refine(self, name: str, found: onnx.TypeProto) -> None:
        """Add to what is known of a value's type."""
        self._types[name] = merge_types(self._types.get(name), found)

    def element_type(self, name: str) -> int:
        """As ONNX numbers them; 0 if it is unknown, or the value is no tensor."""
        return int(self._types.get(name, onnx.TypeProto()).tensor_type.elem_type)

    def value(self, hint: str, like: str, shape: Sequence[int | str | None] | None = None) -> str:
        """A fresh name for a tensor that has the element type of `like`, and this shape."""
        name = self.fresh(hint)
        self.declare(name, helper.make_tensor_type_proto(self.element_type(like), shape))
        return name

    def define(self, name: str, array: Array) -> None:
        """Make a value a constant. The pass drops the node that computed it."""
        self._initializers[name] = array
        self.declare(name, type_of_array(array))

    def undefine(self, name: str) -> None:
        self._initializers.pop(name, None)

    def constant(self, array: Array, hint: str = "constant") -> str:
        name = self.fresh(hint)
        self.define(name, array)
        return name

    def derive(self, weight: str, compute: Callable[[Array], Array]) -> str:
        """A new constant made from a large one, which then leaves memory if it lies in a file."""
        source = self._initializers[weight]
        derived = detach(np.asarray(compute(source)))
        evict(source)
        return self.constant(derived, weight)

    def node(
        self,
        op_type: str,
        inputs: Sequence[str],
        outputs: Sequence[str] | None = None,
        *,
        name: str,
        domain: str = "",
        attributes: Iterable[onnx.AttributeProto] = (),
        **values: object,
    ) -> Node:
        """A node, by default with one fresh output. ONNX's rules give the outputs their types.

        `name` is what errors and profiles call it: the name of the model's node that it stands for.
        The outputs of a `spokert` operator take their types from `value` or `declare`.
        """
        outputs = [self.fresh(op_type)] if outputs is None else outputs
        proto = onnx.NodeProto(
            op_type=op_type, input=inputs, output=outputs, name=name, domain=domain
        )
        proto.attribute.extend(attributes)
        proto.attribute.extend(
            helper.make_attribute(key, value) for key, value in values.items() if value is not None
        )
        node = self.adopt(proto)
        self.infer(node)
        return node

    @staticmethod
    def adopt(proto: onnx.NodeProto) -> Node:
        """A new node, whose outputs already have their types."""
        return Node(proto, version_of(proto, OPSETS), opsets=OPSETS)

    def infer(self, node: Node) -> None:
        """Add to the types of the node's outputs what follows from those of its inputs."""
        for name, found in infer_node(node, self.graph).items():
            self.refine(name, found)

    def finish(self, nodes: Iterable[Node]) -> Graph:
        return replace(self.graph, nodes=tuple(nodes))

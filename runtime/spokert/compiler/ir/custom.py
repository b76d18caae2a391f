"""Holds a model's nodes to the schemas of the plugins' operators."""

from collections.abc import Mapping, Sequence

import onnx
from onnx import helper

from spokert import _native
from spokert.compiler.ir.graph import Graph, Node
from spokert.errors import InvalidModelError, SpokertError
from spokert.plugins import OperatorName, Plugin
from spokert.values import DYNAMIC, Array, tagged


def definitions(
    plugins: Sequence[Plugin], opsets: Mapping[str, int]
) -> dict[OperatorName, _native.Operator]:
    """Of each operator, the latest version that the model's opset has."""
    operators = (each for plugin in plugins for each in plugin.table.operators)
    return {
        (each.domain, each.name): each
        for each in sorted(operators, key=lambda each: each.version)
        if each.version <= opsets.get(each.domain, 0)
    }


def infer_custom(
    node: Node, operator: _native.Operator, graph: Graph, constants: Mapping[str, Array]
) -> dict[str, onnx.TypeProto]:
    """The types of the outputs. A node of the model's that breaks the schema is an error."""
    inputs = node.proto.input
    try:
        types = operator.infer(
            graph.native_types(inputs),
            graph.native_types(node.proto.output),
            {name: tagged(array) for name, array in _attributes(node).items()},
            {i: tagged(constants[name]) for i, name in enumerate(inputs) if name in constants},
        )
    except SpokertError as error:
        if node.opsets:
            return {}  # A rewrite that was tried, and that no provider will accept.
        raise InvalidModelError(f"{node.label}: {error}") from None
    return {
        name: helper.make_tensor_type_proto(
            code, shape and [None if extent == DYNAMIC else extent for extent in shape]
        )
        for name, (code, shape) in zip(node.proto.output, types, strict=True)
        if name
    }


def _attributes(node: Node) -> Mapping[str, Array]:
    if node.native_attributes is not None:
        return node.native_attributes
    alone = ((a.name, Node(onnx.NodeProto(attribute=[a]), 0)) for a in node.proto.attribute)
    name = next(name for name, holder in alone if holder.native_attributes is None)
    raise InvalidModelError(f"attribute {name!r} is of a type that no plugin can take")

"""Replaces a node by the body that ONNX defines for its operator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import onnx

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Graph, Node, all_nodes
from spokert.compiler.ir.inference import schema_of
from spokert.compiler.ir.scopes import instantiate
from spokert.compiler.ir.traversal import needed_nodes


def inline_function(node: Node, builder: Builder) -> list[Node] | None:
    schema = schema_of(node)
    function = schema and _function(schema, node, builder.graph)
    if not schema or not function or not function.node:
        return None
    attributes = {name: a.default_value for name, a in schema.attributes.items()}
    attributes |= {attribute.name: attribute for attribute in node.proto.attribute}
    for proto in function.node:
        proto.name = node.name
    for proto in all_nodes(function.node):
        _resolve_references(proto, attributes)

    names = dict(zip_longest(function.input, node.proto.input, fillvalue=""))
    names |= {
        own: name for own, name in zip(function.output, node.proto.output, strict=False) if name
    }
    names.pop("", None)
    opsets = {**builder.graph.opsets, **(node.opsets or {})}
    opsets |= {entry.domain: entry.version for entry in function.opset_import}
    nodes = instantiate(function.node, names, replace(node, opsets=opsets), builder)
    return needed_nodes(nodes, node.writes)


def _function(schema: Any, node: Node, graph: Graph) -> onnx.FunctionProto | None:
    """`schema` is an OpSchema, whose stubs in onnx lack these members."""
    opset = (node.opsets or graph.opsets)[node.proto.domain]
    if versions := schema.context_dependent_function_opset_versions:
        types = [graph.types.get(name, onnx.TypeProto()) for name in node.proto.input]
        try:
            text = schema.get_context_dependent_function_with_opset_version(
                _nearest(versions, opset),
                node.proto.SerializeToString(),
                [declared.SerializeToString() for declared in types],
            )
        except (RuntimeError, ValueError, onnx.shape_inference.InferenceError):
            return None  # The body depends on something that is not known before a run.
    elif versions := schema.function_opset_versions:
        text = schema.get_function_with_opset_version(_nearest(versions, opset))
    else:
        return None
    function: onnx.FunctionProto = onnx.FunctionProto.FromString(text)
    return function


def _nearest(versions: Sequence[int], opset: int) -> int:
    """A body in a later opset serves too, as its nodes keep their own opsets."""
    return max((version for version in versions if version <= opset), default=min(versions))


def _resolve_references(
    proto: onnx.NodeProto, attributes: Mapping[str, onnx.AttributeProto]
) -> None:
    for index, attribute in reversed(list(enumerate(proto.attribute))):
        if not attribute.ref_attr_name:
            continue
        name, given = attribute.name, attributes.get(attribute.ref_attr_name)
        if given is None or not given.type:
            del proto.attribute[index]
        else:
            attribute.CopyFrom(given)
            attribute.name = name

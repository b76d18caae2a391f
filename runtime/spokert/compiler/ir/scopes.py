"""Moves nodes between scopes: renames their values, and copies functions and subgraphs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import onnx

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Body, Node, given_values, subgraphs
from spokert.compiler.ir.inference import version_of
from spokert.compiler.ir.tensors import read_initializers
from spokert.errors import InvalidModelError


def copy_of(proto: onnx.NodeProto) -> onnx.NodeProto:
    copy = onnx.NodeProto()
    copy.CopyFrom(proto)
    return copy


def rename(node: Node, names: Mapping[str, str]) -> Node:
    """The node with other names for the values that it reads and writes."""
    if not any(name in names for name in (*node.reads, *node.writes)):
        return node
    proto = copy_of(node.proto)
    proto.name = node.name
    _rename_in_place(proto, names)
    bodies = {
        key: Body(
            tuple(rename(inner, names) for inner in body.nodes),
            body.inputs,
            tuple(names.get(name, name) for name in body.outputs),
        )
        for key, body in node.bodies.items()
    }
    return replace(node, proto=proto, bodies=bodies)


def instantiate(
    protos: Iterable[onnx.NodeProto], names: dict[str, str], parent: Node, builder: Builder
) -> list[Node]:
    """Copies, in the parent's opsets. Each value that they set gets a fresh name, in `names`."""
    opsets = parent.opsets or builder.graph.opsets
    nodes = []
    for original in protos:
        proto = copy_of(original)
        proto.name = Node(original, 0).name
        # A name from outside must not be captured by a subgraph's own value of that name.
        fresh = (name for name in (*proto.output, *_inner_names(proto)) if name not in names)
        names |= {name: builder.fresh(name) for name in fresh if name}
        _rename_in_place(proto, names)
        custom = builder.graph.definition_of(proto)
        version = custom.version if custom else version_of(proto, opsets)
        nodes.append(Node(proto, version, opsets=parent.opsets))
    return nodes


def open_subgraph(parent: Node, attribute: str, inputs: Sequence[str], builder: Builder) -> Body:
    """A copy of a node's subgraph, which takes these values as its inputs."""
    graph: onnx.GraphProto = parent.attribute(attribute)
    if graph is None or len(graph.input) != len(inputs):
        raise InvalidModelError(f"{parent.label} needs a {attribute} with {len(inputs)} inputs")
    constants = read_initializers(graph)
    names = {name: builder.constant(array, name) for name, array in constants.items()}
    names |= {value.name: name for value, name in zip(graph.input, inputs, strict=True)}
    nodes = instantiate(graph.node, names, parent, builder)
    for value in (*graph.value_info, *graph.output):
        if value.name in names and names[value.name] not in builder.graph.types:
            builder.declare(names[value.name], value.type)
    outputs = tuple(names.get(value.name, value.name) for value in graph.output)
    return Body(tuple(nodes), tuple(inputs), outputs)


def _inner_names(proto: onnx.NodeProto) -> Iterable[str]:
    for graph in subgraphs(proto):
        yield from (value.name for value in given_values(graph))
        for inner in graph.node:
            yield from inner.output
            yield from _inner_names(inner)


def _rename_in_place(proto: onnx.NodeProto, names: Mapping[str, str]) -> None:
    proto.input[:] = [names.get(name, name) for name in proto.input]
    proto.output[:] = [names.get(name, name) for name in proto.output]
    for graph in subgraphs(proto):
        for value in (*given_values(graph), *graph.value_info, *graph.output):
            value.name = names.get(value.name, value.name)
        for inner in graph.node:
            inner.name = Node(inner, 0).name
            _rename_in_place(inner, names)

"""Reads the parts of a node, and copies it with changes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import onnx
from onnx import helper

from spokert.compiler.ir.graph import Node


def operand(node: Node, index: int) -> str:
    """The name of an input, which is empty for one that is left out."""
    inputs = node.proto.input
    return str(inputs[index]) if index < len(inputs) else ""


def with_inputs(node: Node, changes: Mapping[int, str]) -> list[str]:
    """The node's inputs, with some of them set or replaced."""
    count = max(len(node.proto.input), max(changes) + 1)
    return [changes.get(index, operand(node, index)) for index in range(count)]


def either_order(node: Node) -> Iterator[tuple[str, str]]:
    """The two inputs of a node, in each order that gives the same result."""
    if len(node.proto.input) == 2:
        left, right = node.proto.input
        yield left, right
        if node.operator in ("Add", "Mul", "Sum"):
            yield right, left


def remake(
    node: Node,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    **changes: object,
) -> Node:
    """The same version of the same operator. An attribute that is set to None is removed."""
    old = node.proto
    proto = onnx.NodeProto(
        op_type=old.op_type,
        domain=old.domain,
        name=node.name,
        input=old.input if inputs is None else inputs,
        output=old.output if outputs is None else outputs,
        attribute=[given for given in old.attribute if given.name not in changes],
    )
    proto.attribute.extend(
        helper.make_attribute(name, value) for name, value in changes.items() if value is not None
    )
    return replace(node, proto=proto)

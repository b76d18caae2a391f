"""Turns the subgraphs of If and Loop into bodies, which the executor runs."""

from dataclasses import replace

import onnx
from onnx import TensorProto, helper

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Body, Node
from spokert.compiler.ir.scopes import copy_of, open_subgraph
from spokert.errors import InvalidModelError
from spokert.values import Shape

CONTROL_FLOW = ("If", "Loop")
_BRANCHES = ("then_branch", "else_branch")


def open_bodies(node: Node, builder: Builder) -> Node:
    if node.bodies:
        return node
    if node.operator == "If":
        bodies = {key: _open_branch(node, key, builder) for key in _BRANCHES}
    else:
        bodies = {"body": _open_loop(node, builder)}
    proto = copy_of(node.proto)
    proto.ClearField("attribute")
    return replace(node, proto=proto, bodies=bodies)


def taken_branch(node: Node, builder: Builder) -> list[Node] | None:
    """The nodes that stand for an If whose condition is constant."""
    if node.operator != "If" or node.bodies or not node.proto.input:
        return None
    condition = builder.graph.constant(node.proto.input[0])
    if condition is None or condition.size != 1:
        return None
    body = _open_branch(node, _BRANCHES[not condition.item()], builder)
    copies = (
        builder.node("Identity", [result], [output], name=node.name)
        for result, output in zip(body.outputs, node.proto.output, strict=True)
        if output
    )
    # Identity means the same in every opset, so any provider may take these.
    return [*body.nodes, *(replace(copy, opsets=node.opsets) for copy in copies)]


def loop_inputs(builder: Builder) -> tuple[str, str]:
    """The first two inputs of a Loop's body."""
    iteration, condition = builder.fresh("iteration"), builder.fresh("condition")
    builder.declare(iteration, helper.make_tensor_type_proto(TensorProto.INT64, ()))
    builder.declare(condition, helper.make_tensor_type_proto(TensorProto.BOOL, None))
    return iteration, condition


def infer_from_bodies(node: Node, builder: Builder) -> None:
    """Give the outputs the types that every run of the bodies must yield."""
    type_of = builder.graph.type_of
    if node.operator == "If":
        sources = list(zip(*(body.outputs for body in node.bodies.values()), strict=True))
        carried = len(sources)
    else:
        initial, results = node.proto.input[2:], node.bodies["body"].outputs[1:]
        carried = len(initial)
        sources = [(name, *initial[index : index + 1]) for index, name in enumerate(results)]
    for index, (output, names) in enumerate(zip(node.proto.output, sources, strict=True)):
        shape = _common_shape([type_of(name).shape for name in names])
        if shape is not None and index >= carried:
            shape = (None, *shape)
        if output and (element_type := builder.element_type(names[0])):
            builder.refine(output, helper.make_tensor_type_proto(element_type, shape))


def _common_shape(shapes: list[Shape | None]) -> Shape | None:
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len(set(map(len, known))) > 1:
        return None
    return tuple(axis[0] if len(set(axis)) == 1 else None for axis in zip(*known, strict=True))


def _open_branch(node: Node, key: str, builder: Builder) -> Body:
    return _checked(node, open_subgraph(node, key, (), builder), len(node.proto.output))


def _open_loop(node: Node, builder: Builder) -> Body:
    formal = node.attribute("body", onnx.GraphProto()).input[2:]
    inputs = list(loop_inputs(builder))
    for initial, value in zip(node.proto.input[2:], formal, strict=False):
        # A carried value may change its shape, so only a rank that the body declares is kept.
        shape = builder.graph.type_of(initial).shape
        declared = value.type.tensor_type
        keeps_rank = declared.HasField("shape") and len(declared.shape.dim) == len(shape or ())
        rank = [None] * len(shape) if shape is not None and keeps_rank else None
        inputs.append(builder.value(value.name, initial, rank))
    if not len(formal) == len(node.proto.input[2:]) <= len(node.proto.output):
        raise InvalidModelError(f"{node.label} and its body carry different numbers of values")
    # The body reads an invariant from outside, where it may be a constant that a kernel can pack.
    invariant = _invariants(node.attribute("body", onnx.GraphProto()))
    outer = ["", "", *node.proto.input[2:]]
    read = [outer[index] if index in invariant else name for index, name in enumerate(inputs)]
    body = replace(open_subgraph(node, "body", read, builder), inputs=tuple(inputs))
    body = _checked(node, body, 1 + len(node.proto.output))
    outputs = (inputs[i] if i in invariant else name for i, name in enumerate(body.outputs, 1))
    return replace(body, outputs=tuple(outputs))


def _invariants(body: onnx.GraphProto) -> set[int]:
    """The positions among a Loop body's inputs of the values that it hands on unchanged."""
    origins: dict[str, str] = {}
    for node in body.node:
        if (node.domain, node.op_type, len(node.input), len(node.output)) == ("", "Identity", 1, 1):
            origins[node.output[0]] = origins.get(node.input[0], node.input[0])
    pairs = enumerate(zip(body.input[2:], body.output[1:], strict=False), 2)
    return {i for i, (given, kept) in pairs if origins.get(kept.name, kept.name) == given.name}


def _checked(node: Node, body: Body, outputs: int) -> Body:
    if len(body.outputs) != outputs:
        raise InvalidModelError(
            f"a body of {node.label} has {len(body.outputs)} outputs, but needs {outputs}"
        )
    return body

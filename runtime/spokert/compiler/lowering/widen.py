"""Runs a node in a wider type than the model's, between Casts."""

from dataclasses import replace

from onnx import TensorProto, helper

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Node, subgraphs
from spokert.compiler.ir.scopes import copy_of

_HALF: dict[int, int] = dict.fromkeys(
    (TensorProto.FLOAT16, TensorProto.BFLOAT16), TensorProto.FLOAT
)
_SMALL = (TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16)
_INTEGERS: dict[int, int] = {
    **dict.fromkeys(_SMALL, TensorProto.INT32),
    TensorProto.UINT32: TensorProto.INT64,
}

# The type is part of what these mean, or they have no arithmetic to gain from another.
_TYPE_BOUND = {"BitCast", "Cast", "CastLike", "Dropout", "Identity", "Pack", "Unpack"}
# Narrowing wraps around, so these give the same integers in any wider type.
_EXACT_IN_INTEGERS = {
    *("Abs", "Add", "Clip", "CumSum", "Einsum", "MatMul", "Max", "Min", "Mul", "Neg", "Relu"),
    *("ArgMax", "ArgMin", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum", "Sub", "TopK"),
}


def widen(node: Node, builder: Builder) -> list[Node] | None:
    wider = _wider_types(node)
    narrow = {name for name in node.reads if builder.element_type(name) in wider}
    if not narrow or not all(map(builder.element_type, node.writes)):
        return None

    def twin(name: str) -> str:
        if builder.element_type(name) not in wider:
            return name
        wide, shape = builder.fresh(name), builder.graph.type_of(name).shape
        element_type = wider[builder.element_type(name)]
        builder.declare(wide, helper.make_tensor_type_proto(element_type, shape))
        return wide

    def cast(source: str, target: str) -> Node:
        to = builder.element_type(target)
        made = builder.node("Cast", [source], [target], name=node.name, to=to)
        return replace(made, ends_widening=target in node.writes)

    twins = {name: twin(name) for name in (*node.reads, *node.writes)}
    proto = copy_of(node.proto)
    proto.name = node.name
    proto.input[:] = [twins.get(name, "") for name in proto.input]
    proto.output[:] = [twins.get(name, "") for name in proto.output]
    return [
        *(cast(name, twins[name]) for name in node.reads if name in narrow),
        replace(node, proto=proto, opsets=node.opsets or builder.graph.opsets),
        *(cast(twins[name], name) for name in node.writes if twins[name] != name),
    ]


def _wider_types(node: Node) -> dict[int, int]:
    # An attribute that names a type would still name the narrow one.
    names_type = any(a.name in {"dtype", "output_dtype"} for a in node.proto.attribute)
    if node.operator in _TYPE_BOUND or names_type or node.bodies or any(subgraphs(node.proto)):
        return {}
    if node.operator == "MaxPool":
        return {**_HALF, **dict.fromkeys(_SMALL, TensorProto.FLOAT)}
    return {**_HALF, **(_INTEGERS if node.operator in _EXACT_IN_INTEGERS else {})}

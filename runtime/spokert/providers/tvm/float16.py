"""Makes TVM compute a float16 partition in float32. It would otherwise even sum in float16."""

from collections.abc import Iterable

import onnx
from onnx import TensorProto, helper

from spokert.compiler.ir.graph import Graph

# float16 is part of what these mean.
_TYPE_BOUND = (
    "BitCast",
    "Cast",
    "Constant",
    "Dequantize",
    "EyeLike",
    "IsInf",
    "Quantize",
    "Random",
)


def widen_float16(proto: onnx.GraphProto, graph: Graph) -> None:
    """Give each float16 value of `proto` a float32 twin, which its nodes read and write."""
    prefix = "wide:"
    while any(name.startswith(prefix) for name in graph.types):
        prefix += ":"

    def halves(names: Iterable[str]) -> list[str]:
        return [name for name in names if name and graph.type_of(name).name == "tensor(float16)"]

    def widening(names: Iterable[str]) -> list[onnx.NodeProto]:
        return [_cast(name, prefix + name, TensorProto.FLOAT) for name in halves(names)]

    nodes = widening(dict.fromkeys(value.name for value in (*proto.input, *proto.initializer)))
    for node in proto.node:
        nodes.append(node)
        if node.op_type.startswith(_TYPE_BOUND):
            nodes += widening(node.output)
            continue
        nodes += (_cast(prefix + name, name, TensorProto.FLOAT16) for name in halves(node.output))
        for names in (node.input, node.output):
            names[:] = [prefix + name if halves([name]) else name for name in names]
    needed, kept = {value.name for value in proto.output}, []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.output):
            needed.update(filter(None, node.input))
            kept.append(node.SerializeToString())
    del proto.node[:]
    proto.node.extend(map(onnx.NodeProto.FromString, reversed(kept)))


def _cast(source: str, target: str, to: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [target], to=to)

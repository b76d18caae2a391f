"""Convolutions and pools, which native providers run with the channels last."""

from collections.abc import Sequence

import onnx
from onnx import TensorProto, helper

from spokert.compiler.lowering.channels import (
    spatial_axes,
    to_channels_first,
    to_channels_last,
)
from spokert.compiler.lowering.rules import Emitter, InapplicableError, rule


def channels_last(
    emit: Emitter, op_type: str, x: str, weights: Sequence[str], element_type: int = 0, **extra: int
) -> str:
    """Run the `spokert` operator, with the node's attributes, between two transpositions.

    The result has the type of x, unless another is given.
    """
    node, rank = emit.node, _rank(emit, [x, *weights[:1]])
    shape = emit.graph.type_of(node.proto.output[0]).shape
    if shape is None or len(shape) != rank:
        shape = None if rank is None else (None,) * rank
    y, element_type = emit.builder.fresh(op_type), element_type or emit.builder.element_type(x)
    shape = shape and (shape[0], *shape[2:], shape[1])
    emit.builder.declare(y, helper.make_tensor_type_proto(element_type, shape))
    proto = onnx.NodeProto(
        domain="spokert",
        op_type=op_type,
        name=node.name,
        input=[to_channels_last(emit, x, rank), *weights],
        output=[y],
        attribute=[a for a in node.proto.attribute if a.name != "storage_order"],
    )
    proto.attribute.extend(helper.make_attribute(*entry) for entry in extra.items())
    emit.nodes.append(emit.builder.adopt(proto))
    return to_channels_first(emit, y, rank)


def _rank(emit: Emitter, tensors: Sequence[str]) -> int | None:
    ranks = [emit.rank(name) for name in tensors]
    for name in ("kernel_shape", "strides", "dilations"):
        if values := emit.node.attribute(name):
            ranks.append(len(values) + 2)
    rank = next((rank for rank in ranks if rank is not None), None)
    if rank is not None and rank < 3:
        raise InapplicableError
    return rank


@rule("Conv", "ConvTranspose", "AveragePool", "MaxPool")
def window(emit: Emitter) -> str:
    x, *weights = filter(None, emit.node.proto.input)
    if emit.node.operator == "MaxPool" and emit.builder.element_type(x) == TensorProto.DOUBLE:
        # Only the kernel that also finds the indices has this type.
        return emit.several("MaxPool", [x], 2, attributes=emit.node.proto.attribute)[0]
    return channels_last(emit, emit.node.operator, x, weights)


rule("LpPool", since=2)(window)


@rule("GlobalAveragePool", "GlobalMaxPool")
def global_pool(emit: Emitter) -> str:
    [x] = emit.inputs(1)
    reduction = "ReduceMax" if emit.node.operator == "GlobalMaxPool" else "ReduceMean"
    return emit(reduction, x, spatial_axes(emit, x), noop_with_empty_axes=1)


@rule("GlobalLpPool", since=2)
def global_lp_pool(emit: Emitter) -> str:
    [x] = emit.inputs(1)
    p = emit.node.attribute("p", 2)
    if p <= 0:
        raise InapplicableError
    # The powers of ordinary numbers soon pass the range of float32.
    wide = emit.cast(x, TensorProto.DOUBLE)
    powers = emit("Pow", emit("Abs", wide), emit.scalar(p, wide))
    total = emit("ReduceSum", powers, spatial_axes(emit, x), noop_with_empty_axes=1)
    return emit.cast_like(emit("Pow", total, emit.scalar(1 / p, wide)), x)

"""Convolutions and pools, which native providers run with the channels last."""

from collections.abc import Sequence

import onnx
from onnx import TensorProto

from spokert.compiler.lowering.channels import (
    flatten_spatial,
    spatial_axes,
    to_channels_first,
    to_channels_last,
)
from spokert.compiler.lowering.rules import Emitter, InapplicableError, Operand, rule


def channels_last(emit: Emitter, op_type: str, x: str, weights: Sequence[str] = ()) -> str:
    """Run the `spokert` operator, with the node's attributes, between two transpositions."""
    node, rank = emit.node, _rank(emit, [x, *weights[:1]])
    shape = emit.graph.type_of(node.proto.output[0]).shape
    if shape is None or len(shape) != rank:
        shape = None if rank is None else (None,) * rank
    y = emit.builder.value(op_type, x, shape and (shape[0], *shape[2:], shape[1]))
    proto = onnx.NodeProto(
        domain="spokert",
        op_type=op_type,
        name=node.name,
        input=[to_channels_last(emit, x, rank), *weights],
        output=[y],
        attribute=[a for a in node.proto.attribute if a.name != "storage_order"],
    )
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


@rule("Conv", "ConvTranspose", "AveragePool")
def window(emit: Emitter) -> str:
    x, *weights = filter(None, emit.node.proto.input)
    return channels_last(emit, emit.node.operator, x, weights)


rule("LpPool", since=2)(window)


@rule("MaxPool")
def max_pool(emit: Emitter) -> list[str]:
    [x] = emit.inputs(1)
    y = channels_last(emit, "MaxPool", x)
    return [y, _indices_of_maxima(emit, x, y)] if emit.wants(1) else [y]


def _indices_of_maxima(emit: Emitter, x: str, y: str) -> str:
    """Gather each window's elements, and find the first that is its maximum."""
    count = len(emit.node.attribute("kernel_shape"))
    extents = [emit.extent(x, 2 + axis) for axis in range(count)]
    taps = [_taps(emit, x, y, axis, count) for axis in range(count)]
    row_major = _linear(emit, taps, extents)
    stored = row_major
    if emit.node.attribute("storage_order"):
        stored = _linear(emit, taps[::-1], extents[::-1])

    planes = flatten_spatial(emit, x)
    windows = emit("Gather", planes, emit("Flatten", row_major, axis=count), axis=2)
    first = emit("ArgMax", windows, axis=-1)
    candidates = emit("Expand", emit("Flatten", stored, axis=count), emit("Shape", windows))
    within_plane = emit("GatherElements", candidates, first, axis=-1)
    plane_starts = emit("Range", 0, emit("Size", x), emit.extent(planes, 2))
    by_plane = emit("Concat", emit("Shape", x, end=2), [1, 1], axis=0)
    indices = emit("Add", within_plane, emit("Reshape", plane_starts, by_plane, allowzero=1))
    return emit("Reshape", indices, emit("Shape", y), allowzero=1)


def _taps(emit: Emitter, x: str, y: str, axis: int, count: int) -> str:
    """Each window's positions on one axis, shaped to broadcast over [windows..., kernel...]."""
    attribute = emit.node.attribute
    kernel = attribute("kernel_shape")[axis]
    stride, dilation = (attribute(name, [1] * count)[axis] for name in ("strides", "dilations"))
    size, windows = emit.extent(x, 2 + axis), emit.extent(y, 2 + axis)
    before: Operand = attribute("pads", [0] * count)[axis]
    if (auto_pad := attribute("auto_pad", b"")).startswith(b"SAME"):
        span = emit("Add", emit("Mul", windows, stride), (kernel - 1) * dilation + 1 - stride)
        total = emit("Max", emit("Sub", span, size), 0)
        before = emit("Div", emit("Add", total, int(auto_pad == b"SAME_LOWER")), 2)
    starts = emit("Sub", emit("Mul", emit("Range", 0, windows, 1), stride), before)
    offsets = emit("Range", 0, kernel * dilation, dilation)
    taps = emit("Add", emit("Unsqueeze", starts, [1]), offsets)
    # A tap in the padding repeats the window's first tap in the image.
    inside = emit("And", emit("GreaterOrEqual", taps, 0), emit("Less", taps, size))
    first = emit("ReduceMin", emit("Where", inside, taps, emit("Sub", size, 1)), [1])
    shape = [1] * (2 * count)
    shape[axis], shape[count + axis] = -1, kernel
    return emit("Reshape", emit("Where", inside, taps, first), shape)


def _linear(emit: Emitter, positions: Sequence[str], extents: Sequence[str]) -> str:
    index = positions[0]
    for position, extent in zip(positions[1:], extents[1:], strict=True):
        index = emit("Add", emit("Mul", index, extent), position)
    return index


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


@rule("MaxUnpool")
def max_unpool(emit: Emitter) -> str:
    x, indices, shape = emit.inputs(3)
    shape = shape or _unpooled_shape(emit, x)
    zeros = emit.filled(emit("ReduceProd", shape), 0, emit.dtype(x))
    flat = (emit("Reshape", name, [-1]) for name in (indices, x))
    return emit("Reshape", emit("ScatterElements", zeros, *flat), shape, allowzero=1)


def _unpooled_shape(emit: Emitter, x: str) -> str:
    kernel = emit.node.attribute("kernel_shape")
    strides = emit.node.attribute("strides", [1] * len(kernel))
    pads = emit.node.attribute("pads", [0] * 2 * len(kernel))
    if not 2 * len(kernel) == 2 * len(strides) == len(pads):
        raise InapplicableError
    margins = [k - strides[i] - sum(pads[i :: len(kernel)]) for i, k in enumerate(kernel)]
    return emit("Add", emit("Mul", emit("Shape", x), [1, 1, *strides]), [0, 0, *margins])

"""The output shapes of the operators for which onnx's inference contradicts the kernels.

Each rule gives what `csrc/ops` gives at run time, and None for an extent that it cannot know. It
leaves wrong arguments for the kernel to report.
"""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import TypeAlias

import numpy as np
import onnx
from onnx import TensorProto, helper

from spokert.compiler.ir.graph import Graph, Node
from spokert.values import Array, Shape

_Extent: TypeAlias = int | str | None
_Rule: TypeAlias = Callable[[Node, Graph, Shape], Shape | None]


def has_kernel_rule(node: Node, graph: Graph) -> bool:
    if _RULES.get(node.operator) is _sliding_window:
        ignores_pads = _auto_pad(node) != b"NOTSET" and node.attribute("pads")
        return bool(node.attribute("ceil_mode") or ignores_pads)
    if node.operator == "ConvTranspose":
        return bool(_auto_pad(node) != b"NOTSET" or node.attribute("output_shape"))
    if node.operator == "Squeeze":
        axes = _constant(node, graph, 1)
        return node.attribute("axes") == [] or (axes is not None and not axes.size)
    if node.operator == "PRelu":
        x, slope = (graph.type_of(name).shape for name in node.proto.input)
        return x is not None and (slope is None or _slope_may_widen(x, slope))
    if node.operator == "Resize" and node.attribute("keep_aspect_ratio_policy") in _STRETCHING:
        return _constant(node, graph, 3) is None
    return node.operator in _RULES


def kernel_types(node: Node, graph: Graph) -> dict[str, onnx.TypeProto]:
    """The types of the outputs of a node that `has_kernel_rule`."""
    source = graph.types.get(node.proto.input[0], onnx.TypeProto()).tensor_type
    if not source.elem_type:
        return {}
    given = graph.type_of(node.proto.input[0]).shape
    shape = None if given is None else _RULES[node.operator](node, graph, given)
    # Only MaxPool has a second output, for its indices.
    outputs = zip(node.proto.output, (source.elem_type, TensorProto.INT64), strict=False)
    return {name: helper.make_tensor_type_proto(code, shape) for name, code in outputs if name}


def _constant(node: Node, graph: Graph, index: int) -> Array | None:
    return graph.constant(node.proto.input[index]) if index < len(node.proto.input) else None


def _extent(value: float) -> int | None:
    return int(value) if 0 <= value < 2**62 else None


def _auto_pad(node: Node) -> bytes:
    return bytes(node.attribute("auto_pad", b"NOTSET"))


def _weights(node: Node, graph: Graph, rank: int) -> Shape:
    shape = graph.type_of(node.proto.input[1]).shape
    return shape if shape is not None and len(shape) == rank else (None,) * rank


def _window_axes(node: Node, extents: Shape, kernel: Shape) -> list[tuple[int, int, int] | None]:
    """The extent, the span of the window and the stride along each axis, where all are known."""
    rank = len(extents)
    strides, dilations = (node.attribute(name) or [1] * rank for name in ("strides", "dilations"))
    if not len(kernel) == len(strides) == len(dilations) == rank:
        return [None] * rank
    return [
        (extent, (taps - 1) * dilation + 1, stride)
        if isinstance(extent, int) and isinstance(taps, int) and stride > 0
        else None
        for extent, taps, dilation, stride in zip(extents, kernel, dilations, strides, strict=True)
    ]


def _sliding_window(node: Node, graph: Graph, shape: Shape) -> Shape | None:
    """onnx lets `pads` overrule `auto_pad`, and counts a last window that starts in the padding."""
    rank, mode = len(shape) - 2, _auto_pad(node)
    pads = (mode == b"NOTSET" and node.attribute("pads")) or [0, 0] * rank
    if rank < 1 or len(pads) != 2 * rank:
        return None
    channels, kernel = shape[1], node.attribute("kernel_shape", ())
    if node.operator == "Conv":
        channels, _, *kernel = _weights(node, graph, len(shape))

    def windows(before: int, after: int, extent: int, span: int, stride: int) -> int | None:
        if mode == b"VALID":
            return _extent((extent - span) // stride + 1)
        if mode != b"NOTSET":
            return _extent(-(-extent // stride))
        last = -(-(before + extent + after - span) // stride)
        return _extent(last + (last * stride - before < extent))

    axes = zip(pads, pads[rank:], _window_axes(node, shape[2:], kernel), strict=False)
    return (shape[0], channels, *(windows(a, b, *axis) if axis else None for a, b, axis in axes))


def _transposed_convolution(node: Node, graph: Graph, shape: Shape) -> Shape | None:
    """onnx adds `output_padding` to the size that `auto_pad` has already decided."""
    rank = len(shape) - 2
    extra = node.attribute("output_padding") or [0] * rank
    wanted = node.attribute("output_shape", [])[-rank:]
    if rank < 1 or len(extra) != rank or len(wanted) not in (0, rank):
        return None
    _, width, *kernel = _weights(node, graph, len(shape))
    channels = _extent(width * node.attribute("group", 1)) if isinstance(width, int) else None

    def size(added: int, extent: int, span: int, stride: int) -> int | None:
        is_whole = _auto_pad(node) == b"VALID"
        return _extent((extent - 1) * stride + span + added if is_whole else extent * stride)

    axes = zip(extra, _window_axes(node, shape[2:], tuple(kernel)), strict=True)
    found = (size(added, *axis) if axis else None for added, axis in axes)
    return (shape[0], channels, *(map(_extent, wanted) if wanted else found))


def _resize(node: Node, graph: Graph, shape: Shape) -> Shape | None:
    """onnx multiplies by a scale in double, where 10 times the float32 for 0.7 is less than 7."""
    rank = len(shape)
    axes = node.attribute("axes", range(rank))
    if not all(-rank <= axis < rank for axis in axes):
        return None
    old = [shape[axis] for axis in axes]
    scales, sizes = _constant(node, graph, 1 if node.version < 11 else 2), _constant(node, graph, 3)
    new: Sequence[_Extent] = [None] * len(old)
    if scales is not None and scales.shape == (len(old),):
        new = list(map(_scaled, old, scales.tolist()))
    elif sizes is not None and sizes.shape == (len(old),):
        new = _keeping_aspect(node, old, sizes.tolist())
    changed = {axis % rank: extent for axis, extent in zip(axes, new, strict=True)}
    return tuple(changed.get(axis, extent) for axis, extent in enumerate(shape))


def _scaled(extent: _Extent, scale: float) -> _Extent:
    if not isinstance(extent, int):
        return extent if scale == 1 else None
    product = extent * scale
    return _extent(float(np.float32(product)) if 0 < product < 2**24 else product)


def _keeping_aspect(node: Node, extents: Sequence[_Extent], sizes: list[int]) -> Sequence[_Extent]:
    known = [extent for extent in extents if isinstance(extent, int) and extent > 0]
    if len(known) < len(extents) or not known:
        return [None] * len(extents)
    choose = min if node.attribute("keep_aspect_ratio_policy") == b"not_larger" else max
    scale = choose(size / extent for size, extent in zip(sizes, known, strict=True))
    return [_extent(scale * extent + 0.5) for extent in known]


def _squeeze_every_axis(node: Node, graph: Graph, shape: Shape) -> Shape | None:
    """onnx takes an empty list of axes to mean none."""
    is_static = all(isinstance(extent, int) for extent in shape)
    return tuple(extent for extent in shape if extent != 1) if is_static else None


def _stft(node: Node, graph: Graph, shape: Shape) -> Shape | None:
    """onnx refuses a signal of [batch, samples], which is what PyTorch exports."""
    if len(shape) not in (2, 3):
        return None
    window, frame = [*node.proto.input, "", ""][2:4]
    length = shape[1]
    if frame:
        length = _positive(graph.constant(frame))
    elif window:
        length = (graph.type_of(window).shape or (None,))[0]
    if not isinstance(length, int):
        return shape[0], None, None, 2
    samples, step = shape[1], _positive(_constant(node, graph, 1))
    frames = _extent((samples - length) // step + 1) if isinstance(samples, int) and step else None
    return shape[0], frames, length // 2 + 1 if node.attribute("onesided", 1) else length, 2


def _positive(array: Array | None) -> int | None:
    return _extent(array.item()) or None if array is not None and array.size == 1 else None


def _slope_may_widen(x: Shape, slope: Shape) -> bool:
    pairs = zip(reversed(x), reversed(slope), strict=False)
    return len(slope) > len(x) or any(a == 1 and b != 1 for a, b in pairs)


def _prelu(node: Node, graph: Graph, shape: Shape) -> Shape | None:
    """onnx takes the shape of the input, but the kernel broadcasts it too, as onnxruntime does."""
    slope = graph.type_of(node.proto.input[1]).shape
    if slope is None:
        return None
    pairs = zip_longest(reversed(shape), reversed(slope), fillvalue=1)
    return tuple(b if a == 1 else a for a, b in pairs)[::-1]


def _unchanged(node: Node, graph: Graph, shape: Shape) -> Shape:
    """onnx infers it from a function's body, which fails if an attribute has its default."""
    return shape


_STRETCHING = (None, b"stretch")
_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("AveragePool", "Conv", "LpPool", "MaxPool"), _sliding_window),
    "ConvTranspose": _transposed_convolution,
    "MeanVarianceNormalization": _unchanged,
    "PRelu": _prelu,
    "Resize": _resize,
    "STFT": _stft,
    "Squeeze": _squeeze_every_axis,
    "Upsample": _resize,
}

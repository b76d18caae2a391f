"""Products of 8-bit integers. They are exact, on a provider's integer or float32 kernels."""

from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from spokert.compiler.ir.graph import Node, static_size
from spokert.compiler.lowering.channels import along_axis, per_channel
from spokert.compiler.lowering.rules import Emitter, InapplicableError, rule
from spokert.compiler.lowering.special_nodes import native
from spokert.compiler.lowering.windows import channels_last
from spokert.values import Array, Shape

_FLOAT, _INT32 = TensorProto.FLOAT, TensorProto.INT32
_LARGEST_DIFFERENCE = 255
# float32 holds every integer up to this.
_EXACT = 2**24
_FEWEST_OUTPUTS = 8


@rule("MatMulInteger")
def matmul_integer(emit: Emitter) -> str:
    return _matmul(emit, *emit.inputs(4))


@rule("QLinearMatMul")
def qlinear_matmul(emit: Emitter) -> str:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = emit.inputs(8)
    scales = (_per_row(emit, a_scale), b_scale, _per_row(emit, y_scale))
    return _requantize(emit, _matmul(emit, a, b, a_zero, b_zero), scales, _per_row(emit, y_zero))


@rule("ConvInteger")
def conv_integer(emit: Emitter) -> str:
    return _conv(emit, *emit.inputs(4))


@rule("QLinearConv")
def qlinear_conv(emit: Emitter) -> str:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias = emit.inputs(9)
    total = _conv(emit, x, w, x_zero, w_zero)
    if bias:
        total = emit("Add", total, per_channel(emit, bias, total))
    return _requantize(emit, total, (x_scale, per_channel(emit, w_scale, total), y_scale), y_zero)


def fills_vectors(convolution: Node, weights: Shape | None) -> bool:
    """Whether each group has enough outputs for the integer kernels. A depthwise layer has not."""
    groups, outputs = convolution.attribute("group", 1), weights[0] if weights else None
    return bool(groups == 1 or (isinstance(outputs, int) and outputs >= _FEWEST_OUTPUTS * groups))


def _is_single(emit: Emitter, parameter: str) -> bool:
    return not parameter or emit.graph.type_of(parameter).shape in {(), (1,)}


def _is_vector(emit: Emitter, parameter: str) -> bool:
    return not parameter or emit.rank(parameter) in {0, 1}


def _matmul(emit: Emitter, a: str, b: str, a_zero: str, b_zero: str) -> str:
    shape, columns = emit.graph.type_of(a).shape, emit.graph.type_of(b).shape or ()
    if len(columns) == 2 and _is_single(emit, a_zero) and _is_vector(emit, b_zero):
        shape = (*shape[:-1], columns[1]) if shape else None
        sums = native(emit, "IntegerLinear", [a, b, "", "", a_zero, b_zero], _INT32, shape)
        if emit.has_kernel("spokert.IntegerLinear"):
            return sums
    left, right = _centre(emit, a, a_zero and _per_row(emit, a_zero)), _centre(emit, b, b_zero)
    weights = emit.graph.constant(b)
    if weights is None or weights.ndim != 2:
        return emit("MatMul", left, right)
    wide, bound = emit.cast(right, _FLOAT), _largest_sum(emit, weights.T, b_zero)
    return _exactly(emit, left, bound, lambda digits: emit("MatMul", digits, wide))


def _conv(emit: Emitter, x: str, w: str, x_zero: str, w_zero: str) -> str:
    if _is_single(emit, x_zero) and fills_vectors(emit.node, emit.graph.type_of(w).shape):
        sums = channels_last(emit, "IntegerConv", x, [w, "", "", x_zero, w_zero], _INT32)
        if emit.has_kernel("spokert.IntegerConv"):
            return sums
    wide = emit.cast(_centre(emit, w, w_zero and along_axis(emit, w_zero, w, 0)), _FLOAT)
    if (weights := emit.graph.constant(w)) is not None and weights.ndim:
        bound = _largest_sum(emit, weights, w_zero)
    else:
        shape = emit.graph.type_of(w).shape
        depth = static_size(shape and shape[1:])
        bound = _EXACT if depth is None else depth * _LARGEST_DIFFERENCE
    centred = _centre(emit, x, x_zero)
    # `exact` asks for plain sums of products, which rules out Winograd's method.
    return _exactly(emit, centred, bound, lambda d: channels_last(emit, "Conv", d, [wide], exact=1))


def _largest_sum(emit: Emitter, filters: Array, zero: str) -> int:
    """A bound on the sum of the magnitudes of each filter, less its zero point."""
    rows = filters.reshape(len(filters), -1 if filters.size else 0).astype(np.int16)
    points = emit.graph.constant(zero) if zero else np.zeros(1, np.int16)
    if points is None or points.size not in {1, len(rows)}:
        return int(rows.shape[1]) * _LARGEST_DIFFERENCE
    return int(np.abs(rows - points.reshape(-1, 1)).sum(axis=1).max(initial=0))


def _exactly(emit: Emitter, x: str, bound: int, multiply: Callable[[str], str]) -> str:
    """Multiply x digit by digit, in a base so small that no sum leaves float32's integers."""
    bits = next((bits for bits in (8, 4, 2, 1) if (2**bits - 1) * bound <= _EXACT), None)
    if bits is None:
        raise InapplicableError
    base = emit.scalar(2**bits, x)

    def times(value: str, digits: int) -> str:
        if digits == 1:
            return emit.cast(multiply(emit.cast(value, _FLOAT)), _INT32)
        high = emit("Div", value, base)
        low = emit("Sub", value, emit("Mul", high, base))
        return emit("Add", emit("Mul", times(high, digits - 1), base), times(low, 1))

    return times(x, 8 // bits)


def _centre(emit: Emitter, x: str, zero: str) -> str:
    if emit.builder.element_type(x) not in {TensorProto.INT8, TensorProto.UINT8}:
        raise InapplicableError
    wide = emit.cast(x, _INT32)
    return emit("Sub", wide, emit.cast(zero, _INT32)) if zero else wide


def _per_row(emit: Emitter, parameter: str) -> str:
    """A vector has an element for each row, and becomes a column. Other ranks broadcast as is."""
    shape = emit.graph.type_of(parameter).shape
    if shape is not None:
        is_vector = len(shape) == 1 and shape != (1,)
        return emit("Unsqueeze", parameter, [1]) if is_vector else parameter
    extents = emit("Shape", parameter)
    added = emit.cast(emit("Equal", emit("Shape", extents), 1), TensorProto.INT64)
    ones = emit.filled(added, 1, np.dtype(np.int64))
    return emit("Reshape", parameter, emit("Concat", extents, ones, axis=0))


def _requantize(emit: Emitter, total: str, scales: tuple[str, str, str], zero: str) -> str:
    dtype = emit.dtype(zero)
    if dtype.kind not in "iu":
        raise InapplicableError
    first, second, divisor = (emit.cast(scale, _FLOAT) for scale in scales)
    factor = emit("Div", emit("Mul", first, second), divisor)
    scaled = emit("Mul", emit.cast(total, _FLOAT), factor)
    if _is_single(emit, zero):
        quantized = emit("QuantizeLinear", scaled, emit.scalar(1, scaled), zero)
        if emit.has_kernel("QuantizeLinear"):
            return quantized
    shifted = emit("Add", emit("Round", scaled), emit.cast(zero, _FLOAT))
    limits = (emit.scalar(limit, factor) for limit in (np.iinfo(dtype).min, np.iinfo(dtype).max))
    return emit.cast_like(emit("Clip", shifted, *limits), zero)

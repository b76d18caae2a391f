"""Operators on 8-bit integers. Products are exact in integers, and the rest compute in float32."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from onnx import TensorProto

from spokert.compiler.ir.scopes import copy_of
from spokert.compiler.lowering.channels import to_channels_first, to_channels_last
from spokert.compiler.lowering.microsoft.signatures import WINDOW_ATTRIBUTES, contrib
from spokert.compiler.lowering.recurrent import lstm_reading_hidden
from spokert.compiler.lowering.rules import Emitter, InapplicableError

_SOFTMAX_ALONG_ONE_AXIS = 13


def _dequantize(emit: Emitter, x: str, scale: str, zero: str) -> str:
    if not x or not scale:
        raise InapplicableError("a quantised input, or its scale, is missing")
    return emit("DequantizeLinear", x, scale, zero)


def _quantize(emit: Emitter, y: str, scale: str, zero: str, like: str) -> str:
    if not scale:
        raise InapplicableError("its output's scale is missing")
    return emit("QuantizeLinear", y, scale, zero or emit.scalar(0, like))


@contrib("QuantizeLinear", "DequantizeLinear")
def linear_quantization(emit: Emitter, x: str, scale: str, zero: str = "", *, axis: int = 1) -> str:
    """These came before ONNX's own had 16-bit and 4-bit integers."""
    return emit(emit.node.proto.op_type, x, scale, zero, axis=axis)


@contrib("MatMulIntegerToFloat")
def matmul_integer_to_float(
    emit: Emitter,
    a: str,
    b: str,
    a_scale: str,
    b_scale: str,
    a_zero: str = "",
    b_zero: str = "",
    bias: str = "",
) -> str:
    sums = emit.cast(emit("MatMulInteger", a, b, a_zero, b_zero), TensorProto.FLOAT)
    return emit.plus(emit("Mul", sums, emit("Mul", a_scale, b_scale)), bias)


@contrib("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    emit: Emitter, a: str, b: str, b_scale: str, b_zero: str = "", bias: str = ""
) -> str:
    a, a_scale, a_zero = emit.several("DynamicQuantizeLinear", [a], 3)
    return matmul_integer_to_float(emit, a, b, a_scale, b_scale, a_zero, b_zero, bias)


@contrib("QGemm")
def quantized_gemm(
    emit: Emitter,
    a: str,
    a_scale: str,
    a_zero: str,
    b: str,
    b_scale: str,
    b_zero: str,
    c: str = "",
    y_scale: str = "",
    y_zero: str = "",
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> str:
    a, b = emit("Transpose", a) if transA else a, emit("Transpose", b) if transB else b
    sums = emit.plus(emit("MatMulInteger", a, b, a_zero, b_zero), c)
    scale = emit("Mul", emit.times(a_scale, alpha), b_scale)
    y = emit("Mul", emit.cast(sums, TensorProto.FLOAT), scale)
    return _quantize(emit, y, y_scale, y_zero, a) if y_scale or y_zero else y


@contrib("QLinearAdd", "QLinearMul")
def quantized_arithmetic(
    emit: Emitter,
    a: str,
    a_scale: str,
    a_zero: str = "",
    b: str = "",
    b_scale: str = "",
    b_zero: str = "",
    y_scale: str = "",
    y_zero: str = "",
) -> str:
    operands = _dequantize(emit, a, a_scale, a_zero), _dequantize(emit, b, b_scale, b_zero)
    return _quantize(emit, emit(_float_operator(emit), *operands), y_scale, y_zero, a)


def _float_operator(emit: Emitter) -> str:
    return str(emit.node.proto.op_type).removeprefix("QLinear")


def quantized_unary(
    emit: Emitter,
    x: str,
    x_scale: str,
    x_zero: str = "",
    y_scale: str = "",
    y_zero: str = "",
    **attributes: Any,
) -> str:
    def compute(x: str) -> str:
        return emit(_float_operator(emit), x, **attributes)

    channels_last = attributes.pop("channels_last", 0)
    y = _in_layout(emit, compute, _dequantize(emit, x, x_scale, x_zero), channels_last)
    return _quantize(emit, y, y_scale, y_zero, x)


contrib("QLinearSigmoid")(quantized_unary)
contrib("QLinearLeakyRelu", passes_on={"alpha": float})(quantized_unary)
contrib("QLinearGlobalAveragePool", passes_on={"channels_last": int})(quantized_unary)
contrib(
    "QLinearAveragePool",
    passes_on={
        **WINDOW_ATTRIBUTES,
        **dict.fromkeys(("ceil_mode", "channels_last", "count_include_pad"), int),
    },
)(quantized_unary)


def _in_layout(emit: Emitter, compute: Callable[[str], str], x: str, channels_last: int) -> str:
    """Apply a function that takes the channels first, wherever x has them."""
    if not channels_last:
        return compute(x)
    rank = emit.rank(x)
    return to_channels_last(emit, compute(to_channels_first(emit, x, rank)), rank)


@contrib("QLinearConv", passes_on={**WINDOW_ATTRIBUTES, "group": int})
def quantized_conv(
    emit: Emitter, x: str, *others: str, channels_last: int = 0, **attributes: Any
) -> str:
    return _in_layout(
        emit, lambda x: emit("QLinearConv", x, *others, **attributes), x, channels_last
    )


@contrib("NhwcMaxPool", passes_on={**WINDOW_ATTRIBUTES, "ceil_mode": int})
def channels_last_max_pool(emit: Emitter, x: str, **attributes: Any) -> str:
    return _in_layout(emit, lambda x: emit("MaxPool", x, **attributes), x, channels_last=True)


@contrib("QLinearSoftmax")
def quantized_softmax(
    emit: Emitter,
    x: str,
    x_scale: str,
    x_zero: str = "",
    y_scale: str = "",
    y_zero: str = "",
    *,
    opset: int,
    axis: int = -1,
) -> str:
    wide = _dequantize(emit, x, x_scale, x_zero)
    if opset >= _SOFTMAX_ALONG_ONE_AXIS:
        y = emit("Softmax", wide, axis=axis)
    else:
        rows = emit("Softmax", emit("Flatten", wide, axis=axis))
        y = emit("Reshape", rows, emit("Shape", x), allowzero=1)
    return _quantize(emit, y, y_scale, y_zero, x)


@contrib("QLinearConcat")
def quantized_concat(emit: Emitter, y_scale: str, y_zero: str, *triples: str, axis: int) -> str:
    if not triples or len(triples) % 3:
        raise InapplicableError("each of its tensors needs a scale and a zero point")
    parts = [_dequantize(emit, *triples[i : i + 3]) for i in range(0, len(triples), 3)]
    return _quantize(emit, emit("Concat", *parts, axis=axis), y_scale, y_zero, triples[0])


@contrib("QLinearWhere")
def quantized_where(
    emit: Emitter,
    condition: str,
    a: str,
    a_scale: str,
    a_zero: str,
    b: str,
    b_scale: str,
    b_zero: str,
    y_scale: str,
    y_zero: str,
) -> str:
    choices = _dequantize(emit, a, a_scale, a_zero), _dequantize(emit, b, b_scale, b_zero)
    return _quantize(emit, emit("Where", condition, *choices), y_scale, y_zero, a)


@contrib(
    "DynamicQuantizeLSTM",
    passes_on={
        **dict.fromkeys(("hidden_size", "input_forget"), int),
        **dict.fromkeys(("activation_alpha", "activation_beta"), Sequence[float]),
        "activations": Sequence[bytes],
        "clip": float,
        "direction": bytes,
    },
)
def dynamic_quantize_lstm(
    emit: Emitter, x: str, w: str, r: str, *others: str, **_attributes: Any
) -> list[str]:
    """An LSTM whose input, and whose hidden state at each step, are rounded to 8 bits."""
    if len(others) != 9 or not all(others[5:]):
        raise InapplicableError("its weights need scales and zero points")
    *optional, w_scale, w_zero, r_scale, r_zero = others
    weights = _lstm_weights(emit, w, w_scale, w_zero), _lstm_weights(emit, r, r_scale, r_zero)
    proto = copy_of(emit.node.proto)
    proto.input[:] = [_rounded_to_bytes(emit, x), *weights, *optional]
    plain = Emitter(replace(emit.node, proto=proto), emit.builder, emit.target)
    results = lstm_reading_hidden(plain, _rounded_to_bytes)
    emit.nodes += plain.nodes
    return results


def _rounded_to_bytes(emit: Emitter, x: str) -> str:
    return emit("DequantizeLinear", *emit.several("DynamicQuantizeLinear", [x], 3))


def _lstm_weights(emit: Emitter, weights: str, scale: str, zero: str) -> str:
    """From [direction, input, gate], with a scale for each direction or gate, to LSTM's layout."""
    scale, zero = (emit("Reshape", name, [0, -1, 1]) for name in (scale, zero))
    wide = emit.cast(emit("Transpose", weights, perm=[0, 2, 1]), TensorProto.FLOAT)
    return emit("Mul", emit("Sub", wide, emit.cast(zero, TensorProto.FLOAT)), scale)

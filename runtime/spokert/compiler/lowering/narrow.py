"""Linear quantisation with floats of eight bits or fewer, or with integers of under a byte."""

import numpy as np
from onnx import TensorProto

from spokert.compiler.ir.graph import static_size
from spokert.compiler.lowering.rules import Emitter, InapplicableError, rule
from spokert.compiler.lowering.special_nodes import in_opset

_FLOAT = TensorProto.FLOAT
_INTEGER_RANGES: dict[int, tuple[int, int]] = {
    TensorProto.INT4: (-8, 7),
    TensorProto.UINT4: (0, 15),
    25: (0, 3),  # UINT2 and INT2, which onnx 1.19 does not name.
    26: (-2, 1),
}
_FLOATS = {
    *(TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E4M3FNUZ, TensorProto.FLOAT4E2M1),
    *(TensorProto.FLOAT8E5M2, TensorProto.FLOAT8E5M2FNUZ),
}


def _cast(emit: Emitter, x: str, to: int, saturate: int | None = None) -> str:
    """In an opset that has every narrow type."""
    return in_opset(emit, 25, "Cast", [x], to=to, saturate=saturate)


@rule("DequantizeLinear")
def dequantize(emit: Emitter) -> str:
    x, scale, zero = emit.inputs(3)
    narrow = emit.builder.element_type(x)
    result = emit.node.attribute("output_dtype") or emit.builder.element_type(scale)
    if narrow in _INTEGER_RANGES:
        x, zero = (name and _cast(emit, name, TensorProto.INT8) for name in (x, zero))
        granularity = {name: emit.node.attribute(name) for name in ("axis", "block_size")}
        y = emit("DequantizeLinear", x, _cast(emit, scale, _FLOAT), zero, **granularity)
    elif narrow in _FLOATS:
        y = _cast(emit, x, _FLOAT)
        y = emit("Sub", y, _for_each_element(emit, zero, y)) if zero else y
        y = emit("Mul", y, _for_each_element(emit, scale, y))
    else:
        raise InapplicableError
    return emit.cast(y, result)


@rule("QuantizeLinear")
def quantize(emit: Emitter) -> str:
    x, scale, zero = emit.inputs(3)
    narrow = emit.builder.element_type(zero) if zero else emit.node.attribute("output_dtype")
    precision = emit.node.attribute("precision") or emit.builder.element_type(scale)
    if narrow not in {*_INTEGER_RANGES, *_FLOATS}:
        raise InapplicableError
    if precision not in {TensorProto.FLOAT16, TensorProto.DOUBLE}:
        precision = _FLOAT
    x = emit.cast(x, precision)
    y = emit.cast(emit("Div", x, emit.cast(_for_each_element(emit, scale, x), precision)), _FLOAT)
    y = emit("Round", y) if narrow in _INTEGER_RANGES else y
    y = emit.plus(y, zero and _for_each_element(emit, zero, y))
    if narrow in _INTEGER_RANGES:
        y = emit("Clip", y, *(emit.scalar(limit, y) for limit in _INTEGER_RANGES[narrow]))
    return _cast(emit, y, narrow, saturate=emit.node.attribute("saturate"))


def _for_each_element(emit: Emitter, parameter: str, x: str) -> str:
    """A scale or a zero point in float32, in a shape that broadcasts to x."""
    values, block = _cast(emit, parameter, _FLOAT), emit.node.attribute("block_size")
    shape = emit.graph.type_of(parameter).shape
    if static_size(shape) == 1:
        return emit("Reshape", values, emit.builder.constant(np.zeros(0, np.int64)))
    rank, axis = emit.known_rank(x), emit.node.attribute("axis", 1)
    if not -rank <= axis < rank:
        raise InapplicableError(f"its axis, {axis}, is out of range")
    if not block:
        return emit("Reshape", values, [-1] + [1] * (rank - axis % rank - 1))
    blocks = emit("Div", emit("Range", 0, emit.extent(x, axis), 1), block)
    return emit("Gather", values, blocks, axis=axis)

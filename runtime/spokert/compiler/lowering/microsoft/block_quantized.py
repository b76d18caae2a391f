"""Products and embeddings whose weights are quantised in blocks of a few bits each."""

import numpy as np
from onnx import TensorProto

from spokert.compiler.lowering.microsoft.signatures import contrib
from spokert.compiler.lowering.rules import Emitter, InapplicableError
from spokert.compiler.lowering.special_nodes import native
from spokert.values import Array

# The values of bitsandbytes' codes: FP4, and the NormalFloat of the QLoRA paper.
_FP4 = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3]) / 12
_CODE_VALUES = {
    0: np.concatenate([_FP4, -_FP4]),
    1: np.array(
        [
            *(-1.0, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036),
            *(0.0, 0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684),
            1.0,
        ]
    ),
}
_INT8_ACCURACY = 4


def _require_bits(bits: int) -> None:
    if bits not in {2, 4, 8}:
        raise InapplicableError(f"bits must be 2, 4 or 8, not {bits}")


@contrib("MatMulNBits", only={"weight_prepacked": 0})
def matmul_nbits(
    emit: Emitter,
    a: str,
    b: str,
    scales: str,
    zero_points: str = "",
    g_idx: str = "",
    bias: str = "",
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,  # The least accuracy that A may have.
) -> str:
    _require_bits(bits)
    shape = emit.graph.type_of(a).shape
    inputs = [a, b, scales, zero_points, g_idx, bias]
    sizes = {"K": K, "N": N, "bits": bits, "block_size": block_size}
    if accuracy_level == _INT8_ACCURACY:
        sizes["may_round"] = 1
    return native(
        emit, "MatMulNBits", inputs, TensorProto.FLOAT, shape and (*shape[:-1], N), **sizes
    )


@contrib("MatMulBnb4", only={"training_mode": 0})
def matmul_bnb4(
    emit: Emitter,
    a: str,
    b: str,
    absmax: str,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    transB: int = 1,
) -> str:
    packed, scales = emit.graph.constant(b), emit.graph.constant(absmax)
    if packed is None or scales is None or packed.dtype != np.uint8:
        raise InapplicableError("its weights must be constant bytes, with constant scales")
    if quant_type not in _CODE_VALUES:
        raise InapplicableError(f"its attribute quant_type = {quant_type} is not implemented")
    count = N * K
    if min(N, K, block_size) < 1 or 2 * packed.size < count or scales.size * block_size < count:
        raise InapplicableError("its weights or scales are too few for K, N and block_size")

    def dequantized(pairs: Array) -> Array:
        codes = np.stack([pairs >> 4, pairs & 15], axis=-1).ravel()[:count]
        values = _CODE_VALUES[quant_type].astype(scales.dtype)[codes]
        weights = (values * scales.ravel()[np.arange(count) // block_size]).reshape(N, K)
        return np.asarray(weights.T if transB else weights)

    return emit("MatMul", a, emit.builder.derive(b, dequantized))


@contrib("GatherBlockQuantized")
def gather_block_quantized(
    emit: Emitter,
    data: str,
    indices: str,
    scales: str,
    zero_points: str = "",
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> str:
    """Only the rows that were asked for are dequantised. An index out of range gives zeros."""
    _require_bits(bits)
    rank, index_rank = emit.known_rank(data), emit.known_rank(indices)
    if not all(-rank <= axis < rank for axis in (gather_axis, quantize_axis)):
        raise InapplicableError("an axis is out of range")
    gather_axis, quantize_axis = gather_axis % rank, quantize_axis % rank
    if gather_axis == quantize_axis:
        raise InapplicableError("gathering along the quantised axis is not implemented")
    length, indices = emit.extent(data, gather_axis), emit.cast(indices, TensorProto.INT64)
    held = emit("Clip", indices, emit("Neg", length), emit("Sub", length, 1))

    def gather(name: str) -> str:
        return emit("Gather", name, held, axis=gather_axis)

    row_scales = gather(scales)
    if emit.builder.element_type(data) in {TensorProto.INT4, TensorProto.UINT4}:
        codes = gather(emit.cast(data, TensorProto.INT8))
        zeros = zero_points and gather(emit.cast(zero_points, TensorProto.INT8))
    elif emit.builder.element_type(data) == TensorProto.UINT8 and quantize_axis == rank - 1:
        codes = _unpacked(emit, gather(data), bits)
        if zero_points:
            zeros = _unpacked(emit, gather(zero_points), bits)
            zeros = emit("Slice", zeros, [0], emit("Shape", row_scales, start=-1), [-1])
        else:
            zeros = emit.filled(emit("Shape", row_scales), 2 ** (bits - 1), np.dtype(np.uint8))
    else:
        raise InapplicableError("its data must be 4-bit integers, or bytes in blocks of a row")
    axis = quantize_axis + (index_rank - 1 if quantize_axis > gather_axis else 0)
    y = emit("DequantizeLinear", codes, row_scales, zeros, axis=axis, block_size=block_size)
    is_valid = emit("Equal", held, indices)
    if later_axes := list(range(index_rank, index_rank + rank - gather_axis - 1)):
        is_valid = emit("Unsqueeze", is_valid, later_axes)
    return emit("Where", is_valid, y, emit.scalar(0, y))


def _unpacked(emit: Emitter, packed: str, bits: int) -> str:
    """Each byte of the last axis becomes its codes, the lowest bits first."""
    if bits == 8:
        return packed
    every_byte = np.arange(256)[:, np.newaxis] >> np.arange(0, 8, bits) & (2**bits - 1)
    table = emit.builder.constant(every_byte.astype(np.uint8))
    codes = emit("Gather", table, emit.cast(packed, TensorProto.INT32))
    width = emit("Mul", emit("Shape", packed, start=-1), 8 // bits)
    shape = emit("Concat", emit("Shape", packed, end=-1), width, axis=0)
    return emit("Reshape", codes, shape, allowzero=1)

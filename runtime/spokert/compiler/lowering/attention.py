"""ONNX's Attention, for a provider that has a fused kernel. Others get ONNX's own definition."""

import math

from onnx import TensorProto

from spokert.compiler.lowering.microsoft.heads import merge_heads, positions, split_heads
from spokert.compiler.lowering.rules import Emitter, InapplicableError, rule
from spokert.compiler.lowering.special_nodes import native

_FUSED_ATTRIBUTES = {"is_causal", "kv_num_heads", "q_num_heads", "qk_matmul_output_mode", "scale"}
_DEFAULTS = {
    "left_window_size": -1,
    "right_window_size": -1,
    "softcap": 0,
    "softmax_precision": TensorProto.FLOAT,
}
_PADS_ITS_MASK = 24


@rule("Attention")
def attention(emit: Emitter) -> list[str]:
    node = emit.node
    q, k, v, mask, past_k, past_v, lengths = emit.inputs(7)
    others = {attribute.name for attribute in node.proto.attribute} - _FUSED_ATTRIBUTES
    if (
        lengths
        or bool(past_k) != bool(past_v)
        or any(node.attribute(n) != _DEFAULTS.get(n) for n in others)
    ):
        raise InapplicableError
    if emit.builder.element_type(q) != TensorProto.FLOAT or emit.rank(q) not in {3, 4}:
        raise InapplicableError
    has_heads = emit.rank(q) == 4
    if not has_heads:
        q = split_heads(emit, q, node.attribute("q_num_heads", 0))
        k, v = (split_heads(emit, x, node.attribute("kv_num_heads", 0)) for x in (k, v))
    if past_k:
        k, v = emit("Concat", past_k, k, axis=2), emit("Concat", past_v, v, axis=2)

    (batch, heads, queries, size), value_shape = (
        emit.graph.type_of(x).shape or (None,) * 4 for x in (q, v)
    )
    scale = node.attribute("scale")
    if scale is None and isinstance(size, int) and size:
        scale = size**-0.5
    elif scale is None:
        q, scale = emit("Div", q, emit("Sqrt", emit.cast_like(emit.extent(q, 3), q))), 1.0
    inputs, shape = (
        [q, k, v, _bias(emit, q, k, mask, past_k)],
        (batch, heads, queries, value_shape[-1]),
    )
    y = native(
        emit,
        "Attention",
        inputs,
        TensorProto.FLOAT,
        shape,
        scale=scale,
        repeats=0,
        masked_as_zero=1,
    )
    if not emit.has_kernel("spokert.Attention"):
        raise InapplicableError
    return [y if has_heads else merge_heads(emit, y), k, v]


def _bias(emit: Emitter, q: str, k: str, mask: str, past: str) -> str:
    zero, hidden = emit.scalar(0, q), emit.scalar(-math.inf, q)
    if mask:
        is_boolean = emit.builder.element_type(mask) == TensorProto.BOOL
        mask = emit("Where", mask, zero, hidden) if is_boolean else emit.cast_like(mask, q)
    if mask and emit.node.version >= _PADS_ITS_MASK:
        missing = emit("Sub", emit("Shape", k, start=2, end=3), emit("Shape", mask, start=-1))
        mask = emit("Pad", mask, emit("Concat", [0], emit("Max", missing, 0), axis=0), hidden, [-1])
    if not emit.node.attribute("is_causal"):
        return mask
    own = emit("Add", positions(emit, q), emit.extent(past, 2) if past else 0)
    is_seen = emit("LessOrEqual", positions(emit, k), emit("Unsqueeze", own, [1]))
    return emit("Where", is_seen, mask or zero, hidden)

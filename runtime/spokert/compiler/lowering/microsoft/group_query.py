"""GroupQueryAttention: several query heads share the cached keys and values of one."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from spokert.compiler.lowering.microsoft.heads import (
    LOWEST,
    merge_heads,
    positions,
    rotate,
    scaled_scores,
    split_heads,
)
from spokert.compiler.lowering.microsoft.normalization import rms_normalization
from spokert.compiler.lowering.microsoft.signatures import contrib
from spokert.compiler.lowering.rules import Emitter, InapplicableError
from spokert.compiler.lowering.special_nodes import native


@dataclass(frozen=True)
class _Lengths:
    """Each row of a batch has its own length, and is padded on the right."""

    new: str
    """The number of new positions, as a scalar."""
    total: str
    """The longest row's length, with the new positions, as a scalar."""
    is_prompt: str
    ends: str
    """Each row's length, with the new positions, as [batch, 1]."""
    starts: str
    """Where each row's new positions go, as [batch, 1]."""

    @classmethod
    def of(cls, emit: Emitter, q: str, last_positions: str, total: str) -> "_Lengths":
        new, total = emit.extent(q, 2), emit("Squeeze", emit.cast(total, TensorProto.INT64))
        last = emit("Reshape", emit.cast(last_positions, TensorProto.INT64), [-1, 1])
        ends, is_prompt = emit("Add", last, 1), emit("Equal", new, total)
        return cls(new, total, is_prompt, ends, emit("Where", is_prompt, 0, emit("Sub", ends, new)))


@contrib(
    "GroupQueryAttention",
    only={
        **dict.fromkeys(("kv_cache_bit_width", "qk_output", "sliding_window_cache"), 0),
        **dict.fromkeys(("k_quant_type", "v_quant_type"), b"NONE"),
    },
)
def group_query_attention(
    emit: Emitter,
    q: str,
    k: str = "",
    v: str = "",
    past_k: str = "",
    past_v: str = "",
    last_positions: str = "",
    total_length: str = "",
    cos: str = "",
    sin: str = "",
    ids: str = "",
    bias: str = "",
    sinks: str = "",
    k_scale: str = "",
    v_scale: str = "",
    q_gain: str = "",
    k_gain: str = "",
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    local_window_size: int = -1,
    qk_norm_epsilon: float = 1e-6,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
) -> list[str]:
    if k_scale or v_scale:
        raise InapplicableError("a quantised cache is not implemented")
    if not (last_positions and total_length) or (do_rotary and not (cos and sin)):
        raise InapplicableError("its lengths or its rotary tables are missing")
    if kv_num_heads < 1 or num_heads % kv_num_heads:
        raise InapplicableError("num_heads must be a multiple of kv_num_heads")
    q, k, v = _heads(emit, q, k, v, num_heads, kv_num_heads)
    q, k = (
        rms_normalization(emit, x, gain, qk_norm_epsilon) if gain else x
        for x, gain in ((q, q_gain), (k, k_gain))
    )
    lengths = _Lengths.of(emit, q, last_positions, total_length)
    own = emit("Add", lengths.starts, positions(emit, q))
    if do_rotary:
        ids = _given_positions(emit, ids, own, lengths) if ids else own
        q, k = (rotate(emit, x, ids, cos, sin, interleaved=rotary_interleaved) for x in (q, k))
    present = [_appended(emit, past, x, lengths) for past, x in ((past_k, k), (past_v, v))]
    is_seen = _is_seen(emit, own, lengths, causal, local_window_size)
    shape = emit.graph.type_of(q).shape
    size = shape[-1] if shape else None
    if not (softcap > 0 or sinks or smooth_softmax == 1) and isinstance(size, int) and size:
        mask = emit("Where", is_seen, bias or emit.scalar(0, q), emit.scalar(LOWEST, q))
        y = native(
            emit,
            "Attention",
            [q, *present, mask, lengths.total],
            emit.builder.element_type(q),
            shape,
            scale=scale or size**-0.5,
            repeats=num_heads // kv_num_heads,
        )
        if emit.has_kernel("spokert.Attention"):
            return [merge_heads(emit, y), *present]

    k, v = (emit("Slice", x, [0], emit("Unsqueeze", lengths.total, [0]), [2]) for x in present)
    scores = scaled_scores(emit, _regrouped(emit, q, kv_num_heads), k, scale)
    scores = _regrouped(emit, scores, num_heads)
    if softcap > 0:
        scores = emit.times(emit("Tanh", emit("Div", scores, emit.scalar(softcap, q))), softcap)
    scores = emit("Where", is_seen, emit.plus(scores, bias), emit.scalar(LOWEST, q))
    weights = _softmax(emit, scores, sinks or (emit.scalar(0, q) if smooth_softmax == 1 else ""))
    y = _regrouped(emit, emit("MatMul", _regrouped(emit, weights, kv_num_heads), v), num_heads)
    emit.builder.refine(y, emit.graph.types[q])
    return [merge_heads(emit, y), *present]


def _heads(emit: Emitter, q: str, k: str, v: str, heads: int, kv_heads: int) -> list[str]:
    counts = [heads, kv_heads, kv_heads]
    if k and v:
        return [split_heads(emit, *pair) for pair in zip((q, k, v), counts, strict=True)]
    if k or v:
        raise InapplicableError("it has only one of the keys and the values")
    return emit.several("Split", [split_heads(emit, q, sum(counts)), counts], 3, axis=1)


def _given_positions(emit: Emitter, ids: str, own: str, lengths: _Lengths) -> str:
    """Of a prompt's positions, onnxruntime reads only the first, and counts on from it."""
    ids = emit.cast(ids, TensorProto.INT64)
    first = emit("Gather", emit("Reshape", ids, [-1]), 0)
    return emit("Where", lengths.is_prompt, emit("Add", own, first), ids)


def _regrouped(emit: Emitter, x: str, heads: int) -> str:
    """With fewer heads, the positions of each group's heads follow one another."""
    return emit("Reshape", x, [0, heads, -1, 0])


def _appended(emit: Emitter, past: str, new: str, lengths: _Lengths) -> str:
    """The cache with each row's new positions after its own old ones, and zeros after those.

    The cache grows to the longest row's length, unless it has room already.
    """
    batch, heads, _, size = emit.graph.type_of(new).shape or (None,) * 4
    inputs, element_type = (
        [past, new, lengths.starts, lengths.total],
        emit.builder.element_type(new),
    )
    cache = native(emit, "AppendToCache", inputs, element_type, (batch, heads, None, size))
    if emit.has_kernel("spokert.AppendToCache"):
        return cache

    cached = emit.extent(past, 2) if past else emit.builder.constant(np.array(0, np.int64))
    shape = emit("Concat", emit("Shape", new, end=2), [1], emit("Shape", new, start=3), axis=0)
    parts = [past, new, emit.filled(shape, 0, emit.dtype(new))]
    joined = emit("Concat", *filter(None, parts), axis=2)

    slots = emit("Range", 0, emit("Max", cached, lengths.total), 1)
    steps = emit("Sub", slots, lengths.starts)
    later = emit("Add", cached, emit("Min", steps, lengths.new))
    sources = emit("Unsqueeze", emit("Where", emit("Less", steps, 0), slots, later), [1])

    rows, length = emit("Flatten", joined, axis=3), emit.extent(joined, 2)
    firsts = emit("Range", 0, emit.extent(rows, 0), length)
    firsts = emit("Reshape", firsts, emit("Concat", emit("Shape", new, end=2), [1], axis=0))
    # A length that the cache does not have must fail in Gather, and not read another head's rows.
    starts = emit("Unsqueeze", lengths.starts, [1])
    is_cached = emit("Equal", starts, emit("Clip", starts, 0, cached))
    return emit(
        "Gather", rows, emit("Where", is_cached, emit("Add", firsts, sources), emit.extent(rows, 0))
    )


def _is_seen(emit: Emitter, own: str, lengths: _Lengths, causal: int, window: int) -> str:
    keys, queries = emit("Range", 0, lengths.total, 1), emit("Unsqueeze", own, [1, 3])
    is_seen = emit("Less", keys, emit("Unsqueeze", lengths.ends, [1, 3]))
    if causal:
        is_seen = emit("And", is_seen, emit("LessOrEqual", keys, queries))
    if window >= 0:
        is_seen = emit("And", is_seen, emit("Greater", keys, emit("Sub", queries, window)))
    return is_seen


def _softmax(emit: Emitter, scores: str, sinks: str) -> str:
    """A head's sink is the score of one more key, whose value is zero."""
    if not sinks:
        return emit("Softmax", scores)
    shape = emit("Concat", emit("Shape", scores, end=3), [1], axis=0)
    column = emit("Expand", emit("Reshape", sinks, [-1, 1, 1]), shape)
    return emit("Slice", emit("Softmax", emit("Concat", scores, column, axis=3)), [0], [-1], [3])

"""What the attention operators share. Their tensors are [batch, head, position, feature]."""

import numpy as np
from onnx import TensorProto

from spokert.compiler.lowering.rules import Emitter, InapplicableError
from spokert.compiler.lowering.special_nodes import native

LOWEST = float(np.finfo(np.float32).min)
_END = 2**63 - 1


def split_heads(emit: Emitter, x: str, heads: int) -> str:
    """From [batch, position, hidden]."""
    if heads < 1:
        raise InapplicableError("the number of heads must be positive")
    shape = emit.graph.type_of(x).shape
    size = shape[-1] // heads if shape and isinstance(shape[-1], int) else -1
    return emit("Transpose", emit("Reshape", x, [0, 0, heads, size]), perm=[0, 2, 1, 3])


def merge_heads(emit: Emitter, x: str) -> str:
    _, heads, _, size = emit.graph.type_of(x).shape or (None,) * 4
    hidden = heads * size if isinstance(heads, int) and isinstance(size, int) else -1
    return emit("Reshape", emit("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, hidden])


def positions(emit: Emitter, x: str, axis: int = 2) -> str:
    """0, 1, 2 ... for as long as the axis is."""
    return emit("Range", 0, emit.extent(x, axis), 1)


def scaled_scores(emit: Emitter, q: str, k: str, scale: float) -> str:
    """A scale of 0 stands for one over the square root of a head's size."""
    scores = emit("MatMul", q, emit("Transpose", k, perm=[0, 1, 3, 2]))
    if scale:
        return emit.times(scores, scale)
    root = emit("Sqrt", emit.cast_like(emit.extent(q, 3), q))
    return emit("Mul", scores, emit("Reciprocal", root))


def rotate(emit: Emitter, x: str, ids: str, cos: str, sin: str, *, interleaved: int) -> str:
    """Apply rotary embeddings to the first features of x, two for each column of the tables.

    `ids` has the table's row for each [batch, position]. Its batch may be 1.
    """
    rows = emit("Unsqueeze", emit.cast(ids, TensorProto.INT64), [1])
    half = emit("Shape", cos, start=1)
    width = emit("Mul", half, 2)
    cos, sin = emit("Gather", cos, rows), emit("Gather", sin, rows)
    shape, element_type = emit.graph.type_of(x).shape, emit.builder.element_type(x)
    y = native(emit, "Rotate", [x, cos, sin], element_type, shape, interleaved=interleaved)
    if emit.has_kernel("spokert.Rotate"):
        return y
    if interleaved:
        real, imaginary = (emit("Slice", x, [first], width, [3], [2]) for first in (0, 1))
    else:
        real, imaginary = emit("Slice", x, [0], half, [3]), emit("Slice", x, half, width, [3])
    parts = [
        emit("Sub", emit("Mul", real, cos), emit("Mul", imaginary, sin)),
        emit("Add", emit("Mul", imaginary, cos), emit("Mul", real, sin)),
    ]
    if interleaved:
        pairs = emit("Concat", *(emit("Unsqueeze", part, [4]) for part in parts), axis=4)
        parts = [emit("Reshape", pairs, emit("Concat", [0, 0, 0], width, axis=0))]
    y = emit("Concat", *parts, emit("Slice", x, width, [_END], [3]), axis=3)
    emit.builder.refine(y, emit.graph.types[x])
    return y

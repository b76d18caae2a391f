"""The axes of a tensor [N, C, spatial...], whether or not its rank is known before a run."""

import numpy as np

from spokert.compiler.lowering.rules import Emitter, Operand


def spatial_axes(emit: Emitter, x: str) -> Operand:
    rank = emit.rank(x)
    if rank is None:
        return emit("Range", 2, emit("Size", emit("Shape", x)), 1)
    return list(range(2, rank))


def per_channel(emit: Emitter, vector: str, x: str) -> str:
    return along_axis(emit, vector, x, 1)


def along_axis(emit: Emitter, vector: str, x: str, axis: int) -> str:
    """The vector, shaped [n, 1, ...] to broadcast along an axis of x."""
    rank = emit.rank(x)
    if rank is not None:
        shape, constant = [-1] + [1] * (rank - axis - 1), emit.graph.constant(vector)
        if constant is None:
            return emit("Reshape", vector, shape)
        return emit.builder.constant(constant.reshape(shape))
    ones = emit.filled(emit("Shape", emit("Shape", x, start=axis + 1)), 1, np.dtype(np.int64))
    return emit("Reshape", vector, emit("Concat", [-1], ones, axis=0))


def flatten_spatial(emit: Emitter, x: str) -> str:
    """As [N, C, positions]."""
    shape = emit("Concat", emit("Shape", x, end=2), product(emit, x, 2, None), axis=0)
    return emit("Reshape", x, shape, allowzero=1)


def product(emit: Emitter, x: str, start: int, end: int | None) -> str:
    """That of a range of x's extents, as a vector of one element."""
    return emit("ReduceProd", emit("Shape", x, start=start, end=end))


def to_channels_last(emit: Emitter, x: str, rank: int | None) -> str:
    if rank is not None:
        return emit("Transpose", x, perm=[0, *range(2, rank), 1])
    return _swap_after_batch(emit, x, 2)


def to_channels_first(emit: Emitter, x: str, rank: int | None) -> str:
    if rank is not None:
        return emit("Transpose", x, perm=[0, rank - 1, *range(1, rank - 1)])
    return _swap_after_batch(emit, x, -1)


def _swap_after_batch(emit: Emitter, x: str, split: int) -> str:
    """Exchange the axes from 1 to `split` with those after them."""
    batch = emit("Shape", x, end=1)
    sizes = (product(emit, x, 1, split), product(emit, x, split, None))
    matrices = emit("Reshape", x, emit("Concat", batch, *sizes, axis=0), allowzero=1)
    groups = (emit("Shape", x, start=split), emit("Shape", x, start=1, end=split))
    swapped = emit("Transpose", matrices, perm=[0, 2, 1])
    return emit("Reshape", swapped, emit("Concat", batch, *groups, axis=0), allowzero=1)

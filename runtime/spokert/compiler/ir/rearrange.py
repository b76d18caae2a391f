"""Folds the operators that only move elements about.

A weight stays a view of its file, and a shape may have None for the extents that are unknown.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from spokert.compiler.ir.graph import Node
from spokert.values import Array

_Arguments: TypeAlias = Sequence[Array | None]
_Fold: TypeAlias = Callable[[Node, Array, _Arguments], Array]


def rearrange(node: Node, inputs: _Arguments) -> Array | None:
    """The output, or None if the arguments are wrong: the run will then say how."""
    first, *rest = inputs
    if first is None:
        return None
    try:
        return np.asarray(REARRANGEMENTS[node.operator](node, first, rest), first.dtype)
    except (IndexError, OverflowError, TypeError, ValueError):
        return None


def _integers(node: Node, rest: _Arguments, index: int, attribute: str) -> list[int] | None:
    """An argument that earlier opsets have as an attribute."""
    array = rest[index] if index < len(rest) else None
    given = node.attribute(attribute) if array is None else array.tolist()
    return None if given is None else [int(value) for value in given]


def _required(node: Node, rest: _Arguments, index: int, attribute: str) -> list[int]:
    values = _integers(node, rest, index, attribute)
    if values is None:
        raise ValueError(attribute)
    return values


def _reshape(node: Node, x: Array, rest: _Arguments) -> Array:
    shape = _required(node, rest, 0, "shape")
    if min(shape, default=0) < -1:
        raise ValueError(shape)
    if not node.attribute("allowzero"):
        shape = [extent or x.shape[axis] for axis, extent in enumerate(shape)]
    return x.reshape(shape)


def _squeeze(node: Node, x: Array, rest: _Arguments) -> Array:
    axes = _integers(node, rest, 0, "axes")
    return x.squeeze(tuple(axes) if axes else None)


def _unsqueeze(node: Node, x: Array, rest: _Arguments) -> Array:
    return np.expand_dims(x, tuple(_required(node, rest, 0, "axes")))


def _transpose(node: Node, x: Array, _: _Arguments) -> Array:
    return x.transpose(node.attribute("perm"))


def _concat(node: Node, x: Array, rest: _Arguments) -> Array:
    return np.concatenate([x, *map(np.asarray, rest)], node.attribute("axis", 1))


def _gather(node: Node, x: Array, rest: _Arguments) -> Array:
    return np.take(x, np.asarray(rest[0], np.int64), node.attribute("axis", 0))


def _slice(node: Node, x: Array, rest: _Arguments) -> Array:
    starts, ends = _required(node, rest, 0, "starts"), _required(node, rest, 1, "ends")
    axes = _integers(node, rest, 2, "axes") or range(len(starts))
    steps = _integers(node, rest, 3, "steps") or [1] * len(starts)
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Where Python would select nothing, ONNX clamps the start to the first element.
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(index)]


REARRANGEMENTS: dict[str, _Fold] = {
    "Concat": _concat,
    "Gather": _gather,
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}

"""The forms of constant that rules look for among a node's inputs."""

import numpy as np

from spokert.compiler.ir.graph import Node
from spokert.compiler.optimize.editor import Editor
from spokert.compiler.optimize.nodes import either_order, operand
from spokert.values import Array


def integers(edit: Editor, node: Node, name: str, index: int) -> list[int] | None:
    """A list that older opsets give as an attribute and newer ones as an input, if it is known."""
    if not operand(node, index):
        return node.attribute(name)  # type: ignore[no-any-return]
    array = edit.constant(operand(node, index))
    return None if array is None or array.ndim != 1 else [int(each) for each in array]


def number(edit: Editor, node: Node, name: str, index: int, default: float) -> float | None:
    """The same for a single number."""
    if not operand(node, index):
        return float(node.attribute(name, default))
    array = edit.constant(operand(node, index))
    return None if array is None or array.size != 1 else float(array.item())


def axes_within(axes: list[int] | None, rank: int) -> list[int] | None:
    """The axes counted from the front. Invalid ones are left for the kernel to report."""
    if not axes or not all(-rank <= axis < rank for axis in axes):
        return None
    counted = [axis % rank for axis in axes]
    return counted if len(set(counted)) == len(counted) else None


def with_constant(edit: Editor, node: Node) -> tuple[str, Array] | None:
    """The two inputs of `value op constant`, if the constant is finite and adds no axis."""
    for value, other in either_order(node):
        array = edit.constant(other)
        if array is None or array.dtype.kind != "f" or not np.isfinite(array).all():
            continue
        rank = edit.rank(value)
        # Of a value of unknown rank, assume only that it has a last axis to go with a vector.
        if array.ndim <= (int(array.size > 1) if rank is None else rank):
            return value, array
    return None


def with_scalar(edit: Editor, node: Node | None) -> tuple[str, float] | None:
    found = with_constant(edit, node) if node else None
    return (found[0], float(found[1].item())) if found and found[1].size == 1 else None


def per_channel(array: Array, channels: int) -> Array | None:
    """A value for each channel, if the array varies along no axis but the last."""
    if array.size == 1 or (array.size == channels and array.shape[-1] == channels):
        return np.broadcast_to(array.reshape(-1), (channels,))
    return None

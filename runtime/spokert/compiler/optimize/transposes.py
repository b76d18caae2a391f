"""Merges, cancels and shares Transpose nodes."""

from collections.abc import Sequence

import numpy as np

from spokert.compiler.ir.graph import Node
from spokert.compiler.optimize.editor import Editor, Rule, rule
from spokert.compiler.optimize.nodes import operand


def permutation(edit: Editor, transpose: Node | None) -> list[int] | None:
    """None if it is unknown, or invalid and so left for the kernel to report."""
    if transpose is None:
        return None
    rank = edit.rank(operand(transpose, 0))
    perm = transpose.attribute("perm", None if rank is None else list(range(rank))[::-1])
    valid = perm and sorted(perm) == list(range(len(perm) if rank is None else rank))
    return list(perm) if valid else None


def transposed(edit: Editor, node: Node, source: str, output: str, perm: Sequence[int]) -> Node:
    """A node on behalf of `node`: a Transpose, or an Identity if no axis moves."""
    if list(perm) == sorted(perm):
        return edit.builder.node("Identity", [source], [output], name=node.name)
    return edit.builder.node("Transpose", [source], [output], name=node.name, perm=perm)


@rule("Transpose")
def merge(edit: Editor, node: Node) -> list[Node] | None:
    source, second = operand(node, 0), permutation(edit, node)
    if second is None:
        return None
    earlier = edit.producer(source, "Transpose")
    first = permutation(edit, earlier)
    if earlier and first and len(first) == len(second):
        source, second = operand(earlier, 0), [first[axis] for axis in second]
    elif second != sorted(second):
        return None
    return [transposed(edit, node, source, node.writes[0], second)]


def sharing() -> Rule:
    """A rule that computes each transposition of a value once."""
    seen: dict[tuple[str | int, ...], str] = {}

    @rule("Transpose")
    def share(edit: Editor, node: Node) -> list[Node] | None:
        key = (operand(node, 0), *node.attribute("perm", ()))
        if edit.producer(seen.get(key, ""), "Transpose"):
            return [edit.substitute(node, "Identity", [seen[key]])]
        seen[key] = node.writes[0]
        return None

    return share


@rule("Transpose")
def as_reshape(edit: Editor, node: Node) -> list[Node] | None:
    """To move only axes of size 1 moves no data."""
    shape, perm = edit.shape(operand(node, 0)), permutation(edit, node)
    if shape is None or perm is None or 0 in shape:
        return None
    moving = [axis for axis in perm if shape[axis] != 1]
    if moving != sorted(moving):
        return None
    # In a target shape, 0 copies the extent at that place, and a lone -1 takes what is left.
    target = [
        extent if isinstance(extent := shape[axis], int) else 0 if axis == place else -1
        for place, axis in enumerate(perm)
    ]
    if -1 in target and sum(extent <= 0 for extent in target) > 1:
        return None
    extents = edit.builder.constant(np.array(target, np.int64))
    return [edit.substitute(node, "Reshape", [operand(node, 0), extents])]


FINAL_RULES = (as_reshape,)

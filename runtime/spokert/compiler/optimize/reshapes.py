"""Gives a Reshape a constant target in place of arithmetic on its own input's shape."""

import numpy as np

from spokert.compiler.ir.graph import Node
from spokert.compiler.optimize.editor import Editor, rule
from spokert.compiler.optimize.nodes import operand, remake


@rule("Reshape")
def constant_target(edit: Editor, node: Node) -> list[Node] | None:
    """Besides the work, that saves a second reader of the input, which would prevent fusion."""
    data, joined = operand(node, 0), edit.producer(operand(node, 1), "Concat")
    if joined is None or node.attribute("allowzero"):
        return None
    target: list[int] = []
    for part in joined.proto.input:
        if (array := edit.constant(part)) is not None and array.ndim == 1:
            target += array.tolist()
        elif _is_extent(edit, part, data, len(target)):
            target.append(0)  # In a target, 0 copies the extent at that place.
        else:
            return None
    return [remake(node, [data, edit.builder.constant(np.array(target, np.int64))])]


def _is_extent(edit: Editor, name: str, data: str, axis: int) -> bool:
    """Whether a value is `[data.shape[axis]]`."""
    unsqueeze = edit.producer(name, "Unsqueeze")
    gather = edit.producer(operand(unsqueeze, 0) if unsqueeze else name, "Gather")
    shape = edit.producer(operand(gather, 0), "Shape") if gather else None
    if not (gather and shape) or shape.proto.attribute or operand(shape, 0) != data:
        return False
    index = edit.constant(operand(gather, 1))
    return index is not None and edit.shape(name) == (1,) and index.ravel().tolist() == [axis]


RULES = (constant_target,)

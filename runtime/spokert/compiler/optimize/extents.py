"""Reads what exporters' shape arithmetic computes, as far as it only picks and joins extents."""

from typing import NamedTuple, TypeAlias

from spokert.compiler.ir.graph import static_size
from spokert.compiler.optimize.editor import Editor
from spokert.compiler.optimize.nodes import operand

_LONGEST_SHAPE = 8
_DEEPEST = 12


class Extent(NamedTuple):
    """The length of an axis of a value."""

    value: str
    axis: int


Element: TypeAlias = int | Extent | None
"""None stands for a number of which nothing is known."""


def elements(edit: Editor, name: str, depth: int = 0) -> list[Element]:
    """Those of a small integer scalar or vector. The list is empty if even its size is unknown."""
    shape = edit.shape(name)
    size = static_size(shape)
    if size is None or size > _LONGEST_SHAPE or len(shape or ()) > 1:
        return []
    if (array := edit.constant(name)) is not None:
        return list(array.ravel().tolist())
    found = _computed(edit, name, depth + 1) if depth < _DEEPEST else []
    return found if len(found) == size else [None] * size


def is_extent_of(edit: Editor, element: Element, value: str, axis: int) -> bool:
    """Two extents to which the model gives the same name are taken to be equal."""
    own = (edit.shape(value) or [None] * (axis + 1))[axis]
    if not isinstance(element, Extent):
        return element is not None and element == own
    other = (edit.shape(element.value) or ())[element.axis]
    return element == (value, axis) or (own is not None and own == other)


def _computed(edit: Editor, name: str, depth: int) -> list[Element]:
    node = edit.producer(name, "Concat Gather Mul Reshape Shape Slice Squeeze Unsqueeze Where")
    if node is None:
        return []
    source = operand(node, 0)
    match node.operator:
        case "Shape":
            axes = range(edit.rank(source) or 0)[node.attribute("start") : node.attribute("end")]
            return [Extent(source, axis) for axis in axes]
        case "Concat":
            return [each for part in node.proto.input for each in elements(edit, part, depth)]
        case "Gather":
            data, indices = (elements(edit, each, depth) for each in node.proto.input)
            valid = range(-len(data), len(data))
            return [data[i] if isinstance(i, int) and i in valid else None for i in indices]
        case "Mul":
            left, right = (elements(edit, each, depth) for each in node.proto.input)
            pairs = zip(left, right, strict=True) if len(left) == len(right) else ()
            return [element if factor == 1 else None for element, factor in pairs]
        case "Slice":
            start, end, steps = (elements(edit, operand(node, i), depth) for i in (1, 2, 4))
            match start, end, steps if operand(node, 4) else [1]:
                case [int(first)], [int(last)], [1]:
                    return elements(edit, source, depth)[first:last]
            return []
        case "Where":
            return _without_minus_ones(edit, source, *node.proto.input[1:], depth=depth)
        case _:
            return elements(edit, source, depth)


def _without_minus_ones(
    edit: Editor, condition: str, ones: str, shape: str, *, depth: int
) -> list[Element]:
    """`where(shape == -1, 1, shape)`, which PyTorch writes before each Expand."""
    equal = edit.producer(condition, "Equal")
    if equal is None or operand(equal, 0) != shape:
        return []
    if set(elements(edit, operand(equal, 1))) != {-1} or set(elements(edit, ones)) != {1}:
        return []
    return [1 if each == -1 else each for each in elements(edit, shape, depth)]

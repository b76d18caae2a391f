"""Recognises layer and RMS normalization and the softmaxes where an exporter spells them out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from spokert.compiler.ir.graph import Node
from spokert.compiler.optimize.constants import integers, with_constant, with_scalar
from spokert.compiler.optimize.editor import Editor, rule
from spokert.compiler.optimize.nodes import either_order, operand, remake
from spokert.values import Array

_RMS_VERSION = 23


@dataclass(frozen=True)
class _Centred:
    """`x - mean(x)` over the last `axes` axes."""

    x: str
    axes: int
    nodes: tuple[Node, ...]


@dataclass(frozen=True)
class _Root:
    """`sqrt(mean(x ** 2) + epsilon)` over the last `axes` axes."""

    x: str
    axes: int
    epsilon: float
    nodes: tuple[Node, ...]


@rule("Mul")
def scaled(edit: Editor, node: Node) -> list[Node] | None:
    """`centred / sqrt(mean(centred ** 2) + epsilon) * scale`."""
    found = with_constant(edit, node)
    ratio = edit.feeder(found[0], "Div") if found else None
    root = _root(edit, operand(ratio, 1)) if ratio else None
    if not (found and ratio and root):
        return None
    above, below = _centred(edit, operand(ratio, 0)), _centred(edit, root.x)
    if not (above and below) or (above.x, above.axes) != (below.x, below.axes):
        return None
    scale = _over_last_axes(edit, found[1], above.x, above.axes)
    if scale is None or root.axes != above.axes:
        return None
    if not edit.encloses(node, (ratio, *root.nodes, *above.nodes, *below.nodes)):
        return None
    inputs = [above.x, edit.builder.constant(scale)]
    values = {"axis": -above.axes, "epsilon": root.epsilon}
    return [edit.substitute(node, "LayerNormalization", inputs, "", **values)]


@rule("Mul")
def scaled_by_rms(edit: Editor, node: Node) -> list[Node] | None:
    """`x / sqrt(mean(x ** 2) + epsilon) * scale`, where the division may be by a reciprocal."""
    found = with_constant(edit, node)
    ratio = edit.feeder(found[0], "Div Mul") if found else None
    if not (found and ratio):
        return None
    for x, divisor in _as_quotients(edit, ratio):
        root = _root(edit, divisor)
        if root is None or root.x != x:
            continue
        if (scale := _over_last_axes(edit, found[1], x, root.axes)) is not None:
            inputs = [x, edit.builder.constant(scale)]
            values = {"axis": -root.axes, "epsilon": root.epsilon}
            norm = edit.substitute(node, "RMSNormalization", inputs, "", **values)
            return [replace(norm, version=_RMS_VERSION)]  # It is newer than the builder's opset.
    return None


@rule("Add")
def biased(edit: Editor, node: Node) -> list[Node] | None:
    found = with_constant(edit, node)
    norm = edit.feeder(found[0], "LayerNormalization") if found else None
    if not (found and norm) or operand(norm, 2) or len(norm.writes) > 1:
        return None
    scale = edit.shape(operand(norm, 1))
    if scale is None or norm.attribute("axis", -1) != -len(scale):
        return None
    bias = _over_last_axes(edit, found[1], operand(norm, 0), len(scale))
    if bias is None or bias.shape != scale:
        return None
    return [remake(norm, [*norm.proto.input[:2], edit.builder.constant(bias)], node.writes)]


@rule("Div Sub")
def softmax(edit: Editor, node: Node) -> list[Node] | None:
    """`exp(d) / sum(exp(d))` or `d - log(sum(exp(d)))`, where d is `x - max(x)`."""
    log = edit.feeder(operand(node, 1), "Log") if node.operator == "Sub" else None
    total = edit.feeder(operand(log, 0) if log else operand(node, 1), "ReduceSum")
    power = edit.producer(operand(total, 0), "Exp") if total else None
    shift = edit.producer(operand(power, 0), "Sub") if power else None
    peak = edit.feeder(operand(shift, 1), "ReduceMax") if shift else None
    if not (total and power and shift and peak) or operand(peak, 0) != operand(shift, 0):
        return None
    operator, first = ("LogSoftmax", shift) if log else ("Softmax", power)
    axes = integers(edit, total, "axes", 1) or []
    if (
        operand(node, 0) not in first.writes
        or (node.operator == "Sub") != bool(log)
        or len(axes) != 1
        or axes != integers(edit, peak, "axes", 1)
        or not (total.attribute("keepdims", 1) and peak.attribute("keepdims", 1))
        or not edit.encloses(node, filter(None, (log, total, power, shift, peak)))
    ):
        return None
    return [edit.substitute(node, operator, [operand(peak, 0)], axis=axes[0])]


def _as_quotients(edit: Editor, node: Node) -> Iterator[tuple[str, str]]:
    """Each dividend and divisor that a Div or a Mul may stand for."""
    if node.operator == "Div":
        yield operand(node, 0), operand(node, 1)
        return
    for x, factor in either_order(node):
        inverse = edit.feeder(factor, "Reciprocal Div")
        if inverse and inverse.operator == "Reciprocal":
            yield x, operand(inverse, 0)
        elif inverse and _is_one(edit.constant(operand(inverse, 0))):
            yield x, operand(inverse, 1)


def _is_one(array: Array | None) -> bool:
    return array is not None and array.tolist() in (1, [1])


def _root(edit: Editor, name: str) -> _Root | None:
    root = edit.feeder(name, "Sqrt")
    shift = edit.feeder(operand(root, 0), "Add") if root else None
    shifted = with_scalar(edit, shift)
    mean = edit.feeder(shifted[0], "ReduceMean") if shifted else None
    square = edit.feeder(operand(mean, 0), "Pow Mul") if mean else None
    if not (root and shift and shifted and mean and square and _is_square(edit, square)):
        return None
    axes = _last_axes(edit, mean)
    return (
        _Root(operand(square, 0), axes, shifted[1], (root, shift, mean, square)) if axes else None
    )


def _is_square(edit: Editor, node: Node) -> bool:
    if node.operator == "Mul":
        return all(left == right for left, right in either_order(node))
    return with_scalar(edit, node) == (operand(node, 0), 2)


def _centred(edit: Editor, name: str) -> _Centred | None:
    difference = edit.producer(name, "Sub")
    mean = edit.producer(operand(difference, 1), "ReduceMean") if difference else None
    if not (difference and mean) or operand(mean, 0) != operand(difference, 0):
        return None
    axes = _last_axes(edit, mean)
    return _Centred(operand(mean, 0), axes, (difference, mean)) if axes else None


def _last_axes(edit: Editor, mean: Node) -> int:
    """How many axes a mean takes, or 0 unless they are the last ones and it keeps them."""
    axes = integers(edit, mean, "axes", 1) or []
    rank = edit.rank(operand(mean, 0)) or 0
    from_end = sorted(axis - rank if 0 <= axis < rank else axis for axis in axes)
    are_last = from_end == list(range(-len(axes), 0))
    return len(axes) if are_last and mean.attribute("keepdims", 1) else 0


def _over_last_axes(edit: Editor, array: Array, x: str, axes: int) -> Array | None:
    """The array, if it has an element for each place along the last axes of x, and no more."""
    leading, own = array.shape[:-axes], array.shape[-axes:]
    known = (edit.shape(x) or (None,) * axes)[-axes:]
    if not len(own) == len(known) == axes or any(extent != 1 for extent in leading):
        return None
    pairs = zip(own, known, strict=True)
    fits = all(n == extent if isinstance(extent, int) else n > 1 for n, extent in pairs)
    return array.reshape(own) if fits else None


RULES = (scaled, scaled_by_rms, biased, softmax)

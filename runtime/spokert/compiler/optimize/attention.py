"""Recognises attention where an exporter has spelled it out, and makes it one operator."""

import math
from dataclasses import dataclass, field

import numpy as np

from spokert.compiler.ir.graph import Node
from spokert.compiler.optimize.constants import with_scalar
from spokert.compiler.optimize.editor import Editor, rule
from spokert.compiler.optimize.extents import elements, is_extent_of
from spokert.compiler.optimize.nodes import either_order, operand, remake
from spokert.compiler.optimize.transposes import permutation

_SWAPS_HEADS = [0, 2, 1, 3]
# Adding a score to a number below this changes nothing, so a mask may add it instead of writing it.
_MASKED = -1e30
_MOST_MASKS = 3
# As `repeats`: as many as the queries' heads need.
_AS_NEEDED = 0
_SOFTMAX_OF_ONE_AXIS = 13


@dataclass
class _Scores:
    """The parts of `scale * product + masks`."""

    product: Node
    scale: float
    masks: list[tuple[Node, str]] = field(default_factory=list)
    """Each Add or Where, and its input that holds the scores."""


@rule("MatMul")
def attention(edit: Editor, node: Node) -> list[Node] | None:
    softmax, nan_as_zero = _softmax(edit, node)
    rank = edit.rank(node.writes[0])
    if softmax is None or rank not in {3, 4}:
        return None
    default_axis = -1 if softmax.version >= _SOFTMAX_OF_ONE_AXIS else 1
    if softmax.attribute("axis", default_axis) not in {-1, rank - 1}:
        return None
    scores = _scores(edit, operand(softmax, 0), _MOST_MASKS)
    if scores is None:
        return None
    q, q_scale = _unscaled(edit, operand(scores.product, 0))
    turned, turned_scale = _unscaled(edit, operand(scores.product, 1))
    k, keys_are_swapped = _keys(edit, turned)
    is_transposed = not k
    k, k_scale = _unscaled(edit, k or turned)
    v = operand(node, 1)
    scale = scores.scale * q_scale * turned_scale * k_scale
    if any(edit.rank(name) != rank for name in (q, k, v, softmax.writes[0])):
        return None
    if not 1e-12 < abs(scale) < 1e12:
        return None

    k, v, repeats = (k, v, 1) if keys_are_swapped else _shared_heads(edit, k, v)
    (q, q_first), (v, v_first) = _unswapped(edit, q), _unswapped(edit, v)
    k, k_first = (k, keys_are_swapped) if keys_are_swapped or is_transposed else _unswapped(edit, k)
    nodes, bias = _bias(edit, scores)
    inputs, output = [q, k, v], node.writes[0]
    if rank == 3:
        first_axis = edit.builder.constant(np.array([0], np.int64))
        nodes += (edit.builder.node("Unsqueeze", [x, first_axis], name=node.name) for x in inputs)
        inputs = [each.writes[0] for each in nodes[-3:]]
        output = edit.builder.value(output, output, (1, *(edit.shape(output) or ())))
    fused = edit.builder.node(
        "Attention",
        [*inputs, bias],
        [output],
        name=node.name,
        domain="spokert",
        scale=scale,
        repeats=repeats,
        nan_as_zero=int(nan_as_zero),
        transposed_keys=int(is_transposed),
        positions_first=[int(q_first), int(k_first), int(v_first), 0],
    )
    last = [edit.substitute(node, "Squeeze", [output, first_axis])] if rank == 3 else []
    return [*nodes, fused, *last]


@rule("spokert.Attention")
def heads_in_place(edit: Editor, node: Node) -> list[Node] | None:
    """A node that lowering made still reads its inputs through copies and transpositions."""
    if node.attribute("positions_first"):
        return None
    q, k, v, *rest = node.proto.input
    if node.attribute("repeats") == _AS_NEEDED:
        k, v, _ = _shared_heads(edit, k, v)
    inputs, flags = zip(*(_unswapped(edit, name) for name in (q, k, v)), strict=True)
    return [remake(node, [*inputs, *rest], positions_first=[*map(int, flags), 0])]


@rule("Transpose")
def merged_heads(edit: Editor, node: Node) -> list[Node] | None:
    fused = edit.feeder(operand(node, 0), "spokert.Attention")
    if fused is None or permutation(edit, node) != _SWAPS_HEADS:
        return None
    *inputs, output = fused.attribute("positions_first", [0] * 4)
    return [remake(fused, None, node.writes, positions_first=[*inputs, 1 - output])]


@rule("Shape")
def shape_of_repeated_heads(edit: Editor, node: Node) -> list[Node] | None:
    """Otherwise the copies would be made only to be measured."""
    found = _repeated_heads(edit, operand(node, 0))
    if found is None:
        return None
    part = slice(node.attribute("start"), node.attribute("end"))
    shape = edit.builder.node("Shape", [found[0]], name=node.name, attributes=node.proto.attribute)
    factors = edit.builder.constant(np.array([1, found[1], 1, 1][part], np.int64))
    return [shape, edit.substitute(node, "Mul", [shape.writes[0], factors])]


def _softmax(edit: Editor, product: Node) -> tuple[Node | None, bool]:
    """Also whether NaNs then become zeros, which is how PyTorch treats a query with no key."""
    where = edit.feeder(operand(product, 0), "Where")
    if where is None:
        return edit.feeder(operand(product, 0), "Softmax"), False
    condition, zero, weights = where.proto.input
    is_nan, softmax = edit.producer(condition, "IsNaN"), edit.producer(weights, "Softmax")
    if is_nan and softmax and is_nan.reads == (weights,) and _number(edit, zero) == 0:
        return softmax if edit.encloses(where, [is_nan, softmax]) else None, True
    return None, False


def _scores(edit: Editor, name: str, most_masks: int) -> _Scores | None:
    if mask := most_masks and edit.feeder(name, "Add Where"):
        for inner in _masked_inputs(edit, mask):
            if scores := _scores(edit, inner, most_masks - 1):
                scores.masks.append((mask, inner))
                return scores
        return None
    name, scale = _unscaled(edit, name, is_only_reader=True)
    product = edit.feeder(name, "MatMul")
    return _Scores(product, scale) if product else None


def _masked_inputs(edit: Editor, mask: Node) -> list[str]:
    if mask.operator == "Add":
        return [scores for scores, _ in either_order(mask)]
    _, first, second = mask.proto.input
    pairs = ((first, second), (second, first))
    return [scores for scores, fill in pairs if _number(edit, fill) < _MASKED]


def _bias(edit: Editor, scores: _Scores) -> tuple[list[Node], str]:
    """What the masks make of scores that are all zero, and the nodes that compute that."""
    nodes, bias = list[Node](), ""
    for mask, inner in scores.masks:
        if mask.operator == "Add" and not bias:
            [bias] = (name for name in mask.proto.input if name != inner)
            continue
        bias = bias or edit.builder.constant(np.zeros((), np.float32))
        inputs = [bias if name == inner else name for name in mask.proto.input]
        nodes.append(edit.builder.node(mask.operator, inputs, name=mask.name))
        [bias] = nodes[-1].writes
    return nodes, bias


def _number(edit: Editor, name: str) -> float:
    """A constant float of one element, or else NaN."""
    array = edit.constant(name)
    is_number = array is not None and array.size == 1 and array.dtype.kind == "f"
    return float(array.item()) if array is not None and is_number else math.nan


def _unscaled(edit: Editor, name: str, *, is_only_reader: bool = False) -> tuple[str, float]:
    """The value of which this one is a constant multiple, and the factor."""
    find, scale = edit.feeder if is_only_reader else edit.producer, 1.0
    while (node := find(name, "Div Mul")) and (found := with_scalar(edit, node)) and found[1]:
        name, scale = found[0], scale * found[1] if node.operator == "Mul" else scale / found[1]
    return name, scale


def _unswapped(edit: Editor, name: str) -> tuple[str, bool]:
    """The value with its positions before its heads, if this one is that transposed."""
    transpose = edit.producer(name, "Transpose")
    if transpose and permutation(edit, transpose) == _SWAPS_HEADS:
        return operand(transpose, 0), True
    return name, False


def _keys(edit: Editor, turned: str) -> tuple[str, bool]:
    """The keys before they were transposed, or "", and whether their positions come first."""
    transpose = edit.producer(turned, "Transpose")
    perm = permutation(edit, transpose)
    if transpose and perm in ([0, 2, 1], [0, 1, 3, 2], [0, 2, 3, 1]):
        return operand(transpose, 0), perm == [0, 2, 3, 1]
    return _turned_as_matrices(edit, turned), False


def _turned_as_matrices(edit: Editor, turned: str) -> str:
    """PyTorch's dynamo exporter joins the batch and the heads, transposes, and splits them."""
    split = edit.producer(turned, "Reshape")
    transpose = edit.producer(operand(split, 0), "Transpose") if split else None
    join = edit.producer(operand(transpose, 0), "Reshape") if transpose else None
    if not (split and join) or permutation(edit, transpose) != [0, 2, 1]:
        return ""
    keys = operand(join, 0)
    joined, target = (elements(edit, operand(each, 1)) for each in (join, split))
    if edit.rank(keys) != 4 or (len(joined), len(target)) != (3, 4):
        return ""
    source, _ = _repeated_heads(edit, keys) or (keys, 1)
    extents = zip((*joined[1:], *target[:1], *target[2:]), (2, 3, 0, 3, 2), strict=True)
    # The one extent that is left must then be the number of heads.
    is_same = (
        is_extent_of(edit, e, keys, a) or is_extent_of(edit, e, source, a) for e, a in extents
    )
    return keys if all(is_same) else ""


def _shared_heads(edit: Editor, k: str, v: str) -> tuple[str, str, int]:
    """The keys and values before their heads were repeated, and how often that was."""
    keys, values = _repeated_heads(edit, k), _repeated_heads(edit, v)
    if keys and values and keys[1] == values[1]:
        return keys[0], values[0], keys[1]
    return k, v, 1


def _repeated_heads(edit: Editor, name: str) -> tuple[str, int] | None:
    """The keys or values of which this repeats each head, and how often.

    [batch, heads, positions, size] gains an axis after its heads, which is expanded and joined
    with them.
    """
    reshape = edit.producer(name, "Reshape")
    expand = edit.producer(operand(reshape, 0), "Expand") if reshape else None
    unsqueeze = edit.producer(operand(expand, 0), "Unsqueeze") if expand else None
    if not (reshape and expand and unsqueeze):
        return None
    source = operand(unsqueeze, 0)
    axes = unsqueeze.attribute("axes") or elements(edit, operand(unsqueeze, 1))
    expanded, target = (elements(edit, operand(each, 1)) for each in (expand, reshape))
    match edit.shape(source), edit.shape(name), expanded, target:
        case (
            (_, int(heads), _, int(size)),
            (_, int(all_heads), _, int(same_size)),
            [batch, _, int(repeats), _, _],
            [same_batch, _, _, _],
        ) if axes in ([2], [-3]) and (heads * repeats, size) == (all_heads, same_size):
            keeps_batch = batch == 1 or is_extent_of(edit, batch, source, 0)
            if keeps_batch and is_extent_of(edit, same_batch, source, 0):
                return source, repeats
    return None


RULES = (attention, heads_in_place, merged_heads, shape_of_repeated_heads)

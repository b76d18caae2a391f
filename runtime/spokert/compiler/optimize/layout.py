"""Makes channels-last flow through a network.

Lowering leaves a Transpose on either side of each convolution and pool. An operator that reads the
later one is moved in front of it, until that Transpose meets the next layer's and they cancel.
"""

from collections.abc import Callable, Sequence

import numpy as np

from spokert.compiler.ir.graph import Graph, Node
from spokert.compiler.optimize import transposes
from spokert.compiler.optimize.constants import axes_within, integers
from spokert.compiler.optimize.editor import Editor, Rule, rule
from spokert.compiler.optimize.move import Move, channels_last_source
from spokert.compiler.optimize.nodes import operand

_ELEMENTWISE = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr
    BitwiseXor Cast Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual
    HardSigmoid HardSwish IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg
    Not Or Pow PRelu Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt
    Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor
"""
_REDUCTIONS = """
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare
"""
# Before this version, Softmax takes the axes from `axis` on as one.
_SOFTMAX_OF_ONE_AXIS = 13


def layout_rules(graph: Graph) -> Sequence[Rule]:
    tidying = (transposes.merge, transposes.sharing())
    if not any(node.proto.domain == "spokert" for node in graph.nodes):
        return tidying  # With nothing to cancel against, a moved Transpose may only multiply.
    moved: set[str] = set()
    return (
        *tidying,
        _shuffle,
        *(_moving(operators, how, moved) for operators, how in _MOVES.items()),
    )


def _moving(operators: str, how: Callable[[Move], list[Node] | None], moved: set[str]) -> Rule:
    @rule(operators)
    def move(edit: Editor, node: Node) -> list[Node] | None:
        # With three axes the two transpositions are one, so a moved node could move back.
        if moved.intersection(node.writes):
            return None
        data = node.reads if how in (_elementwise, _concat) else node.reads[:1]
        found = next(filter(None, (channels_last_source(edit, name) for name in data)), None)
        return how(Move(edit, node, found[1], moved)) if found else None

    return move


def _elementwise(move: Move) -> list[Node] | None:
    inputs = [move.broadcast(name) if name else "" for name in move.inputs]
    return move.finish(inputs)


def _concat(move: Move) -> list[Node] | None:
    axis = move.axis(default=1)
    if axis is None or any(move.edit.rank(name) != move.rank for name in move.inputs):
        return None
    return move.finish([move.tensor(name) for name in move.inputs], axis=axis)


def _along_axis(move: Move) -> list[Node] | None:
    axis = move.axis(default=0 if move.node.operator == "Split" else 1)
    if axis is None or move.node.attribute("block_size"):
        return None
    return move.finish(move.with_data(), axis=axis)


def _softmax(move: Move) -> list[Node] | None:
    """Over the channels only: another axis would go from contiguous to strided."""
    if move.node.version < _SOFTMAX_OF_ONE_AXIS or move.axis(default=-1) != move.rank - 1:
        return None
    return move.finish(move.with_data(), axis=-1)


def _reduce(move: Move) -> list[Node] | None:
    axes = axes_within(integers(move.edit, move.node, "axes", 1), move.rank)
    if axes is None:
        return None
    inputs = move.with_data()
    changes = move.set_integers(inputs, "axes", 1, sorted(move.perm[axis] for axis in axes))
    return move.finish(inputs, () if move.node.attribute("keepdims", 1) else axes, **changes)


def _arg_reduce(move: Move) -> list[Node] | None:
    axis = move.axis(default=0)
    if axis is None:
        return None
    gone = () if move.node.attribute("keepdims", 1) else [move.perm.index(axis)]
    return move.finish(move.with_data(), gone, axis=axis)


def _slice(move: Move) -> list[Node] | None:
    given = integers(move.edit, move.node, "axes", 3)
    if given is None and not operand(move.node, 3):
        given = list(range(len(integers(move.edit, move.node, "starts", 1) or ())))
    axes = axes_within(given, move.rank)
    if axes is None:
        return None
    inputs = move.with_data()
    changes = move.set_integers(inputs, "axes", 3, [move.perm[axis] for axis in axes])
    return move.finish(inputs, **changes)


def _pad(move: Move) -> list[Node] | None:
    inputs = move.with_data()
    if operand(move.node, 3):
        axes = axes_within(integers(move.edit, move.node, "axes", 3), move.rank)
        if axes is None:
            return None
        move.set_integers(inputs, "axes", 3, [move.perm[axis] for axis in axes])
        return move.finish(inputs)
    if operand(move.node, 1):
        return move.finish([inputs[0], move.per_axis(operand(move.node, 1), 2), *inputs[2:]])
    pads = move.node.attribute("pads", ())
    if len(pads) != 2 * move.rank:
        return None
    return move.finish(inputs, pads=[pads[place] for place in move.places(2)])


def _resize(move: Move) -> list[Node] | None:
    data, *vectors = move.inputs
    if given := move.node.attribute("axes"):
        axes = axes_within(given, move.rank)
        return move.finish(move.with_data(), axes=[move.perm[a] for a in axes]) if axes else None
    # The region of interest, which comes first where there is one, has two numbers for each axis.
    counts = (2, 1, 1) if len(vectors) > 1 else (1,)
    return move.finish([move.tensor(data), *map(move.per_axis, vectors, counts)])


def _shape(move: Move) -> list[Node] | None:
    edit, node = move.edit, move.node
    places = move.perm[node.attribute("start", 0) : node.attribute("end")]
    whole = edit.builder.node("Shape", move.with_data(), name=node.name)
    indices = edit.builder.constant(np.array(places, np.int64))
    return [whole, edit.substitute(node, "Gather", [whole.writes[0], indices])]


_MOVES = {
    _ELEMENTWISE: _elementwise,
    _REDUCTIONS: _reduce,
    "ArgMax ArgMin": _arg_reduce,
    "Concat": _concat,
    "Split QuantizeLinear DequantizeLinear": _along_axis,
    "Softmax LogSoftmax": _softmax,
    "Slice": _slice,
    "Pad": _pad,
    "Resize Upsample": _resize,
    "Shape": _shape,
}


@rule("Reshape")
def _shuffle(edit: Editor, node: Node) -> list[Node] | None:
    """A channel shuffle splits the channels into groups, swaps the two axes, and joins them."""
    swap = edit.feeder(operand(node, 0), "Transpose")
    split = edit.feeder(operand(swap, 0), "Reshape") if swap else None
    found = channels_last_source(edit, operand(split, 0)) if split else None
    if not (split and found):
        return None
    source, perm = found
    rank = len(perm)
    before, grouped, after = (
        (edit.shape(name) or ())[1:] for name in (split.reads[0], *split.writes, *node.writes)
    )
    if (
        transposes.permutation(edit, swap) != [0, 2, 1, *range(3, rank + 1)]
        or (len(before), len(grouped)) != (rank - 1, rank)
        or (before, before[1:]) != (after, grouped[2:])
        or None in before
        or np.prod([n if isinstance(n, int) else 0 for n in grouped[:2]]) != before[0]
    ):
        return None

    def reshape(value: str, channels: Sequence[object]) -> Node:
        target = edit.builder.constant(np.array([*[0] * (rank - 1), *channels], np.int64))
        return edit.builder.node("Reshape", [value, target], name=node.name)

    groups = reshape(source, grouped[:2])
    order = [*range(rank - 1), rank, rank - 1]
    swapped = edit.builder.node("Transpose", groups.writes, name=node.name, perm=order)
    joined = reshape(swapped.writes[0], before[:1])
    back = transposes.transposed(edit, node, joined.writes[0], node.writes[0], perm)
    return [groups, swapped, joined, back]

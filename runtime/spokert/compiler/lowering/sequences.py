"""Reads of a sequence whose elements are known before a run, which then need no sequence."""

from onnx import TensorProto

from spokert.compiler.ir.graph import Node
from spokert.compiler.lowering.rules import Emitter, InapplicableError, Operand, require, rule
from spokert.values import Shape

_EDITS = {"SequenceErase", "SequenceInsert"}


@rule("SequenceAt")
def sequence_at(emit: Emitter) -> str:
    sequence, position = emit.inputs(2)
    source = require(emit.target.producers.get(sequence))
    if source.operator == "SplitToSequence" and len(source.reads) == 1:
        # Elements of unit extent need neither their number nor their position to be known.
        index = emit("Reshape", position, [1] if source.attribute("keepdims", 1) else [])
        return emit("Gather", source.reads[0], index, axis=source.attribute("axis", 0))
    elements = _elements(emit, sequence)
    return elements[_position(emit, position, len(elements), len(elements) - 1)]


@rule("SequenceLength")
def sequence_length(emit: Emitter) -> str:
    return emit("Identity", len(_elements(emit, emit.inputs(1)[0])))


@rule("ConcatFromSequence")
def concat_from_sequence(emit: Emitter) -> str:
    elements, axis = _elements(emit, emit.inputs(1)[0]), emit.node.attribute("axis")
    if not elements:
        raise InapplicableError
    if emit.node.attribute("new_axis"):
        elements = [emit("Unsqueeze", element, [axis]) for element in elements]
    return emit("Concat", *elements, axis=axis)


def _elements(emit: Emitter, sequence: str) -> list[str]:
    edits = []
    while (source := require(emit.target.producers.get(sequence))).operator in _EDITS:
        edits.append(source)
        sequence = source.proto.input[0]
    if source.operator == "SplitToSequence":
        elements = _pieces(emit, source)
    elif source.operator in {"SequenceConstruct", "SequenceEmpty"}:
        elements = list(source.proto.input)
    else:
        raise InapplicableError
    for edit in reversed(edits):
        first, second, count = *[*edit.proto.input, "", ""][1:3], len(elements)
        if edit.operator == "SequenceInsert":
            elements.insert(_position(emit, second, count, count), first)
        else:
            del elements[_position(emit, first, count, count - 1)]
    return elements


def _position(emit: Emitter, name: str, count: int, last: int) -> int:
    """A constant position among `count` elements, by default the last that is allowed."""
    values = require(emit.graph.constant(name)).ravel().tolist() if name else [last]
    if len(values) != 1 or not -count <= values[0] <= last:
        raise InapplicableError
    return int(values[0])


def _pieces(emit: Emitter, split: Node) -> list[str]:
    x, given = [*split.proto.input, ""][:2]
    axis = split.attribute("axis", 0)
    sizes: Operand
    match emit.graph.type_of(given).shape if given else ():
        case (int(count),):
            sizes = emit("Cast", given, to=TensorProto.INT64)
        case ():
            step = int(require(emit.graph.constant(given))) if given else 1
            sizes = _even_sizes(require(emit.graph.type_of(x).shape), axis, step)
            count = len(sizes)
        case _:
            raise InapplicableError
    pieces = emit.several("Split", [x, sizes], count, axis=axis) if count else []
    if given or split.attribute("keepdims", 1):
        return pieces
    return [emit("Squeeze", piece, [axis]) for piece in pieces]


def _even_sizes(shape: Shape, axis: int, step: int) -> list[int]:
    extent = shape[axis] if -len(shape) <= axis < len(shape) else None
    if not isinstance(extent, int) or step <= 0:
        raise InapplicableError
    return [min(step, extent - start) for start in range(0, extent, step)]

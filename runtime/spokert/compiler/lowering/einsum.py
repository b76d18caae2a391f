"""Einsum, as transpositions, sums and matrix products."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from spokert.compiler.lowering.channels import product
from spokert.compiler.lowering.rules import Emitter, InapplicableError, require, rule

_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")
# The axes under an ellipsis get labels from here on, counted from the right.
_FIRST_BROADCAST_LABEL = 0x100


class _Term(NamedTuple):
    value: str
    labels: str
    """One character for each axis."""


@rule("Einsum")
def einsum(emit: Emitter) -> str:
    terms, output = _parse(emit)
    result: _Term | None = None
    for index, given in enumerate(terms):
        later = output + "".join(term.labels for term in terms[index + 1 :])
        term = _sum_out(emit, _diagonals(emit, given), later + (result.labels if result else ""))
        result = _contract(emit, result, term, later) if result else term
    return _arrange(emit, require(result), output)


def _parse(emit: Emitter) -> tuple[list[_Term], str]:
    equation = emit.node.attribute("equation").decode(errors="replace").replace(" ", "")
    left, arrow, output = equation.partition("->")
    texts, names = left.split(","), emit.node.proto.input
    if len(texts) != len(names) or not all(map(_TERM.fullmatch, (*texts, output))):
        raise InapplicableError
    terms, widest = [], 0
    for name, text in zip(names, texts, strict=True):
        hidden = require(emit.rank(name)) - len(text.replace("...", "")) if "..." in text else 0
        widest = max(widest, hidden)
        terms.append(_Term(name, _expand(text, hidden)))
    counts = Counter(left.replace("...", "").replace(",", ""))
    if not arrow:
        output = "..." + "".join(sorted(label for label in counts if counts[label] == 1))
    letters = output.replace("...", "")
    if len(set(letters)) < len(letters) or not set(letters) <= set(counts):
        raise InapplicableError
    return terms, _expand(output, widest)


def _expand(text: str, hidden: int) -> str:
    labels = (chr(_FIRST_BROADCAST_LABEL + axis) for axis in reversed(range(hidden)))
    return text.replace("...", "".join(labels))


def _diagonals(emit: Emitter, term: _Term) -> _Term:
    while repeated := next((x for x in term.labels if term.labels.count(x) > 1), None):
        pair = [term.labels.index(repeated), term.labels.rindex(repeated)]
        others = [axis for axis in range(len(term.labels)) if axis not in pair]
        squares = emit("Transpose", term.value, perm=others + pair)
        rows, size = _merge(emit, squares, len(others), [2]), emit.extent(squares, -1)
        indices = emit("Mul", emit("Range", 0, size, 1), emit("Add", size, 1))
        labels = "".join(term.labels[axis] for axis in others) + repeated
        term = _Term(emit("Gather", rows, indices, axis=-1), labels)
    return term


def _sum_out(emit: Emitter, term: _Term, kept: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    if not axes:
        return term
    labels = "".join(label for label in term.labels if label in kept)
    return _Term(emit("ReduceSum", term.value, axes, keepdims=0), labels)


def _contract(emit: Emitter, a: _Term, b: _Term, kept: str) -> _Term:
    batch = "".join(x for x in a.labels if x in b.labels and x in kept)
    inner = "".join(x for x in a.labels if x in b.labels and x not in kept)
    rows = "".join(x for x in a.labels if x not in b.labels)
    columns = "".join(x for x in b.labels if x not in a.labels)
    left = _arrange(emit, a, batch + rows + inner)
    right = _arrange(emit, b, batch + inner + columns)
    result = emit(
        "MatMul" if inner else "Mul",
        _merge(emit, left, len(batch), [len(rows), len(inner)]),
        _merge(emit, right, len(batch), [len(inner), len(columns)]),
    )
    if not len(rows) == len(columns) == 1:
        extents = (
            emit("Shape", result, end=len(batch)),
            emit("Shape", left, start=len(batch), end=len(batch + rows)),
            emit("Shape", right, start=len(batch + inner)),
        )
        result = emit("Reshape", result, emit("Concat", *extents, axis=0), allowzero=1)
    return _Term(result, batch + rows + columns)


def _arrange(emit: Emitter, term: _Term, labels: str) -> str:
    if labels == term.labels:
        return term.value
    return emit("Transpose", term.value, perm=[term.labels.index(label) for label in labels])


def _merge(emit: Emitter, x: str, kept: int, groups: Sequence[int]) -> str:
    """Keep the first axes, and make one axis of each later group of so many."""
    if set(groups) == {1}:
        return x
    bounds = pairwise(accumulate(groups, initial=kept))
    extents = (product(emit, x, start, end) for start, end in bounds)
    return emit(
        "Reshape", x, emit("Concat", emit("Shape", x, end=kept), *extents, axis=0), allowzero=1
    )

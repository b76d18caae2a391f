"""Recognises Gelu, Swish, HardSwish and Mish where an exporter has spelled them out.

Each is `coefficient * x * gate(polynomial(x))`, however its products are ordered and grouped.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
from numpy.polynomial import polynomial

from spokert.compiler.ir.graph import Node
from spokert.compiler.optimize.constants import number, with_scalar
from spokert.compiler.optimize.editor import Editor, rule
from spokert.compiler.optimize.nodes import operand
from spokert.values import Array

# How far back to look, which keeps the time linear on a long chain of arithmetic.
_DEPTH = 5
_TANH_SCALE = math.sqrt(2 / math.pi)
_SWISH_VERSION = 24


@rule("Mul Div")
def gated(edit: Editor, node: Node) -> list[Node] | None:
    coefficient, factors = _product(edit, node, _DEPTH)
    if len(factors) != 2:
        return None
    for x, gate in permutations(factors):
        for recognise in (_gelu, _swish, _hard_swish, _mish):
            if found := recognise(edit, node, coefficient, x, gate):
                return [found]
    return None


def _gelu(edit: Editor, node: Node, coefficient: float, x: str, gate: str) -> Node | None:
    shifted = with_scalar(edit, edit.feeder(gate, "Add"))
    curve = edit.feeder(shifted[0], "Erf Tanh") if shifted else None
    if not (shifted and curve and _close([coefficient, shifted[1]], [0.5, 1])):
        return None
    inner = _polynomial(edit, operand(curve, 0), x)
    if curve.operator == "Erf":
        return edit.substitute(node, "Gelu", [x]) if _close(inner, [0, math.sqrt(0.5)]) else None
    if _close(inner, [0, _TANH_SCALE, 0, _TANH_SCALE * 0.044715]):
        return edit.substitute(node, "Gelu", [x], approximate="tanh")
    return None


def _swish(edit: Editor, node: Node, coefficient: float, x: str, gate: str) -> Node | None:
    sigmoid = edit.feeder(gate, "Sigmoid")
    inner = _polynomial(edit, operand(sigmoid, 0), x) if sigmoid else None
    if inner is None or not _close([coefficient, *inner], [1, 0, inner[-1]]):
        return None
    swish = edit.substitute(node, "Swish", [x], alpha=float(inner[1]))
    return replace(swish, version=_SWISH_VERSION)  # It is newer than the builder's opset.


def _hard_swish(edit: Editor, node: Node, coefficient: float, x: str, gate: str) -> Node | None:
    clamp = edit.feeder(gate, "HardSigmoid Clip")
    inner = _polynomial(edit, operand(clamp, 0), x) if clamp else None
    if clamp is None or inner is None:
        return None
    if clamp.operator == "HardSigmoid":
        low, high = 0.0, 1.0
        line = [clamp.attribute("beta", 0.5)], clamp.attribute("alpha", 0.2) * inner
        inner = polynomial.polyadd(*line)
    else:
        limits = number(edit, clamp, "min", 1, -math.inf), number(edit, clamp, "max", 2, math.inf)
        low, high = (math.nan if limit is None else limit for limit in limits)
    found = [coefficient * each for each in (low, high, *map(float, inner))]
    return edit.substitute(node, "HardSwish", [x]) if _close(found, [0, 1, 0.5, 1 / 6]) else None


def _mish(edit: Editor, node: Node, coefficient: float, x: str, gate: str) -> Node | None:
    tanh = edit.feeder(gate, "Tanh")
    softplus = edit.feeder(operand(tanh, 0), "Softplus") if tanh else None
    if softplus is None or operand(softplus, 0) != x or not _close([coefficient], [1]):
        return None
    return edit.substitute(node, "Mish", [x])


def _product(edit: Editor, node: Node, depth: int) -> tuple[float, list[str]]:
    """A Mul or a Div as a number times some values."""
    coefficient, names = 1.0, list(node.proto.input)
    scaled = with_scalar(edit, node)
    if scaled and scaled[1]:
        coefficient, names = scaled[1] if node.operator == "Mul" else 1 / scaled[1], [scaled[0]]
    elif node.operator == "Div":
        return 1.0, list(node.writes)
    factors: list[str] = []
    for name in names:
        inner = edit.feeder(name, "Mul Div") if depth else None
        scale, own = _product(edit, inner, depth - 1) if inner else (1.0, [name])
        coefficient *= scale
        factors += own
    return coefficient, factors


def _polynomial(edit: Editor, name: str, x: str, depth: int = _DEPTH) -> Array | None:
    """The coefficients of a value in x, from the constant term up."""
    if name == x:
        return np.array([0.0, 1.0])
    node = edit.feeder(name, "Add Sum Mul Div Pow") if depth else None
    if node is None or len(node.proto.input) != 2:
        return None
    scalar = with_scalar(edit, node)
    left = _polynomial(edit, scalar[0] if scalar else operand(node, 0), x, depth - 1)
    right = np.array([scalar[1]]) if scalar else _polynomial(edit, operand(node, 1), x, depth - 1)
    if left is None or right is None:
        return None
    with np.errstate(all="ignore"):
        match node.operator:
            case "Add" | "Sum":
                return polynomial.polyadd(left, right)
            case "Mul":
                return polynomial.polymul(left, right)
            case "Div" if scalar:
                return np.asarray(left / right)
            case "Pow" if scalar and scalar[1] in (2, 3):
                return polynomial.polypow(left, int(scalar[1]))
    return None


def _close(found: Sequence[float] | Array | None, expected: Sequence[float]) -> bool:
    """Exporters write constants such as the root of 2 to six digits or more."""
    if found is None or len(found) != len(expected):
        return False
    return all(math.isclose(a, b, rel_tol=1e-5) for a, b in zip(found, expected, strict=True))


RULES = (gated,)

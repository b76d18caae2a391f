"""Makes Conv and Linear layers do their neighbours' work: padding, a residual, an activation."""

import math

from onnx import TensorProto

from spokert.compiler.ir.graph import Node
from spokert.compiler.optimize.constants import axes_within, integers, number, per_channel
from spokert.compiler.optimize.editor import Editor, rule
from spokert.compiler.optimize.nodes import either_order, operand, remake, with_inputs
from spokert.compiler.optimize.transposes import permutation

INTEGER_LAYERS = "spokert.IntegerConv spokert.IntegerLinear"
_LAYERS = f"spokert.Conv spokert.Linear {INTEGER_LAYERS}"
# The attributes that become `activation_alpha` and `activation_beta`, with their defaults.
_ACTIVATIONS: dict[str, dict[str, float]] = {
    "Clip": {"min": -math.inf, "max": math.inf},
    "Gelu": {},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "HardSwish": {},
    "LeakyRelu": {"alpha": 0.01},
    "Relu": {},
    "Sigmoid": {},
    "Swish": {"alpha": 1.0},
    "Tanh": {},
}


def open_layer(edit: Editor, name: str, operators: str) -> Node | None:
    """The layer that feeds a value, if it ends with its bias: no residual and no activation."""
    layer = edit.feeder(name, operators)
    return layer if layer and not operand(layer, 3) and not layer.attribute("activation") else None


@rule("MatMul Gemm")
def linear(edit: Editor, node: Node) -> list[Node] | None:
    """A product with a constant matrix, which a provider can then pack once."""
    inputs, weight = list(node.proto.input[:2]), edit.constant(operand(node, 1))
    if weight is None or weight.ndim != 2:
        return None
    if node.attribute("transA") or node.attribute("alpha", 1) != 1:
        return None
    if node.operator == "Gemm" and edit.rank(inputs[0]) != 2:
        return None
    transposed = int(bool(node.attribute("transB")))
    if operand(node, 2):
        given, beta = edit.constant(operand(node, 2)), node.attribute("beta", 1)
        bias = None if given is None else per_channel(given, weight.shape[1 - transposed])
        if given is None or given.ndim > 2 or bias is None or not beta:
            return None
        inputs.append(edit.builder.constant((bias * beta).astype(bias.dtype)))
    return [edit.substitute(node, "Linear", inputs, "spokert", transB=transposed)]


@rule("spokert.Conv")
def padding(edit: Editor, node: Node) -> list[Node] | None:
    # Before a network's first layer, the Pad is still channels-first.
    transpose = edit.feeder(operand(node, 0), "Transpose")
    pad = edit.feeder(operand(transpose or node, 0), "Pad")
    widths = _zero_padding(edit, pad) if pad else None
    if not (pad and widths) or node.attribute("auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID"):
        return None
    if transpose:
        perm = permutation(edit, transpose) or []
        widths = [widths[axis] for axis in perm] if len(perm) == len(widths) else []
    if len(widths) < 3 or any((*widths[0], *widths[-1])):
        return None
    added = [pair[side] for side in (0, 1) for pair in widths[1:-1]]
    own = node.attribute("pads", [0] * len(added))
    if len(own) != len(added) or min(*own, *added) < 0 or max(*own, *added) >= 1 << 30:
        return None
    source, before = operand(pad, 0), []
    if transpose:
        before = [edit.builder.node("Transpose", [source], name=transpose.name, perm=perm)]
        source = before[0].writes[0]
    pads = [a + b for a, b in zip(own, added, strict=True)]
    return [*before, remake(node, [source, *node.proto.input[1:]], pads=pads, auto_pad=None)]


@rule("Add Sum")
def residual(edit: Editor, node: Node) -> list[Node] | None:
    for value, other in either_order(node):
        layer = open_layer(edit, value, _LAYERS)
        if layer and not _grows(edit, value, other):
            return [remake(layer, with_inputs(layer, {3: other}), node.writes)]
    return None


@rule(" ".join(_ACTIVATIONS))
def activation(edit: Editor, node: Node) -> list[Node] | None:
    layer = edit.feeder(operand(node, 0), _LAYERS)
    if layer is None or layer.attribute("activation"):
        return None
    if edit.builder.element_type(operand(node, 0)) in {TensorProto.INT8, TensorProto.UINT8}:
        return None  # The layer's own activation comes before it quantises.
    name, parameters = node.operator, _ACTIVATIONS[node.operator].items()
    values = [
        number(edit, node, key, at, default) for at, (key, default) in enumerate(parameters, 1)
    ]
    if None in values:
        return None
    if node.attribute("approximate") == b"tanh":
        name = "GeluTanh"
    changes = dict(zip(("activation_alpha", "activation_beta"), values, strict=False))
    return [remake(layer, None, node.writes, activation=name, **changes)]


def _zero_padding(edit: Editor, pad: Node) -> list[tuple[int, int]] | None:
    """How many zeros a Pad puts before and after each axis."""
    pads, rank = integers(edit, pad, "pads", 1), edit.rank(operand(pad, 0))
    if pad.attribute("mode", b"constant") != b"constant" or number(edit, pad, "value", 2, 0) != 0:
        return None
    if pads is None or rank is None:
        return None
    given = integers(edit, pad, "axes", 3) if operand(pad, 3) else list(range(rank))
    axes = axes_within(given, rank)
    if axes is None or len(pads) != 2 * len(axes):
        return None
    widths = {axis: (pads[at], pads[at + len(axes)]) for at, axis in enumerate(axes)}
    return [widths.get(axis, (0, 0)) for axis in range(rank)]


def _grows(edit: Editor, value: str, other: str) -> bool:
    """Whether the sum is known to be larger than `value`. The layer would then gain nothing."""
    own, added = edit.shape(value), edit.shape(other)
    if own is None or added is None:
        return False
    pairs = zip(reversed(own), reversed(added), strict=False)
    return len(added) > len(own) or any(a == 1 and b != 1 for a, b in pairs)


RULES = (linear, padding, residual, activation)

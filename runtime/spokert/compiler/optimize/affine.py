"""Folds a scale and a shift of each channel, such as a batch norm, into the layer before them."""

import numpy as np

from spokert.compiler.ir.graph import Node
from spokert.compiler.optimize.constants import per_channel, with_constant, with_scalar
from spokert.compiler.optimize.editor import Editor, rule
from spokert.compiler.optimize.layers import open_layer
from spokert.compiler.optimize.nodes import operand, remake
from spokert.values import Array

_LAYERS = "spokert.Conv spokert.ConvTranspose spokert.Linear"
_LONGEST_HOIST = 4
# A mask is scaled by the largest float, which would make a weight infinite.
_LARGEST_FACTOR = 1e12


@rule("Mul Add")
def merge(edit: Editor, node: Node) -> list[Node] | None:
    """A further scale or shift of `x * scale + shift`, as Caffe puts after each batch norm."""
    found = with_constant(edit, node)
    earlier = _affine(edit, edit.feeder(found[0], "Add")) if found else None
    if not (found and earlier):
        return None
    (x, scale, shift), further = earlier, found[1]
    if further.shape != scale.shape:
        return None
    with np.errstate(all="ignore"):
        pair = (
            (scale * further, shift * further)
            if node.operator == "Mul"
            else (scale, shift + further)
        )
    if not np.isfinite(pair).all():
        return None
    scale_name, shift_name = map(edit.builder.constant, pair)
    product = edit.builder.node("Mul", [x, scale_name], name=node.name)
    return [product, edit.substitute(node, "Add", [product.writes[0], shift_name])]


@rule("Mul Div Add Sub")
def fold(edit: Editor, node: Node) -> list[Node] | None:
    found = with_constant(edit, node)
    layer = open_layer(edit, found[0], _LAYERS) if found else None
    if not (found and layer):
        return None
    x, weight, bias = (operand(layer, index) for index in range(3))
    channels = _channels(edit, layer)
    values = per_channel(found[1], channels) if channels else None
    if values is None:
        return None
    old = edit.constant(bias) if bias else np.zeros_like(values)
    if old is None or old.shape != values.shape:
        return None
    if node.operator in ("Mul", "Div") and _would_round_whole_sums(edit, weight, values):
        return None
    with np.errstate(all="ignore"):
        values = {"Div": 1 / values, "Sub": -values}.get(node.operator, values)
        if node.operator in ("Add", "Sub"):
            new = old + values
        else:
            new = old * values
            weight = edit.builder.derive(weight, lambda w: _scaled(layer, w, values))
    if not (np.isfinite(new).all() and float(np.abs(values).max()) < _LARGEST_FACTOR):
        return None
    return [remake(layer, [x, weight, edit.builder.constant(new)], node.writes)]


@rule("Mul Div")
def hoist(edit: Editor, node: Node) -> list[Node] | None:
    """Takes a factor, such as attention's, back through products and views to a Linear layer."""
    found = with_scalar(edit, node)
    if found is None:
        return None
    value, path = found[0], list[Node]()
    while len(path) < _LONGEST_HOIST and (step := edit.feeder(value, "MatMul Reshape Transpose")):
        value = operand(step, 0)
        path.insert(0, step)
    if not path or not open_layer(edit, value, "spokert.Linear"):
        return None
    factor = edit.builder.constant(np.array(found[1], edit.builder.graph.type_of(value).dtype))
    nodes = [edit.builder.node(node.operator, [value, factor], name=node.name)]
    for step in path:
        [old] = step.writes
        new = node.writes[0] if step is path[-1] else edit.builder.value(old, old, edit.shape(old))
        nodes.append(remake(step, [*nodes[-1].writes, *step.proto.input[1:]], [new]))
    return nodes


@rule("Add")
def as_depthwise(edit: Editor, node: Node) -> list[Node] | None:
    """With no layer before it, it is a depthwise convolution, which takes an activation along."""
    found = _affine(edit, node)
    shape = edit.shape(found[0]) if found else None
    if not (found and shape) or len(shape) < 4 or shape[-1] != found[1].size:
        return None
    if not all(isinstance(extent, int) and extent > 0 for extent in shape[1:]):
        return None  # A window cannot slide over an empty image.
    x, scale, shift = found
    weight = edit.builder.constant(scale.reshape(-1, *[1] * (len(shape) - 1)))
    inputs = [x, weight, edit.builder.constant(shift.reshape(-1))]
    return [edit.substitute(node, "Conv", inputs, "spokert", group=scale.size)]


def _would_round_whole_sums(edit: Editor, weight: str, factors: Array) -> bool:
    """Whole weights often count, as in `conv(mask, ones) / 9 == 1`, and must then stay whole."""
    array = edit.constant(weight)
    if array is None or (np.abs(np.frexp(factors)[0]) == 0.5).all():
        return False
    # Trained weights give themselves away at once, without being read in full.
    return all((part == np.round(part)).all() for part in (array.flat[:64], array))


def _affine(edit: Editor, add: Node | None) -> tuple[str, Array, Array] | None:
    """The parts of `x * scale + shift`, where both vary along the last axis and no other."""
    shifted = with_constant(edit, add) if add else None
    product = edit.feeder(shifted[0], "Mul") if shifted else None
    scaled = with_constant(edit, product) if product else None
    if not (shifted and scaled):
        return None
    (x, scale), shift = scaled, shifted[1]
    per_last_axis = scale.shape == shift.shape and 1 < scale.size == scale.shape[-1]
    return (x, scale, shift) if per_last_axis else None


def _channels(edit: Editor, layer: Node) -> int | None:
    """How many channels a layer gives, if its weight is a constant of a valid shape."""
    weight, groups = edit.constant(operand(layer, 1)), layer.attribute("group", 1)
    if weight is None or weight.ndim < 2 or not weight.size:
        return None
    if layer.operator == "spokert.ConvTranspose":
        return weight.shape[1] * groups if groups > 0 and len(weight) % groups == 0 else None
    return int(weight.shape[1 if _channels_in_columns(layer) else 0])


def _channels_in_columns(layer: Node) -> bool:
    return layer.operator == "spokert.Linear" and not layer.attribute("transB")


def _scaled(layer: Node, weight: Array, scale: Array) -> Array:
    if _channels_in_columns(layer):
        grouped = weight.reshape(1, -1, scale.size, 1)
    elif layer.operator == "spokert.ConvTranspose":
        groups = layer.attribute("group", 1)
        grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
    else:
        grouped = weight.reshape(1, 1, scale.size, -1)
    return np.reshape(grouped * scale.reshape(len(grouped), 1, -1, 1), weight.shape)


MERGING_RULES = (merge,)
FOLDING_RULES = (fold, hoist, as_depthwise)

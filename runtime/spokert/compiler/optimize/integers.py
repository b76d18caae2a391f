"""Gives an integer layer the steps after it, from scaling its sums to quantising them again."""

import numpy as np

from spokert.compiler.ir.graph import Node, static_size
from spokert.compiler.optimize.constants import per_channel, with_constant
from spokert.compiler.optimize.editor import Editor, rule
from spokert.compiler.optimize.layers import INTEGER_LAYERS, open_layer
from spokert.compiler.optimize.nodes import either_order, operand, remake, with_inputs

# The inputs of IntegerConv and IntegerLinear that these rules set.
_BIAS, _OFFSET, _SCALE, _Y_ZERO = 2, 6, 7, 8


@rule("Add")
def offset(edit: Editor, node: Node) -> list[Node] | None:
    for sums, term in either_order(node):
        layer = edit.feeder(sums, INTEGER_LAYERS)
        is_open = layer and not operand(layer, _OFFSET) and not operand(layer, _SCALE)
        if layer and is_open and _is_per_channel(edit, term, layer):
            return [remake(layer, with_inputs(layer, {_OFFSET: term}), node.writes)]
    return None


@rule("Mul")
def scale(edit: Editor, node: Node) -> list[Node] | None:
    for floats, factor in either_order(node):
        cast = edit.feeder(floats, "Cast")
        layer = edit.feeder(operand(cast, 0), INTEGER_LAYERS) if cast else None
        if layer and not operand(layer, _SCALE) and _is_per_channel(edit, factor, layer):
            return [remake(layer, with_inputs(layer, {_SCALE: factor}), node.writes)]
    return None


@rule("Add")
def bias(edit: Editor, node: Node) -> list[Node] | None:
    found = with_constant(edit, node)
    layer = open_layer(edit, found[0], INTEGER_LAYERS) if found else None
    channels = _channels(edit, layer) if layer and not operand(layer, _BIAS) else None
    values = per_channel(found[1], channels) if found and channels else None
    if layer is None or values is None:
        return None
    return [remake(layer, with_inputs(layer, {_BIAS: edit.builder.constant(values)}), node.writes)]


@rule("QuantizeLinear")
def requantize(edit: Editor, node: Node) -> list[Node] | None:
    """The layer's scale, bias and bounds are divided by the output's scale."""
    layer, step = edit.feeder(operand(node, 0), INTEGER_LAYERS), _one_scale(edit, node)
    if layer is None or step is None or not operand(layer, _SCALE) or operand(layer, _Y_ZERO):
        return None
    inputs = {_Y_ZERO: _zero_point(edit, node)}
    for index in (_SCALE, _BIAS) if step != 1 else ():
        if name := operand(layer, index):
            if (array := edit.constant(name)) is None:
                return None
            with np.errstate(all="ignore"):
                divided = np.asarray(array / step)
            if not np.isfinite(divided).all():
                return None
            inputs[index] = edit.builder.constant(divided)
    with np.errstate(over="ignore"):
        bounds = {
            name: float(np.float32(bound) / step)
            for name in ("activation_alpha", "activation_beta")
            if (bound := layer.attribute(name)) is not None
        }
    return [remake(layer, with_inputs(layer, inputs), node.writes, **bounds)]


@rule("QuantizeLinear")
def quantized_add(edit: Editor, node: Node) -> list[Node] | None:
    relu = edit.feeder(operand(node, 0), "Relu")
    add = edit.feeder(operand(relu or node, 0), "Add")
    if add is None or _one_scale(edit, node) is None:
        return None
    inputs: list[str] = []
    for name in add.proto.input:
        term = edit.producer(name, "DequantizeLinear")
        if term is None or _one_scale(edit, term) is None:
            return None
        inputs += (operand(term, index) for index in range(3))
    inputs += (operand(node, 1), operand(node, 2))
    return [edit.substitute(node, "QuantizedAdd", inputs, "spokert", relu=int(relu is not None))]


def _one_scale(edit: Editor, node: Node) -> np.float32 | None:
    """That of a QuantizeLinear or DequantizeLinear in float32, if it is one positive constant."""
    array, zero = edit.constant(operand(node, 1)), operand(node, 2)
    if array is None or array.size != 1 or array.dtype != np.float32:
        return None
    if node.attribute("block_size") or node.attribute("precision"):
        return None
    if node.operator == "DequantizeLinear" and node.attribute("output_dtype"):
        return None
    is_single = not zero or static_size(edit.shape(zero)) == 1
    return np.float32(array.item()) if is_single and 0 < array.item() < np.inf else None


def _zero_point(edit: Editor, quantize: Node) -> str:
    dtype = edit.builder.graph.type_of(quantize.writes[0]).dtype
    return operand(quantize, 2) or edit.builder.constant(np.zeros((), dtype))


def _channels(edit: Editor, layer: Node) -> int | None:
    shape = edit.shape(operand(layer, 1))
    extent = shape and shape[layer.operator == "spokert.IntegerLinear"]
    return extent if isinstance(extent, int) else None


def _is_per_channel(edit: Editor, name: str, layer: Node) -> bool:
    """Whether the value varies along no axis but the layer's last, and adds no axis to it."""
    shape = edit.shape(name)
    if shape is None or len(shape) > (edit.rank(layer.writes[0]) or 1):
        return False
    size = static_size(shape)
    return size == 1 or (size is not None and size == shape[-1] == _channels(edit, layer))


RULES = (offset, scale, bias, requantize, quantized_add)

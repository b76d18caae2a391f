"""Nodes that an Emitter cannot make: those of the `spokert` domain, and of later opsets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from spokert.compiler.ir.builder import OPSETS
from spokert.compiler.ir.graph import Node
from spokert.compiler.ir.inference import version_of
from spokert.compiler.lowering.rules import Emitter
from spokert.values import Shape


def native(
    emit: Emitter,
    op_type: str,
    inputs: Sequence[str],
    element_type: int,
    shape: Shape | None,
    **attributes: Any,
) -> str:
    """Add a `spokert` operator, whose output has this type. An array becomes a tensor attribute."""
    y = emit.builder.fresh(op_type)
    emit.builder.declare(y, helper.make_tensor_type_proto(element_type, shape))
    values: dict[str, Any] = {
        key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for key, value in attributes.items()
    }
    proto = helper.make_node(op_type, inputs, [y], emit.node.name, domain="spokert", **values)
    emit.nodes.append(emit.builder.adopt(proto))
    return y


def in_opset(
    emit: Emitter, opset: int, op_type: str, inputs: Sequence[str], **attributes: Any
) -> str:
    """Add an operator of ONNX's that is newer than the opset of an Emitter's nodes."""
    y, opsets = emit.builder.fresh(op_type), {**OPSETS, "": opset}
    proto = helper.make_node(op_type, inputs, [y], emit.node.name, **attributes)
    emit.nodes.append(Node(proto, version_of(proto, opsets), opsets=opsets))
    emit.builder.infer(emit.nodes[-1])
    return y

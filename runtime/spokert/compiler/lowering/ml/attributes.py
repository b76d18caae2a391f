"""Reads the lists in which an `ai.onnx.ml` node holds its model."""

import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto

from spokert.compiler.ir.graph import Node
from spokert.compiler.ir.tensors import read_tensor
from spokert.compiler.lowering.rules import Emitter, InapplicableError
from spokert.values import Array


def numbers(node: Node, name: str, dtype: DTypeLike = np.float64) -> Array:
    """A list or a tensor, which may also be called NAME_as_tensor. It is empty if it is missing."""
    given = node.attribute(f"{name}_as_tensor") or node.attribute(name, [])
    return np.array(read_tensor(given) if isinstance(given, TensorProto) else given, dtype).ravel()


def typed_list(node: Node, prefix: str) -> Array:
    """Whichever of PREFIX_strings, PREFIX_int64s and their kin the node has."""
    if tensor := node.attribute(f"{prefix}_tensor"):
        return read_tensor(tensor).ravel()
    if texts := node.attribute(f"{prefix}_strings"):
        return strings(texts)
    for suffix, dtype in (("int64s", np.int64), ("ints", np.int64), ("floats", np.float32)):
        if (found := numbers(node, f"{prefix}_{suffix}", dtype)).size:
            return found
    raise InapplicableError(f"it has no {prefix}")


def strings(texts: list[bytes]) -> Array:
    return np.array([text.decode(errors="replace") for text in texts], object)


def rows_of_features(emit: Emitter, element_type: int) -> str:
    """The node's input as a matrix of this type. A vector is one row."""
    x = emit.cast(emit.node.proto.input[0], element_type)
    return x if emit.rank(x) == 2 else emit("Flatten", x, axis=-1)

"""ONNX's stored tensors and attributes, as arrays."""

import math

import numpy as np
import onnx
from onnx import AttributeProto, external_data_helper, helper, numpy_helper

from spokert.errors import InvalidModelError
from spokert.values import CODES, DTYPES, Array


def read_tensor(tensor: onnx.TensorProto) -> Array:
    if external_data_helper.uses_external_data(tensor):
        raise InvalidModelError(
            f"tensor {tensor.name!r} has its data in another file; pass the model's path"
        )
    try:
        return numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError) as error:
        raise InvalidModelError(f"tensor {tensor.name!r} is damaged: {error}") from None


def view_tensor(tensor: onnx.TensorProto, data: memoryview) -> Array:
    """A tensor whose raw data is kept apart. Only types that the executor lacks are copied."""
    dtype = DTYPES.get(tensor.data_type)
    if dtype is None:
        tensor.raw_data = bytes(data)
        return read_tensor(tensor)
    shape = tuple(tensor.dims)
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != len(data):
        raise InvalidModelError(
            f"tensor {tensor.name!r} is damaged: its data has {len(data)} bytes, "
            f"which does not suit {dtype} of shape {list(shape)}"
        )
    return np.frombuffer(data, dtype).reshape(shape)


def read_sparse_tensor(tensor: onnx.SparseTensorProto) -> Array:
    values, indices = read_tensor(tensor.values), read_tensor(tensor.indices)
    try:
        if indices.ndim == 2:
            indices = np.asarray(np.ravel_multi_index(tuple(indices.T), tuple(tensor.dims)))
        dense = np.zeros(math.prod(tensor.dims), values.dtype)
        dense[indices] = values
    except (IndexError, ValueError) as error:
        raise InvalidModelError(f"tensor {tensor.values.name!r} is damaged: {error}") from None
    return dense.reshape(tuple(tensor.dims))


def read_initializers(graph: onnx.GraphProto) -> dict[str, Array]:
    dense = {tensor.name: read_tensor(tensor) for tensor in graph.initializer}
    return dense | {t.values.name: read_sparse_tensor(t) for t in graph.sparse_initializer}


def read_attribute(attribute: AttributeProto) -> Array | None:
    """Return None for a graph or a type, which has no such form."""
    value = helper.get_attribute_value(attribute)
    match attribute.type:
        case AttributeProto.INT | AttributeProto.INTS:
            return np.array(value, np.int64)
        case AttributeProto.FLOAT | AttributeProto.FLOATS:
            return np.array(value, np.float32)
        case AttributeProto.STRING | AttributeProto.STRINGS:
            return np.array(value, np.bytes_)
        case AttributeProto.TENSOR:
            return read_tensor(value)
        case AttributeProto.SPARSE_TENSOR:
            return read_sparse_tensor(value)
        case _:
            return None


def native_attributes(node: onnx.NodeProto) -> dict[str, Array] | None:
    """The attributes as SpkNode has them, or None if one of them cannot cross the C table."""
    arrays = {}
    for attribute in node.attribute:
        array = read_attribute(attribute)
        if array is not None and array.dtype.kind == "S":
            array = array[..., np.newaxis].view(np.uint8)
        if array is None or array.dtype not in CODES:
            return None
        arrays[attribute.name] = array
    return arrays

"""Scaling, imputing, encoding and selecting features."""

import numpy as np
from onnx import TensorProto

from spokert.compiler.ir.tensors import read_tensor
from spokert.compiler.lowering.ml.attributes import numbers, strings, typed_list
from spokert.compiler.lowering.rules import Emitter, InapplicableError, rule
from spokert.compiler.lowering.special_nodes import native
from spokert.values import Array

_FLOAT = TensorProto.FLOAT


@rule("ai.onnx.ml.Scaler")
def scaler(emit: Emitter) -> str:
    [x] = emit.inputs(1)
    y = x if emit.dtype(x) == np.float64 else emit.cast(x, _FLOAT)
    for operator, name in (("Sub", "offset"), ("Mul", "scale")):
        if (values := numbers(emit.node, name, emit.dtype(y))).size:
            y = emit(operator, y, emit.builder.constant(values))
    return emit.cast(y, _FLOAT)


@rule("ai.onnx.ml.Normalizer")
def normalizer(emit: Emitter) -> str:
    """A row whose norm is zero stays as it is. MAX is the largest element, not magnitude."""
    reductions = {b"MAX": "ReduceMax", b"L1": "ReduceL1", b"L2": "ReduceL2"}
    if (reduction := reductions.get(emit.node.attribute("norm", b"MAX"))) is None:
        raise InapplicableError("its norm is unknown")
    x = emit.cast(emit.inputs(1)[0], _FLOAT)
    norm = emit(reduction, x, [-1])
    is_zero = emit("Equal", norm, emit.scalar(0, x))
    return emit("Div", x, emit("Where", is_zero, emit.scalar(1, x), norm))


@rule("ai.onnx.ml.Binarizer")
def binarizer(emit: Emitter) -> str:
    [x] = emit.inputs(1)
    wide = x if emit.dtype(x).kind == "f" else emit.cast(x, TensorProto.DOUBLE)
    threshold = emit.scalar(emit.node.attribute("threshold", 0.0), wide)
    return emit.cast_like(emit("Greater", wide, threshold), x)


@rule("ai.onnx.ml.Imputer")
def imputer(emit: Emitter) -> str:
    [x] = emit.inputs(1)
    values = typed_list(emit.node, "imputed_value")
    kind = "float" if values.dtype.kind == "f" else "int64"
    missing = emit.node.attribute(f"replaced_value_{kind}", 0)
    is_missing = (
        emit("IsNaN", x) if np.isnan(missing) else emit("Equal", x, emit.scalar(missing, x))
    )
    return emit("Where", is_missing, emit.builder.constant(values.astype(emit.dtype(x))), x)


@rule("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(emit: Emitter) -> str:
    """A vector counts as one row, and the result keeps that axis."""
    x, indices = emit.inputs(2)
    y = emit("Gather", x, emit("Reshape", indices, [-1]), axis=-1)
    if (rank := emit.rank(x)) is not None:
        return emit("Unsqueeze", y, [0]) if rank == 1 else y
    shape = emit("Concat", [1], emit("Shape", y), axis=0)
    start = emit("Min", emit("Sub", emit("Shape", shape), 2), 1)
    return emit("Reshape", y, emit("Slice", shape, start, emit("Shape", shape)), allowzero=1)


@rule("ai.onnx.ml.FeatureVectorizer")
def feature_vectorizer(emit: Emitter) -> str:
    """Each input is cut, or padded with zeros, to its stated width."""
    widths, parts = emit.node.attribute("inputdimensions", []), []
    if len(widths) != len(emit.node.proto.input):
        raise InapplicableError("inputdimensions needs an element for each input")
    for x, width in zip(emit.node.proto.input, widths, strict=True):
        rows = emit("Flatten", emit.cast(x, _FLOAT), axis=int(emit.known_rank(x) > 1))
        parts.append(emit("Slice", emit("Pad", rows, [0, 0, 0, width]), [0], [width], [1]))
    return emit("Concat", *parts, axis=1)


@rule("ai.onnx.ml.OneHotEncoder")
def one_hot_encoder(emit: Emitter) -> str:
    [x], categories = emit.inputs(1), typed_list(emit.node, "cats")
    index = _find(
        emit, x if categories.dtype == object else emit.cast(x, TensorProto.INT64), categories
    )
    places = emit.builder.constant(np.arange(len(categories)))
    if not emit.node.attribute("zeros", 1):
        index = emit("Gather", places, index)  # This fails for an unknown category.
    return emit.cast(emit("Equal", emit("Unsqueeze", index, [-1]), places), _FLOAT)


@rule("ai.onnx.ml.LabelEncoder")
def label_encoder(emit: Emitter) -> str:
    if emit.node.version > 1:
        return _translate(emit, typed_list(emit.node, "keys"), typed_list(emit.node, "values"))
    texts = typed_list(emit.node, "classes")
    return _translate_either_way(emit, texts, np.arange(len(texts)))


@rule("ai.onnx.ml.CategoryMapper")
def category_mapper(emit: Emitter) -> str:
    texts = strings(emit.node.attribute("cats_strings", []))
    return _translate_either_way(emit, texts, numbers(emit.node, "cats_int64s", np.int64))


def _translate_either_way(emit: Emitter, texts: Array, integers: Array) -> str:
    takes_strings = emit.dtype(emit.node.proto.input[0]).kind == "O"
    return _translate(emit, texts, integers) if takes_strings else _translate(emit, integers, texts)


def _translate(emit: Emitter, keys: Array, values: Array) -> str:
    if not 0 < len(keys) == len(values):
        raise InapplicableError("it needs as many values as keys, and at least one")
    attribute = emit.node.attribute
    if tensor := attribute("default_tensor"):
        default = read_tensor(tensor).ravel()[:1]
    elif values.dtype == object:
        default = strings([attribute("default_string", b"_Unused")])
    elif values.dtype.kind == "f":
        default = np.array([attribute("default_float", -0.0)])
    else:
        default = np.array([attribute("default_int64", -1)])
    table = emit.builder.constant(np.concatenate([values, default.astype(values.dtype)]))
    return emit("Gather", table, _find(emit, emit.node.proto.input[0], keys))


def _find(emit: Emitter, x: str, keys: Array) -> str:
    """The last position of each element among the keys, or their number if it is not there."""
    if emit.dtype(x).hasobject != keys.dtype.hasobject:
        raise InapplicableError("its keys are not of its input's type")
    if keys.dtype == object:
        shape = emit.graph.type_of(x).shape
        texts = [key.encode() for key in keys]
        return native(emit, "FindStrings", [x], TensorProto.INT64, shape, keys=texts)
    keys = keys.astype(emit.dtype(x))
    places = np.flatnonzero(keys == keys)
    index = _binary_search(emit, x, keys, places[np.argsort(keys[places], kind="stable")])
    if (nans := np.flatnonzero(keys != keys)).size:
        index = emit("Where", emit("IsNaN", x), int(nans[-1]), index)
    return index


def _binary_search(emit: Emitter, x: str, keys: Array, order: Array) -> str:
    """`order` lists the places of the keys that count, from the least key to the greatest."""
    if not order.size:
        return emit.filled(emit("Shape", x), len(keys), np.dtype(np.int64))
    steps = (len(order) - 1).bit_length()
    order = np.pad(order, (0, 2**steps - len(order)), "edge")
    ascending = emit.builder.constant(keys[order])
    at = emit.filled(emit("Shape", x), 0, np.dtype(np.int64))
    for step in reversed(range(steps)):
        further = emit("Add", at, 2**step)
        at = emit("Where", emit("LessOrEqual", emit("Gather", ascending, further), x), further, at)
    is_found = emit("Equal", emit("Gather", ascending, at), x)
    return emit("Where", is_found, emit("Gather", emit.builder.constant(order), at), len(keys))

"""Applies the session options that edit a model, and saves the model if they ask for that."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import numpy_helper

from spokert.compiler.frontend.load import reporting_invalid_models
from spokert.compiler.frontend.source import ModelSource, embed_external_data, parse_model
from spokert.config_entries import EXTERNAL_DATA_FILE, EXTERNAL_DATA_THRESHOLD
from spokert.errors import InvalidArgumentError
from spokert.options import Overrides, SessionOptions
from spokert.plan_files import PLAN_SUFFIX
from spokert.values import Array


def edit_model(source: ModelSource, overrides: Overrides) -> onnx.ModelProto:
    """A copy of the model with all of its data, and with the overrides applied."""
    with reporting_invalid_models():
        model = parse_model(source)
        # First, because the file of an initializer that is replaced need not exist.
        _replace_initializers(model.graph, overrides.initializers)
        embed_external_data(model, source)
    _fix_dimensions(model.graph, overrides)
    return model


def save_model(model: onnx.ModelProto, options: SessionOptions) -> None:
    """Write the model to `optimized_model_filepath`. This may take the weights out of `model`."""
    path, entries = Path(options.optimized_model_filepath), options._entries
    if path.suffix in (".ort", PLAN_SUFFIX):
        raise InvalidArgumentError(
            f"optimized_model_filepath takes an ONNX file, not {path}; `spokert compile` writes a "
            "plan, which is the form that opens fast"
        )
    location = entries.get(EXTERNAL_DATA_FILE)
    try:
        onnx.save_model(
            model,
            path,
            format="protobuf",
            save_as_external_data=bool(location),
            location=location,
            size_threshold=int(entries.get(EXTERNAL_DATA_THRESHOLD, 1024)),
        )
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise InvalidArgumentError(f"cannot write {path}: {error}") from None


def _replace_initializers(graph: onnx.GraphProto, arrays: Mapping[str, Array]) -> None:
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for name, array in arrays.items():
        if name not in tensors:
            raise InvalidArgumentError(f"the model has no initializer {name!r} to replace")
        old, new = tensors[name], numpy_helper.from_array(array, name)
        if (new.data_type, new.dims) != (old.data_type, old.dims):
            raise InvalidArgumentError(
                f"the initializer {name!r} is {onnx.TensorProto.DataType.Name(old.data_type)}"
                f"{list(old.dims)}, so a {array.dtype}{list(array.shape)} cannot replace it"
            )
        old.CopyFrom(new)


def _fix_dimensions(graph: onnx.GraphProto, overrides: Overrides) -> None:
    for value in graph.input:
        for dimension in value.type.tensor_type.shape.dim:
            size = overrides.sizes_by_denotation.get(dimension.denotation.lower())
            if size is None:
                continue
            if dimension.HasField("dim_value") and dimension.dim_value != size:
                raise InvalidArgumentError(
                    f"the dimension {dimension.denotation} of input {value.name!r} is fixed at "
                    f"{dimension.dim_value}, so it cannot be {size}"
                )
            dimension.dim_value = size
    for value in (*graph.input, *graph.value_info, *graph.output):
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.dim_param in overrides.sizes_by_name:
                dimension.dim_value = overrides.sizes_by_name[dimension.dim_param]

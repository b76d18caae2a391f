"""What the optimizer leaves of a model."""

from collections import Counter

import numpy as np
import onnx
from models import CPU, assert_matches_reference, parse, random

from spokert import SessionOptions
from spokert.compiler.ir.traversal import walk
from spokert.compiler.pipeline import compile_model
from spokert.providers.selection import select_providers

IMAGE = "float[N, 4, 5, 6] x"
CONSTANTS = {
    "w": random(4, 4, 1, 1),
    "w3": random(4, 4, 3, 3) / 4,
    "matrix": random(6, 3),
    "b": random(4),
    "channels": random(4, 1, 1) + 3,
    "columns": random(6),
    "row": random(3),
}


def build(body: str, inputs: str = IMAGE, outputs: str = "y", opset: int = 18, **constants):
    """A model and its feed. A dynamic dimension is fed as 2, and a number becomes a float32."""
    given = {n: np.float32(v) if np.isscalar(v) else np.asarray(v) for n, v in constants.items()}
    model = parse(f"({inputs}) => () {{ {body} }}", opset=opset, **CONSTANTS | given)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split())
    feed = {}
    for seed, value in enumerate(model.graph.input):
        shape = [dimension.dim_value or 2 for dimension in value.type.tensor_type.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        feed[value.name] = random(*shape, seed=seed + 1).astype(dtype)
    return model, feed


def remaining(model: onnx.ModelProto, *providers: str) -> Counter:
    selected = select_providers(providers or [CPU], None, SessionOptions()).providers()
    return Counter(node.proto.op_type for node in walk(compile_model(model, selected).graph.nodes))


def optimized(body: str, *args, **kwargs) -> Counter:
    """The operators that remain, once the results have been checked against the reference."""
    model, feed = build(body, *args, **kwargs)
    assert_matches_reference(model, feed, CPU)
    return remaining(model)

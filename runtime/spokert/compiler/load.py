"""Reads and checks an ONNX model, and works out the type of each value."""

import os
from collections.abc import Mapping
from typing import TypeAlias

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import checker, defs, helper, inliner, shape_inference

from spokert.compiler.graph import Graph, Node, subgraphs, type_of_array
from spokert.compiler.tensors import read_sparse_tensor, read_tensor
from spokert.errors import InvalidArgumentError, InvalidModelError
from spokert.values import Array

ModelSource: TypeAlias = str | os.PathLike[str] | bytes | onnx.ModelProto

# Before this IR version every initializer had to be listed as an input, and was still a constant.
_IR_WITH_INPUT_DEFAULTS = 4
# Inference reads the values of tensors that hold shapes and axes. Larger ones are weights.
_LARGEST_SHAPE_TENSOR = 128


def load(source: ModelSource) -> Graph:
    try:
        return _to_graph(_parse(source))
    except (DecodeError, checker.ValidationError, shape_inference.InferenceError) as error:
        raise InvalidModelError(f"not a valid ONNX model: {str(error).strip()}") from None


def _parse(source: ModelSource) -> onnx.ModelProto:
    if isinstance(source, onnx.ModelProto):
        return source
    if isinstance(source, bytes):
        return onnx.load_model_from_string(source)
    if isinstance(source, str | os.PathLike):
        return onnx.load_model(source, format="protobuf")
    raise InvalidArgumentError(
        f"the model must be a path, bytes or a ModelProto, not {type(source).__name__}"
    )


def _to_graph(model: onnx.ModelProto) -> Graph:
    if not model.graph.output:
        raise InvalidModelError("not a valid ONNX model: it has no outputs")
    initializers = {tensor.name: read_tensor(tensor) for tensor in model.graph.initializer}
    initializers |= {t.values.name: read_sparse_tensor(t) for t in model.graph.sparse_initializer}
    has_defaults = model.ir_version >= _IR_WITH_INPUT_DEFAULTS
    inputs = [v for v in model.graph.input if has_defaults or v.name not in initializers]

    outline = _outline(model, inputs, initializers)
    if outline.functions:
        outline = inliner.inline_local_functions(outline)
    opsets = _opsets(outline)
    nodes = tuple(_to_node(proto, opsets) for proto in outline.graph.node)
    outputs = tuple(value.name for value in model.graph.output)
    _check_order(nodes, {value.name for value in inputs} | set(initializers), outputs)

    types = _infer_types(outline)
    promised = {v.name: v.type for v in model.graph.output if v.type.tensor_type.HasField("shape")}
    types |= {name: type_of_array(array) for name, array in initializers.items()}
    types |= {value.name: value.type for value in inputs}
    return Graph(
        nodes, tuple(v.name for v in inputs), outputs, initializers, types, opsets, promised
    )


def _outline(
    model: onnx.ModelProto, inputs: list[onnx.ValueInfoProto], initializers: Mapping[str, Array]
) -> onnx.ModelProto:
    """A copy with inputs in place of the weights: onnx's own tools take at most 2 GiB."""
    outline = onnx.ModelProto(
        ir_version=max(model.ir_version, _IR_WITH_INPUT_DEFAULTS),
        opset_import=model.opset_import,
        functions=model.functions,
        graph=helper.make_graph(
            model.graph.node,
            "outline",
            inputs,
            model.graph.output,
            value_info=model.graph.value_info,
        ),
    )
    graph = outline.graph
    declared = {value.name for value in inputs}
    for name, array in initializers.items():
        if name in declared:
            continue
        if array.size <= _LARGEST_SHAPE_TENSOR:
            graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        else:
            graph.input.append(helper.make_value_info(name, type_of_array(array)))
    # Shapes that an exporter recorded go stale when someone makes an input dynamic.
    for value in (*graph.value_info, *graph.output):
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    for entry in (*outline.opset_import, *graph.node):
        if entry.domain == "ai.onnx":
            entry.domain = ""
    return outline


def _opsets(model: onnx.ModelProto) -> dict[str, int]:
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    if opsets.get("", 0) > defs.onnx_opset_version():
        raise InvalidModelError(
            f"the model uses opset {opsets['']}, and onnx {onnx.__version__} knows opsets up to "
            f"{defs.onnx_opset_version()}; upgrade onnx"
        )
    return opsets


def _to_node(proto: onnx.NodeProto, opsets: Mapping[str, int]) -> Node:
    if proto.domain not in opsets:
        raise InvalidModelError(f"the model imports no opset for {Node(proto, 0).label}")
    try:
        schema = defs.get_schema(proto.op_type, opsets[proto.domain], proto.domain)
    except defs.SchemaError:
        return Node(proto, opsets[proto.domain])  # A provider may know it.
    # Out of its graph, the checker would take a subgraph's outer names for undefined ones.
    if not any(subgraphs(proto)):
        context = checker.C.CheckerContext()
        context.ir_version = onnx.IR_VERSION
        context.opset_imports = dict(opsets)
        checker.check_node(proto, context)
    return Node(proto, schema.since_version)


def _check_order(nodes: tuple[Node, ...], given: set[str], outputs: tuple[str, ...]) -> None:
    defined = set(given)
    for node in nodes:
        for name in node.reads:
            if name not in defined:
                raise InvalidModelError(
                    f"{node.label} reads {name!r}, which nothing before it sets"
                )
        for name in node.writes:
            if name in defined:
                raise InvalidModelError(f"{node.label} sets {name!r}, which is already set")
            defined.add(name)
    for name in outputs:
        if name not in defined:
            raise InvalidModelError(f"nothing sets the output {name!r}")


def _infer_types(outline: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    for value in outline.graph.input:
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.dim_value < 0:
                dimension.ClearField("dim_value")
    graph = shape_inference.infer_shapes(outline, check_type=True, strict_mode=True).graph
    return {value.name: value.type for value in (*graph.value_info, *graph.output)}

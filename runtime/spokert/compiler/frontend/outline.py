"""The model as onnx's own tools see it: without its weights, and without stale shapes."""

from collections.abc import Iterable, Mapping

import onnx
from onnx import helper

from spokert.compiler.frontend.local_functions import inline_local_functions
from spokert.compiler.frontend.sorting import sort_nodes
from spokert.compiler.ir.graph import all_nodes, subgraphs, type_of_array
from spokert.compiler.ir.inference import LARGEST_SHAPE_TENSOR
from spokert.values import Array

# Before this IR version every initializer had to be listed as an input, and was still a constant.
IR_WITH_INPUT_DEFAULTS = 4


def outline_of(
    model: onnx.ModelProto, inputs: list[onnx.ValueInfoProto], initializers: Mapping[str, Array]
) -> onnx.ModelProto:
    """A copy with inputs in place of the weights: onnx's own tools take at most 2 GiB."""
    outline = onnx.ModelProto(
        ir_version=max(model.ir_version, IR_WITH_INPUT_DEFAULTS),
        opset_import=model.opset_import,
        functions=model.functions,
        graph=helper.make_graph(
            [], "outline", inputs, model.graph.output, value_info=model.graph.value_info
        ),
    )
    graph = outline.graph
    # In place, and not with `extend`: each copy of a forest's attributes takes megabytes.
    for node in model.graph.node:
        graph.node.add().CopyFrom(node)
    declared = {value.name for value in inputs}
    for name, array in initializers.items():
        if name in declared:
            continue
        if array.size <= LARGEST_SHAPE_TENSOR:
            graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        else:
            graph.input.append(helper.make_value_info(name, type_of_array(array)))
    _shorten_domains(outline)
    _import_onnxruntime_domain(outline)
    for owner in (graph, *outline.functions):
        sort_nodes(owner)
    outline = inline_local_functions(outline)
    _forget_recorded_shapes(outline.graph)
    return outline


def _shorten_domains(model: onnx.ModelProto) -> None:
    """ONNX's own domain has two names, and its tools know only the empty one."""
    entries: list[onnx.OperatorSetIdProto | onnx.NodeProto] = [*model.opset_import]
    entries += all_nodes(model.graph.node)
    for function in model.functions:
        entries += (*function.opset_import, *all_nodes(function.node))
    for entry in entries:
        if entry.domain == "ai.onnx":
            entry.domain = ""


def _import_onnxruntime_domain(model: onnx.ModelProto) -> None:
    """onnxruntime takes it as imported, so its optimiser adds such nodes without importing it."""
    domain = "com.microsoft"
    is_used = any(node.domain == domain for node in all_nodes(model.graph.node))
    if is_used and all(entry.domain != domain for entry in model.opset_import):
        model.opset_import.append(helper.make_opsetid(domain, 1))


def _forget_recorded_shapes(graph: onnx.GraphProto) -> None:
    _forget_shapes((*graph.value_info, *graph.output))
    for node in all_nodes(graph.node):
        for body in subgraphs(node):
            _forget_shapes(body.value_info)
            if node.op_type == "Loop":
                # What it carries may change size. What it stacks needs a shape for zero trips.
                _forget_extents((*body.input, *body.output[: len(node.input) - 1]))
            else:
                _forget_shapes((*body.input, *body.output))


def _forget_shapes(values: Iterable[onnx.ValueInfoProto]) -> None:
    """Shapes that an exporter recorded go stale when someone makes an input dynamic."""
    for value in values:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")


def _forget_extents(values: Iterable[onnx.ValueInfoProto]) -> None:
    for value in values:
        for dimension in value.type.tensor_type.shape.dim:
            dimension.Clear()

"""Reads and checks an ONNX model, and works out the type of each value."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import checker, defs, helper, inliner, shape_inference

from spokert.compiler.custom import definitions, operators_in
from spokert.compiler.graph import Graph, Node, subgraphs, type_of_array
from spokert.compiler.inference import LARGEST_SHAPE_TENSOR, find_schema
from spokert.compiler.source import ModelSource, read_model
from spokert.errors import InvalidModelError
from spokert.interface import ModelMetadata
from spokert.plugins import Plugin, complete
from spokert.values import Array

# Before this IR version every initializer had to be listed as an input, and was still a constant.
_IR_WITH_INPUT_DEFAULTS = 4


def load(source: ModelSource, plugins: Sequence[Plugin] = ()) -> Graph:
    """`plugins` are the session's own. The graph also has the installed ones that it needs."""
    try:
        return _with_plugins(_to_graph(*read_model(source)), plugins)
    except UnicodeDecodeError as error:  # onnx's message quotes bytes of the model.
        message = error.object.decode(errors="replace").strip()
        raise InvalidModelError(f"not a valid ONNX model: {message}") from None
    except (DecodeError, checker.ValidationError, shape_inference.InferenceError) as error:
        raise InvalidModelError(f"not a valid ONNX model: {str(error).strip()}") from None


def _to_graph(model: onnx.ModelProto, initializers: Mapping[str, Array]) -> Graph:
    if not model.graph.output:
        raise InvalidModelError("not a valid ONNX model: it has no outputs")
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
    names = tuple(value.name for value in inputs)
    return Graph(nodes, names, outputs, initializers, types, opsets, promised, _metadata(model))


def _with_plugins(graph: Graph, given: Sequence[Plugin]) -> Graph:
    plugins = tuple(complete(given, operators_in(node.proto for node in graph.nodes)))
    graph = replace(graph, plugins=plugins, custom=definitions(plugins, graph.opsets))
    nodes = (
        replace(node, version=custom.version)
        if (custom := graph.definition_of(node.proto))
        else node
        for node in graph.nodes
    )
    return replace(graph, nodes=tuple(nodes))


def _metadata(model: onnx.ModelProto) -> ModelMetadata:
    def text(field: str | bytes) -> str:
        """Protobuf gives bytes for a string that is not UTF-8."""
        return field.decode(errors="replace") if isinstance(field, bytes) else field

    return ModelMetadata(
        producer_name=text(model.producer_name),
        graph_name=text(model.graph.name),
        domain=text(model.domain),
        description=text(model.doc_string),
        graph_description=text(model.graph.doc_string),
        version=model.model_version,
        custom_metadata_map={text(each.key): text(each.value) for each in model.metadata_props},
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
        if array.size <= LARGEST_SHAPE_TENSOR:
            graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        else:
            graph.input.append(helper.make_value_info(name, type_of_array(array)))
    _forget_shapes((*graph.value_info, *graph.output))
    for entry in outline.opset_import:
        if entry.domain == "ai.onnx":
            entry.domain = ""
    _normalize(graph.node)
    return outline


def _normalize(nodes: Iterable[onnx.NodeProto]) -> None:
    for node in nodes:
        if node.domain == "ai.onnx":
            node.domain = ""
        for graph in subgraphs(node):
            _forget_shapes(graph.value_info)
            if node.op_type == "Loop":
                # What it carries may change size. What it stacks needs a shape for zero trips.
                _forget_extents((*graph.input, *graph.output[: len(node.input) - 1]))
            else:
                _forget_shapes((*graph.input, *graph.output))
            _normalize(graph.node)


def _forget_shapes(values: Iterable[onnx.ValueInfoProto]) -> None:
    """Shapes that an exporter recorded go stale when someone makes an input dynamic."""
    for value in values:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")


def _forget_extents(values: Iterable[onnx.ValueInfoProto]) -> None:
    for value in values:
        for dimension in value.type.tensor_type.shape.dim:
            dimension.Clear()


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
    schema = find_schema(proto.op_type, opsets[proto.domain], proto.domain)
    if schema is None:
        return Node(proto, opsets[proto.domain])  # A provider may know it.
    # Out of its graph, the checker would take a subgraph's outer names for undefined ones.
    for graph in subgraphs(proto):
        for inner in graph.node:
            _to_node(inner, opsets)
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
    # A branch that these shapes never take need not make sense for them.
    is_strict = not any(graph for node in outline.graph.node for graph in subgraphs(node))
    graph = shape_inference.infer_shapes(outline, check_type=True, strict_mode=is_strict).graph
    return {value.name: value.type for value in (*graph.value_info, *graph.output)}

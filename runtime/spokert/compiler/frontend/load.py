"""Reads an ONNX model into a checked graph, with the type of each value."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import checker, shape_inference

from spokert.compiler.frontend.checks import check_names, check_nodes, check_order, checked_opsets
from spokert.compiler.frontend.model_types import with_inferred_types
from spokert.compiler.frontend.outline import IR_WITH_INPUT_DEFAULTS, outline_of
from spokert.compiler.frontend.source import ModelSource, read_model
from spokert.compiler.ir.custom import definitions
from spokert.compiler.ir.graph import Graph, Node, all_nodes, own_copy, type_of_array
from spokert.compiler.ir.inference import version_of
from spokert.errors import InvalidModelError, InvalidProtobufError, SpokertError
from spokert.interface import ModelMetadata
from spokert.plugins import Plugin, complete
from spokert.values import Array

# onnx raises the last for an element type that it does not know.
_COMPLAINTS = (checker.ValidationError, shape_inference.InferenceError, ValueError)


def load(source: ModelSource, plugins: Sequence[Plugin] = ()) -> Graph:
    """`plugins` are the session's own. The graph also has the installed ones that it needs."""
    with reporting_invalid_models():
        return _with_plugins(_to_graph(*read_model(source)), plugins)


@contextmanager
def reporting_invalid_models() -> Iterator[None]:
    """Turn the errors of onnx and protobuf into spokert's."""
    try:
        yield
    except DecodeError as error:
        raise InvalidProtobufError(f"not a valid ONNX model: {str(error).strip()}") from None
    except UnicodeDecodeError as error:  # onnx's message quotes bytes of the model.
        message = error.object.decode(errors="replace").strip()
        raise InvalidModelError(f"not a valid ONNX model: {message}") from None
    except SpokertError:
        raise
    except _COMPLAINTS as error:
        raise InvalidModelError(f"not a valid ONNX model: {str(error).strip()}") from None


def _to_graph(
    model: onnx.ModelProto, initializers: Mapping[str, Array], data_files: tuple[str, ...]
) -> Graph:
    if not model.graph.output:
        raise InvalidModelError("not a valid ONNX model: it has no outputs")
    check_names(model)
    has_defaults = model.ir_version >= IR_WITH_INPUT_DEFAULTS
    inputs = [v for v in model.graph.input if has_defaults or v.name not in initializers]

    outline = outline_of(model, inputs, initializers)
    opsets = checked_opsets(outline)
    check_nodes(outline.graph.node, opsets)
    nodes = tuple(Node(proto, version_of(proto, opsets)) for proto in outline.graph.node)
    outputs = tuple(value.name for value in model.graph.output)
    check_order(nodes, {value.name for value in inputs} | set(initializers), outputs)

    promised = {
        v.name: own_copy(v.type) for v in model.graph.output if v.type.tensor_type.HasField("shape")
    }
    types = {name: type_of_array(array) for name, array in initializers.items()}
    types |= {value.name: own_copy(value.type) for value in inputs}
    names = tuple(value.name for value in inputs)
    graph = Graph(
        nodes, names, outputs, initializers, types, opsets, promised, _metadata(model), data_files
    )
    return with_inferred_types(graph, outline)


def _with_plugins(graph: Graph, given: Sequence[Plugin]) -> Graph:
    protos = all_nodes(node.proto for node in graph.nodes)
    plugins = tuple(complete(given, ((proto.domain, proto.op_type) for proto in protos)))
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

"""Gives a graph static shapes, which are the only ones that TVM can schedule and tune."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from onnx import helper

from spokert.compiler.ir.graph import Graph
from spokert.compiler.ir.inference import infer_node
from spokert.errors import ExecutionError
from spokert.providers.tvm.settings import Shape, cannot_start


def static_shape(graph: Graph, name: str) -> Shape | None:
    shape = graph.type_of(name).shape
    sizes = tuple(size for size in shape or () if isinstance(size, int) and size >= 0)
    return sizes if sizes == shape else None


def static_inputs(graph: Graph) -> tuple[Shape, ...] | None:
    """The shapes of the inputs, if all of them are known."""
    shapes = tuple(s for name in graph.inputs if (s := static_shape(graph, name)) is not None)
    return shapes if len(shapes) == len(graph.inputs) else None


def fix_inputs(graph: Graph, shapes: Mapping[str, Shape]) -> Graph:
    """The model, as if it had declared these shapes."""
    for name, shape in shapes.items():
        if name not in graph.inputs:
            raise cannot_start(f"the model has no input {name!r}; it has {list(graph.inputs)}")
        declared = graph.type_of(name)
        if declared.dtype is None or not _fits(shape, declared.shape):
            raise cannot_start(
                f"input {name!r} cannot have the shape {list(shape)}: the model declares "
                f"{declared.name}{list(declared.shape or ())}"
            )
    return _with_shapes(graph, shapes)


def with_static_shapes(graph: Graph, inputs: Sequence[Shape]) -> Graph:
    """A partition in which every value has the shape that follows from those of the inputs."""
    graph = _with_shapes(graph, dict(zip(graph.inputs, inputs, strict=True)))
    types = {name: graph.types[name] for name in (*graph.inputs, *graph.initializers)}
    graph = replace(graph, types=types)
    for node in graph.nodes:
        types.update(infer_node(node, graph))
        if any(static_shape(graph, name) is None for name in node.writes):
            given = [list(static_shape(graph, name) or ()) for name in node.reads]
            raise ExecutionError(f"{node.label} cannot take inputs of the shapes {given}")
    return graph


def _fits(shape: Shape, declared: Sequence[int | str | None] | None) -> bool:
    return declared is None or (
        len(shape) == len(declared)
        and all(a == b for a, b in zip(shape, declared, strict=True) if isinstance(b, int))
    )


def _with_shapes(graph: Graph, shapes: Mapping[str, Shape]) -> Graph:
    types = {
        name: helper.make_tensor_type_proto(graph.types[name].tensor_type.elem_type, shape)
        for name, shape in shapes.items()
    }
    return replace(graph, types={**graph.types, **types})

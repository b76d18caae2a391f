"""The types of one node's outputs, by ONNX's rules, a plugin's or the kernel's own."""

from collections.abc import Mapping
from functools import cache

import onnx
from onnx import checker, defs, helper, numpy_helper, shape_inference

from spokert.compiler.ir.custom import infer_custom
from spokert.compiler.ir.graph import Graph, Node, all_nodes, own_copy, subgraphs
from spokert.compiler.ir.kernel_shapes import has_kernel_rule, kernel_types
from spokert.values import CODES, Array

# Inference reads the values of tensors that hold shapes and axes. Larger ones are weights.
LARGEST_SHAPE_TENSOR = 128
# Elsewhere onnx may refuse shapes that exporters write and the kernels take.
_SHAPES_BEYOND_DISPUTE = {"Add", "Concat", "Div", "MatMul", "Mul", "Sub", "Transpose"}


@cache
def find_schema(op_type: str, opset: int, domain: str) -> defs.OpSchema | None:
    try:
        return defs.get_schema(op_type, opset, domain)
    except defs.SchemaError:
        return None


def schema_of(node: Node) -> defs.OpSchema | None:
    return find_schema(node.proto.op_type, node.version, node.proto.domain)


def version_of(proto: onnx.NodeProto, opsets: Mapping[str, int]) -> int:
    opset = opsets[proto.domain]
    schema = find_schema(proto.op_type, opset, proto.domain)
    return schema.since_version if schema else opset  # A provider may know what ONNX does not.


def infer_node(node: Node, graph: Graph) -> dict[str, onnx.TypeProto]:
    """If onnx refuses the inputs' shapes, the outputs get none, and the kernel decides."""
    if operator := graph.definition_of(node.proto):
        if any(graph.type_of(name).name == "unknown" for name in node.reads):
            return {}
        arrays = {n: a for n, a in _small_constants(node, graph).items() if a.dtype in CODES}
        return infer_custom(node, operator, graph, arrays)
    if has_kernel_rule(node, graph):
        return kernel_types(node, graph)
    found = _ask_onnx(node, graph)
    if found is not None and not overrules_onnx(node, graph):
        return found
    found = found or _ask_onnx(node, graph, with_shapes=False) or {}
    return {name: without_shape(new) for name, new in found.items()}


def overrules_onnx(node: Node, graph: Graph) -> bool:
    """Whether onnx may be wrong about the shapes of the node, or of one in its subgraphs."""
    inner = (proto for body in subgraphs(node.proto) for proto in all_nodes(body.node))
    return has_kernel_rule(node, graph) or any(has_kernel_rule(Node(p, 0), graph) for p in inner)


def is_invalid(node: Node, graph: Graph) -> bool:
    """Whether onnx refuses the node for a reason that no kernel could overrule."""
    if overrules_onnx(node, graph):
        return False
    found = _ask_onnx(node, graph, with_shapes=node.operator in _SHAPES_BEYOND_DISPUTE)
    if found is None:
        return node.operator in _SHAPES_BEYOND_DISPUTE or _ask_onnx(node, graph) is None
    declared = ((graph.types.get(name, new), new) for name, new in found.items())
    codes = ((old.tensor_type.elem_type, new.tensor_type.elem_type) for old, new in declared)
    return any(old and new and old != new for old, new in codes)


def without_shape(declared: onnx.TypeProto) -> onnx.TypeProto:
    copy = own_copy(declared)
    inner = copy
    while (kind := inner.WhichOneof("value")) in ("sequence_type", "optional_type"):
        inner = getattr(inner, kind).elem_type
    if kind == "tensor_type":
        inner.tensor_type.ClearField("shape")
    return copy


def _ask_onnx(
    node: Node, graph: Graph, *, with_shapes: bool = True
) -> dict[str, onnx.TypeProto] | None:
    """None if it refuses the node."""
    schema = schema_of(node)
    if schema is None or node.bodies or any(name not in graph.types for name in node.reads):
        return {}
    if _encloses_unknown_operator(node.proto, node.opsets or graph.opsets):
        return {}  # Asked about one such node, onnx 1.19 crashes the process.
    types = {name: graph.types[name] for name in node.reads}
    if not all(each.WhichOneof("value") for each in types.values()):
        return {}
    if with_shapes:
        data = {n: numpy_helper.from_array(a, n) for n, a in _small_constants(node, graph).items()}
    else:
        data, types = {}, {name: without_shape(each) for name, each in types.items()}
    opsets = [helper.make_opsetid(*entry) for entry in (node.opsets or graph.opsets).items()]
    try:
        found = shape_inference.infer_node_outputs(
            schema, node.proto, types, data, opset_imports=opsets
        )
    except (checker.ValidationError, shape_inference.InferenceError, ValueError):
        return None
    return {name: new for name, new in found.items() if name}


def _encloses_unknown_operator(proto: onnx.NodeProto, opsets: Mapping[str, int]) -> bool:
    return any(
        find_schema(inner.op_type, opsets.get(inner.domain, 0), inner.domain) is None
        for body in subgraphs(proto)
        for inner in all_nodes(body.node)
    )


def _small_constants(node: Node, graph: Graph) -> dict[str, Array]:
    arrays = {name: graph.initializers[name] for name in node.reads if graph.is_constant(name)}
    return {name: array for name, array in arrays.items() if array.size <= LARGEST_SHAPE_TENSOR}


def merge_types(old: onnx.TypeProto | None, new: onnx.TypeProto) -> onnx.TypeProto:
    """All that two true descriptions of one value say."""
    if old is None or old.WhichOneof("value") is None:
        return new
    if old == new or not new.tensor_type.HasField("shape"):
        return old
    merged = onnx.TypeProto()
    merged.CopyFrom(new)
    known, found = old.tensor_type.shape.dim, merged.tensor_type.shape.dim
    if len(known) == len(found):
        for before, after in zip(known, found, strict=True):
            if not after.HasField("dim_value") and before.WhichOneof("value"):
                after.CopyFrom(before)
    return merged

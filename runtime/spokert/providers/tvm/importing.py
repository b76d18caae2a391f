"""From a graph with static shapes to a Relax module, through TVM's ONNX importer."""

import tvm
from onnx import helper
from tvm import relax
from tvm.relax.frontend.onnx import onnx_frontend
from tvm_ffi import structural_equal

from spokert.compiler.emit.export import to_model
from spokert.compiler.ir.graph import Graph
from spokert.errors import ExecutionError
from spokert.providers.tvm.float16 import widen_float16
from spokert.providers.tvm.shapes import static_shape


def to_relax(graph: Graph) -> tvm.IRModule:
    proto = to_model(graph).graph
    widen_float16(proto, graph)
    for node in proto.node:
        # Relax's dropout gives a tuple, on which the change of layout fails.
        if node.op_type == "Dropout" and len(node.output) == 1:
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output))
    importer = onnx_frontend.ONNXGraphImporter({}, "float32", sanitize=False)
    try:
        module = importer.from_onnx(proto, graph.opsets[""])
    except Exception:
        importer.bb._end_block()  # TVM writes to stderr about a block that is left open.
        raise
    _check_outputs(module["main"].ret_ty, graph)
    return module


def _check_outputs(result: relax.Type, graph: Graph) -> None:
    """The importer ignores what it does not know, which often shows in a type or a shape."""
    fields = result.fields if isinstance(result, relax.TupleType) else [result]
    for name, found in zip(graph.outputs, fields, strict=True):
        shape, dtype = static_shape(graph, name), str(graph.type_of(name).dtype)
        if not structural_equal(found, relax.TensorType(shape, dtype)):
            raise ExecutionError(f"TVM makes {name!r} a {found}, not {dtype} of shape {shape}")

"""Writes a graph as an ONNX model, for providers whose makers' tools read ONNX."""

from collections.abc import Sequence

import onnx
from onnx import helper, numpy_helper

from spokert.compiler.graph import Graph

# From this IR version on, an initializer need not be an input.
_OLDEST_IR = 4


def to_model(graph: Graph) -> onnx.ModelProto:
    """The graph with its constants. An input stays an input, even if it has a default."""

    def declare(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
        return [onnx.ValueInfoProto(name=name, type=graph.types.get(name)) for name in names]

    used = dict.fromkeys((*(name for node in graph.nodes for name in node.reads), *graph.outputs))
    proto = helper.make_graph(
        [node.proto for node in graph.nodes],
        "partition",
        declare(graph.inputs),
        declare(graph.outputs),
        [numpy_helper.from_array(graph.initializers[n], n) for n in used if graph.is_constant(n)],
    )
    opsets = [helper.make_opsetid(*entry) for entry in sorted(graph.opsets.items())]
    ir_version = max(helper.find_min_ir_version_for(opsets, ignore_unknown=True), _OLDEST_IR)
    return onnx.ModelProto(ir_version=ir_version, opset_import=opsets, graph=proto)

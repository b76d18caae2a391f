"""Cuts a partition out, and writes it as an ONNX model for the tools that read ONNX."""

from collections.abc import Sequence
from dataclasses import replace

import onnx
from onnx import helper, numpy_helper

from spokert.compiler.ir.graph import Graph, Node

# From this IR version on, an initializer need not be an input.
_OLDEST_IR = 4


def cut_out(graph: Graph, nodes: Sequence[Node]) -> Graph:
    """Some of a graph's nodes as a graph of their own, which takes its constants along."""
    written = dict.fromkeys(name for node in nodes for name in node.writes)
    inside = set(map(id, nodes))
    wanted = {name for node in graph.nodes if id(node) not in inside for name in node.reads}
    wanted.update(graph.outputs)
    outer = dict.fromkeys(name for node in nodes for name in node.reads if name not in written)
    constants = {name: graph.initializers[name] for name in outer if graph.is_constant(name)}
    return replace(
        graph,
        nodes=tuple(nodes),
        inputs=tuple(name for name in outer if name not in constants),
        outputs=tuple(name for name in written if name in wanted),
        initializers=constants,
    )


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

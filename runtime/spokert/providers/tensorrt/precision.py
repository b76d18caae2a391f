"""Moves a graph's layers to float16. TensorRT 11 computes in just the types that a model names."""

from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Graph, Node
from spokert.compiler.ir.scopes import copy_of
from spokert.compiler.ir.traversal import drop_unused
from spokert.values import Array

_PRODUCTS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
# These stay in float16 when their data is. Sums, norms and Softmax need the range of float32.
_FOLLOWERS = {
    *("Add", "AveragePool", "BatchNormalization", "Clip", "Concat", "Flatten", "LeakyRelu"),
    *("MaxPool", "Relu", "Reshape", "Sigmoid", "Squeeze", "Tanh", "Transpose", "Unsqueeze"),
}
_LARGEST = float(np.finfo(np.float16).max)


def in_float16(graph: Graph) -> Graph:
    """Inputs and outputs keep their types."""
    narrower = _Narrower(graph)
    nodes = [new for node in graph.nodes for new in narrower.rewrite(node)]
    return drop_unused(narrower.builder.finish(nodes))


class _Narrower:
    def __init__(self, graph: Graph) -> None:
        self.builder = Builder(graph)
        self._halves: dict[str, str] = {}
        self._computed: set[str] = set()

    def rewrite(self, node: Node) -> list[Node]:
        """Each result is cast back. The casts that nothing reads are dropped later."""
        reads, writes = (
            [name for name in side if self.builder.element_type(name) == TensorProto.FLOAT]
            for side in (node.reads, node.writes)
        )
        if not self._gains(node, reads):
            return [node]
        casts = [cast for name in reads if name not in self._halves for cast in self._narrow(name)]
        self._halves |= {name: self._twin(name) for name in writes}
        self._computed.update(writes)
        proto = copy_of(node.proto)
        for names in (proto.input, proto.output):
            names[:] = [self._halves.get(name, name) for name in names]
        back = [self._cast(self._halves[name], name) for name in writes]
        return [*casts, replace(node, proto=proto), *back]

    def _gains(self, node: Node, reads: list[str]) -> bool:
        graph = self.builder.graph
        data = [name for name in reads if not graph.is_constant(name)]
        follows = node.operator in _FOLLOWERS and self._computed.issuperset(data)
        if not data or not (follows or node.operator in _PRODUCTS):
            return False
        return all(_fits(graph.initializers[name]) for name in reads if name not in data)

    def _narrow(self, name: str) -> list[Node]:
        half = self._halves[name] = self._twin(name)
        if (constant := self.builder.graph.constant(name)) is None:
            return [self._cast(name, half)]
        self.builder.define(half, constant.astype(np.float16))
        return []

    def _twin(self, name: str) -> str:
        half = self.builder.fresh(name)
        self.builder.declare(half, helper.make_tensor_type_proto(TensorProto.FLOAT16, None))
        return half

    def _cast(self, source: str, target: str) -> Node:
        to = self.builder.element_type(target)
        return self.builder.adopt(helper.make_node("Cast", [source], [target], to=to))


def _fits(array: Array) -> bool:
    return bool(array.min(initial=0) >= -_LARGEST and array.max(initial=0) <= _LARGEST)

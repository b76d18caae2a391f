"""The Reference provider: onnx's own evaluator, which is slow but knows nearly every operator."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from spokert.compiler.export import to_model
from spokert.compiler.graph import Graph, Node
from spokert.options import ProviderOptions
from spokert.providers.options import read_options
from spokert.providers.protocol import CompiledGraph, PythonProvider
from spokert.providers.registry import REFERENCE
from spokert.values import Array


def create(options: ProviderOptions) -> "ReferenceProvider":
    read_options(REFERENCE, options, {})
    return ReferenceProvider()


class ReferenceProvider(PythonProvider):
    name = REFERENCE

    def accepts(self, node: Node, graph: Graph) -> bool:
        alone = replace(
            graph, nodes=(node,), inputs=node.reads, outputs=node.writes, initializers={}
        )
        try:
            _evaluator(alone)
        except RuntimeError:  # It has several errors for an unknown operator, all of this kind.
            return False
        return True

    def compile(self, graph: Graph) -> CompiledGraph:
        evaluator, names = _evaluator(graph), graph.inputs
        lock = threading.Lock()  # Some of its operators keep state during a run.

        def run(inputs: Sequence[Any]) -> Sequence[Any]:
            with lock:
                return list(evaluator.run(None, dict(zip(names, inputs, strict=True))))

        return run


class Softmax(OpRun):
    """Softmax before opset 13. The evaluator's own has the later meaning in every opset."""

    def _run(self, x: Array, **_: object) -> tuple[Array]:
        axis = next((given.i for given in self.onnx_node.attribute if given.name == "axis"), 1)
        rows = x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
        powers = np.exp(rows - rows.max(axis=1, keepdims=True, initial=-np.inf))
        return ((powers / powers.sum(axis=1, keepdims=True)).reshape(x.shape),)


def _evaluator(graph: Graph) -> ReferenceEvaluator:
    corrections: list[type[OpRun]] = [Softmax] if graph.opsets.get("", 0) < 13 else []
    return ReferenceEvaluator(to_model(graph).graph, opsets=dict(graph.opsets), new_ops=corrections)

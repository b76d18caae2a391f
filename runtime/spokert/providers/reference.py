"""The Reference provider: onnx's own evaluator, which is slow but knows nearly every operator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from spokert.compiler.emit.export import to_model
from spokert.compiler.ir.graph import Graph, Node
from spokert.locks import ForkSafeLock
from spokert.logs import logger
from spokert.options import ProviderOptions
from spokert.providers.options import read_options
from spokert.providers.protocol import CompiledGraph, PythonProvider
from spokert.providers.registry import REFERENCE
from spokert.values import OPAQUE

if TYPE_CHECKING:
    from onnx.reference import ReferenceEvaluator


def create(options: ProviderOptions) -> "ReferenceProvider":
    read_options(REFERENCE, options, {})
    return ReferenceProvider()


class ReferenceProvider(PythonProvider):
    name = REFERENCE

    def accepts(self, node: Node, graph: Graph) -> bool:
        try:
            _evaluator(graph.alone(node))
        except Exception as error:  # An unknown operator or an odd attribute may raise any kind.
            logger.debug("%s refuses %s: %s", REFERENCE, node.label, error)
            return False
        return True

    def compile(self, graph: Graph) -> CompiledGraph:
        evaluator, names = _evaluator(graph), graph.inputs
        is_opaque = [graph.type_of(name).code == OPAQUE for name in graph.outputs]
        lock = ForkSafeLock()  # Some of its operators keep state during a run.

        def run(inputs: Sequence[Any]) -> Sequence[Any]:
            with lock:
                results = evaluator.run(None, dict(zip(names, inputs, strict=True)))
            pairs = zip(results, is_opaque, strict=True)
            return [_detached(value) if opaque else value for value, opaque in pairs]

        return run


def _detached(value: Any) -> Any:
    """Copy a result that the executor will not copy. It may be a constant, or a view of one."""
    if isinstance(value, np.ndarray):
        return value.astype(object) if value.dtype.kind == "U" else value.copy()
    if isinstance(value, list):
        return [_detached(element) for element in value]
    return dict(value) if isinstance(value, dict) else value


def _evaluator(graph: Graph) -> "ReferenceEvaluator":
    # Every default session has this provider, and few need it.
    from onnx.reference import ReferenceEvaluator

    from spokert.providers.corrections import corrections

    opsets = dict(graph.opsets)
    return ReferenceEvaluator(to_model(graph).graph, opsets=opsets, new_ops=corrections(opsets))

"""Turns partitions into the executor's steps: one for a native node, one for a Python partition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from spokert import _native
from spokert.compiler.emit.export import cut_out
from spokert.compiler.emit.partition import ControlFlow, Partition
from spokert.compiler.emit.plan import Body, Step
from spokert.compiler.ir.graph import Graph, Node
from spokert.errors import ExecutionError, InvalidArgumentError
from spokert.providers.native import NativeProvider
from spokert.providers.protocol import Provider, PythonProvider
from spokert.values import NativeArray, from_native

_NativeFunction: TypeAlias = Callable[[list[NativeArray]], list[NativeArray]]

_MOST_LABELS = 8


@dataclass(frozen=True)
class Program:
    steps: Sequence[Step]
    providers: Sequence[tuple[_native.Provider, Mapping[str, str]]]
    """The C table and the options of each provider."""


def build_program(
    graph: Graph, parts: Sequence[Partition | ControlFlow], providers: Sequence[Provider]
) -> Program:
    functions: dict[str, list[_NativeFunction]] = {}
    steps = _steps(graph, parts, functions)
    tables = [(p.table, p.options) for p in providers if isinstance(p, NativeProvider)]
    tables += [(_native.Provider.from_python(name, own), {}) for name, own in functions.items()]
    return Program(steps, tables)


def _steps(
    graph: Graph,
    parts: Sequence[Partition | ControlFlow],
    functions: dict[str, list[_NativeFunction]],
) -> list[Step]:
    """The steps of one scope. Adds to each Python provider's list of compiled partitions."""
    steps: list[Step] = []
    for part in parts:
        if isinstance(part, ControlFlow):
            bodies = {
                key: Body(b.inputs, b.outputs, _steps(graph.scope(b), part.bodies[key], functions))
                for key, b in part.node.bodies.items()
            }
            steps.append(replace(_node_step("", part.node), bodies=bodies))
        elif isinstance(part.provider, PythonProvider):
            subgraph = cut_out(graph, part.nodes)
            compiled = functions.setdefault(part.provider.name, [])
            steps.append(_partition_step(part.provider, subgraph, len(compiled)))
            compiled.append(_compile(part.provider, subgraph))
        else:
            steps += (_node_step(part.provider.name, node) for node in part.nodes)
    return steps


def _node_step(provider: str, node: Node) -> Step:
    proto = node.proto
    return Step(
        name=node.name,
        provider=provider,
        domain=proto.domain,
        op_type=proto.op_type,
        version=node.version,
        inputs=tuple(proto.input),
        outputs=tuple(proto.output),
        attributes=node.native_attributes or {},
    )


def _partition_step(provider: Provider, subgraph: Graph, index: int) -> Step:
    return Step(
        name=subgraph.nodes[0].name,
        provider=provider.name,
        domain="spokert",
        op_type="Partition",
        version=1,
        inputs=subgraph.inputs,
        outputs=subgraph.outputs,
        attributes={"index": np.array(index, np.int64)},
    )


def _compile(provider: PythonProvider, subgraph: Graph) -> _NativeFunction:
    function = provider.compile(subgraph)
    output_types = [subgraph.type_of(name) for name in subgraph.outputs]
    labels = [node.label for node in subgraph.nodes]
    if len(labels) > _MOST_LABELS:
        labels = [f"the {len(labels)} nodes from {labels[0]} to {labels[-1]}"]
    place = f"{provider.name} failed in {', '.join(labels)}"

    def run(inputs: list[NativeArray]) -> list[NativeArray]:
        try:
            results = function([from_native(value) for value in inputs])
            return [t.to_native(value) for t, value in zip(output_types, results, strict=True)]
        except InvalidArgumentError:
            raise
        except Exception as error:
            raise ExecutionError(f"{place}: {error}") from error

    return run

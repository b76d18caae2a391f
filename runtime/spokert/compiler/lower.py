"""Turns partitions into the executor's steps: one for a native node, one for a Python partition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from spokert import _native
from spokert.compiler.graph import Graph, Node
from spokert.compiler.partition import ControlFlow, Partition
from spokert.compiler.plan import Body, Step
from spokert.errors import ExecutionError
from spokert.providers.native import NativeProvider
from spokert.providers.protocol import Provider, PythonProvider
from spokert.values import NativeArray, from_native

_NativeFunction: TypeAlias = Callable[[list[NativeArray]], list[NativeArray]]


@dataclass(frozen=True)
class Program:
    steps: Sequence[Step]
    providers: Sequence[tuple[_native.Provider, Mapping[str, str]]]
    """The C table and the options of each provider."""


def lower(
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
    last_reader = {n: i for i, part in enumerate(parts) for x in part.nodes for n in x.reads}
    last_reader |= dict.fromkeys(graph.outputs, len(parts))

    steps: list[Step] = []
    for position, part in enumerate(parts):
        if isinstance(part, ControlFlow):
            bodies = {
                key: Body(b.inputs, b.outputs, _steps(graph.scope(b), part.bodies[key], functions))
                for key, b in part.node.bodies.items()
            }
            steps.append(replace(_node_step("", part.node), bodies=bodies))
        elif isinstance(part.provider, PythonProvider):
            written = [name for node in part.nodes for name in node.writes]
            outputs = [name for name in written if last_reader.get(name, position) > position]
            subgraph = _cut_out(graph, part.nodes, outputs)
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


def _cut_out(graph: Graph, nodes: tuple[Node, ...], outputs: Sequence[str]) -> Graph:
    """The nodes as a graph of their own, which takes its constants along."""
    written = {name for node in nodes for name in node.writes}
    outer = dict.fromkeys(name for node in nodes for name in node.reads if name not in written)
    constants = {name: graph.initializers[name] for name in outer if graph.is_constant(name)}
    inputs = tuple(name for name in outer if name not in constants)
    return replace(
        graph, nodes=nodes, inputs=inputs, outputs=tuple(outputs), initializers=constants
    )


def _compile(provider: PythonProvider, subgraph: Graph) -> _NativeFunction:
    function = provider.compile(subgraph)
    output_types = [subgraph.type_of(name) for name in subgraph.outputs]
    place = f"{provider.name} failed in {', '.join(node.label for node in subgraph.nodes)}"

    def run(inputs: list[NativeArray]) -> list[NativeArray]:
        try:
            results = function([from_native(value) for value in inputs])
            return [t.to_native(value) for t, value in zip(output_types, results, strict=True)]
        except Exception as error:
            raise ExecutionError(f"{place}: {error}") from error

    return run

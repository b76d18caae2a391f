"""The compiler's stages, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spokert import _native
from spokert.compiler.graph import Graph
from spokert.compiler.load import ModelSource, load
from spokert.compiler.lower import lower
from spokert.compiler.partition import Partition, partition
from spokert.compiler.passes import simplify
from spokert.compiler.plan import write_plan
from spokert.providers.protocol import Provider


@dataclass(frozen=True)
class Compilation:
    plan: memoryview
    tables: Sequence[tuple[_native.Provider, Mapping[str, str]]]
    """The C table and the options of each provider that the plan may name."""
    graph: Graph
    partitions: Sequence[Partition]


def compile_model(source: ModelSource, providers: Sequence[Provider]) -> Compilation:
    graph = simplify(load(source))
    partitions = partition(graph, providers)
    program = lower(graph, partitions, providers)
    return Compilation(write_plan(graph, program.steps), program.providers, graph, partitions)

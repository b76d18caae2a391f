"""The compiler's stages, in order."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from spokert import _native
from spokert.compiler.emit.partition import Partition, flatten, partition
from spokert.compiler.emit.plan import write_plan
from spokert.compiler.emit.program import build_program
from spokert.compiler.frontend.load import load
from spokert.compiler.frontend.source import ModelSource
from spokert.compiler.ir.graph import Graph, all_nodes
from spokert.compiler.ir.traversal import drop_unused, in_every_scope
from spokert.compiler.lowering.stacking import stack_in_loops
from spokert.compiler.optimize import optimize
from spokert.compiler.passes.claims import claim
from spokert.compiler.passes.cleanup import drop_final_copies, drop_unread_masks, merge_duplicates
from spokert.compiler.passes.dequantized import multiply_as_integers
from spokert.compiler.passes.float16 import widen_between_nodes, widen_sums_of_squares
from spokert.compiler.passes.legalize import legalize
from spokert.logs import logger
from spokert.options import GraphOptimizationLevel
from spokert.plan_cache import PlanRecord
from spokert.plugins import Plugin, is_custom_domain
from spokert.providers.objects import lone_zip_map, with_object_provider
from spokert.providers.protocol import Provider
from spokert.values import OPAQUE


@dataclass(frozen=True)
class Compilation:
    plan: memoryview
    tables: Sequence[tuple[_native.Provider, Mapping[str, str]]]
    """The C table and the options of each provider that the plan may name."""
    graph: Graph
    partitions: Sequence[Partition]
    record: PlanRecord | None
    """What a cache must keep beside the plan, or None if that would not be enough to run it."""

    @property
    def python_nodes(self) -> dict[str, list[str]]:
        """The labels of the nodes that went to each provider that is written in Python."""
        labels: dict[str, list[str]] = {}
        for part in self.partitions:
            if part.provider.runs_in_python:
                labels.setdefault(part.provider.name, []).extend(n.label for n in part.nodes)
        return labels


def compile_model(
    source: ModelSource,
    providers: Sequence[Provider],
    level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL,
    plugins: Sequence[Plugin] = (),
    *,
    weight_checksums: bool = True,
) -> Compilation:
    graph = load(source, plugins)
    protos = all_nodes(node.proto for node in graph.nodes)
    domains = sorted(filter(is_custom_domain, {proto.domain for proto in protos}))
    providers = [provider.with_plugins(graph.plugins) for provider in providers]
    for provider in providers:
        graph = provider.specialize(graph)
    if not providers[0].runs_in_python:
        graph = stack_in_loops(graph)
    is_optimized = level != GraphOptimizationLevel.ORT_DISABLE_ALL
    if is_optimized and providers[0].multiplies_integers:
        graph = multiply_as_integers(graph)
    providers = with_object_provider(providers)
    graph = claim(drop_unread_masks(graph), providers)
    graph = legalize(graph, providers)
    graph = in_every_scope(graph, lambda scope: widen_between_nodes(scope, providers))
    graph = in_every_scope(drop_final_copies(graph), merge_duplicates)
    if is_optimized:
        graph = in_every_scope(graph, lambda scope: optimize(scope, providers))
    graph = in_every_scope(graph, lambda scope: widen_sums_of_squares(scope, providers))
    graph = drop_unused(graph)
    parts = partition(graph, providers)
    _log_placements(flatten(parts))
    program = build_program(graph, parts, providers)
    graph = _with_promised_types(graph)
    plan = write_plan(graph, program.steps, weight_checksums=weight_checksums)
    record = _record(graph, flatten(parts), domains)
    return Compilation(plan, program.providers, _interface(graph), flatten(parts), record)


def _record(graph: Graph, partitions: Sequence[Partition], domains: list[str]) -> PlanRecord | None:
    in_python = [part for part in partitions if part.provider.runs_in_python]
    zip_maps = [
        zip_map
        for part in in_python
        if part.provider.is_internal and (zip_map := lone_zip_map(part.nodes, graph))
    ]
    given = (graph.type_of(name) for name in (*graph.inputs, *graph.initializers))
    if graph.plugins or len(zip_maps) < len(in_python) or any(t.code == OPAQUE for t in given):
        return None
    outputs = {name: graph.type_of(name) for name in graph.outputs}
    maps = {name: declared.name for name, declared in outputs.items() if declared.code == OPAQUE}
    return PlanRecord(graph.data_files, domains, zip_maps, maps)


def _log_placements(partitions: Sequence[Partition]) -> None:
    placed: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for part in partitions:
        placed[part.provider.name].update(node.operator for node in part.nodes)
    for provider, counts in placed.items():
        operators = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        logger.debug("%s runs %s", provider, operators)


def _with_promised_types(graph: Graph) -> Graph:
    """Describe the computed outputs as the model does, now that no pass will rely on it."""
    computed = graph.promised.keys() - {*graph.inputs, *graph.initializers}
    return replace(graph, types={**graph.types, **{n: graph.promised[n] for n in computed}})


def _interface(graph: Graph) -> Graph:
    """Without the weights, which the plan has now."""
    names = graph.initializers.keys() & {*graph.inputs, *graph.outputs}
    # Copies, because a session must not depend on the model's file.
    return replace(graph, initializers={name: graph.initializers[name].copy() for name in names})

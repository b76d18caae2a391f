"""Finds a model's kernels, and shares the trials out among them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import tvm
from tvm.s_tir import meta_schedule as ms

from spokert.compiler.ir.graph import Graph
from spokert.compiler.pipeline import compile_model
from spokert.errors import InvalidArgumentError, UnsupportedOperatorError
from spokert.options import SessionOptions
from spokert.providers.protocol import CompiledGraph
from spokert.providers.selection import select_providers
from spokert.providers.tvm.database import open_or_create_database
from spokert.providers.tvm.exclusive import exclusive_compiler
from spokert.providers.tvm.provider import TvmProvider
from spokert.providers.tvm.search import BATCH, KernelSearch
from spokert.providers.tvm.settings import Settings, logger
from spokert.providers.tvm.shapes import static_inputs, static_shape, with_static_shapes


@dataclass(frozen=True)
class Progress:
    trials: int
    kernel: str
    seconds: float
    """The sum of the best times of all kernels."""


def tune(model: Path, settings: Settings, folder: Path, trials: int) -> Iterator[Progress]:
    """Yields before the first trial and after each. The database is whole at every step."""
    collector = _Collector(replace(settings, tuning_file_path=None))
    tasks = _tasks(model, collector)
    database = open_or_create_database(folder).records
    cost_model = ms.cost_model.XGBModel(
        num_warmup_samples=2 * BATCH, num_tuning_cores=len(os.sched_getaffinity(0))
    )
    searches = [KernelSearch(t, collector.compiler.target, database, cost_model) for t in tasks]
    for search in searches:
        search.start()
    yield Progress(0, f"{len(searches)} kernels", _total_seconds(searches))
    for done, search in enumerate(islice(_trials(searches), trials), 1):
        yield Progress(done, search.name, _total_seconds(searches))


def _total_seconds(searches: list[KernelSearch]) -> float:
    return sum(search.calls * search.seconds for search in searches)


def _trials(searches: list[KernelSearch]) -> Iterator[KernelSearch]:
    """Each kernel gets batches in proportion to the time that it takes."""
    while remaining := [search for search in searches if not search.exhausted]:
        search = max(remaining, key=lambda s: s.calls * s.seconds / (1 + s.batches))
        for _ in search.try_batch():
            yield search


class _Collector(TvmProvider):
    """Takes the partitions that a session would compile."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.modules: list[tvm.IRModule] = []

    def specialize(self, graph: Graph) -> Graph:
        graph = super().specialize(graph)
        for name in graph.inputs:
            declared = graph.type_of(name)
            if declared.dtype is not None and static_shape(graph, name) is None:
                raise InvalidArgumentError(
                    f"input {name!r} has the dynamic shape {list(declared.shape or '?')}, but "
                    f"kernels are tuned for one shape; give it as --input-shape {name}=1,3,..."
                )
        return graph

    def compile(self, graph: Graph) -> CompiledGraph:
        if (shapes := static_inputs(graph)) is None:
            logger.warning("%s stays untuned: its shapes depend on data", graph.nodes[0].label)
        else:
            with exclusive_compiler():
                self.modules.append(self.compiler.fuse(with_static_shapes(graph, shapes)))
        return list  # Nothing runs it.


def _tasks(model: Path, collector: _Collector) -> list[ms.ExtractedTask]:
    compile_model(model, [collector, *select_providers(None, None, SessionOptions()).providers()])
    tasks = [
        task
        for module in collector.modules
        for task in ms.relax_integration.extract_tasks(module, collector.compiler.target)
        if _takes_any_values(task)
    ]
    if not tasks:
        raise UnsupportedOperatorError(f"TVM has no floating-point kernel to tune in {model}")
    return tasks


def _takes_any_values(task: ms.ExtractedTask) -> bool:
    """Trials run on made-up data, which would not do for indices or integer divisors."""
    arguments = ms.arg_info.ArgInfo.from_prim_func(task.dispatched[0]["main"])
    return all("int" not in str(argument.dtype) for argument in arguments)

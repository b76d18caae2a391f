"""MetaSchedule's search for one kernel.

TVM's own driver needs a linker for every trial, and neither reports nor stops between trials. So
this one builds and times the candidates itself, with LLVM's JIT.
"""

import math
import sys
from collections.abc import Iterator
from types import ModuleType

import numpy as np
import tvm
from tvm.s_tir import Schedule
from tvm.s_tir import meta_schedule as ms
from tvm.target import Target

from spokert.providers.tvm.exclusive import exclusive_compiler
from spokert.providers.tvm.schedule import default_schedule
from spokert.providers.tvm.settings import logger

BATCH = 8
"""The trials between two updates of the cost model."""

_POPULATION, _GENERATIONS = 64, 3
_MANY_TRIALS = 1 << 30
_REPEATS, _REPEAT_MILLISECONDS = 3, 15
_INTRINSICS = "tvm.s_tir.tensor_intrin"


class KernelSearch:
    def __init__(
        self, task: ms.ExtractedTask, target: Target, database: ms.Database, model: ms.CostModel
    ) -> None:
        self.name: str = task.task_name
        self.calls = int(task.weight)
        self.batches = 0
        self.exhausted = False
        self._kernel = task.dispatched[0]
        self._target, self._database, self._model = target, database, model
        self._workload = database.commit_workload(self._kernel)
        self._arguments = ms.arg_info.ArgInfo.from_prim_func(self._kernel["main"])
        self._context: ms.TuneContext | None = None
        self.seconds = self._recorded_seconds()
        """Of the best schedule so far."""

    def start(self) -> None:
        """The default schedule competes, so that tuning cannot make a kernel slower."""
        if math.isinf(self.seconds):
            self._measure(default_schedule(self._kernel["main"]))

    def try_batch(self) -> Iterator[None]:
        """Yields after each trial, when its record is in the database."""
        context = self._context = self._context or self._new_context()
        candidates = context.generate_measure_candidates() or []
        self.batches += 1
        self.exhausted = not candidates
        results = []
        for candidate in candidates:
            results.append(self._measure(candidate.sch))
            yield
        if candidates:
            context.notify_runner_results(candidates, results)
            self._model.update(context, candidates, results)

    def _recorded_seconds(self) -> float:
        best = self._database.get_top_k(self._workload, 1)
        return float(np.mean([float(s) for s in best[0].run_secs])) if best else math.inf

    def _new_context(self) -> ms.TuneContext:
        space = ms.space_generator.PostOrderApply(
            sch_rules="llvm", postprocs="llvm", mutator_probs="llvm"
        )
        strategy = ms.search_strategy.EvolutionarySearch(
            population_size=_POPULATION, init_min_unmeasured=BATCH, genetic_num_iters=_GENERATIONS
        )
        # A context imports the intrinsics of every device: most of a minute. These rules use none.
        sys.modules.setdefault(_INTRINSICS, ModuleType(_INTRINSICS))
        context = ms.TuneContext(
            self._kernel,
            target=self._target,
            space_generator=space,
            search_strategy=strategy,
            num_threads=int(self._target.attrs["num-cores"]),
            logger=logger.getChild("search"),
        )
        context.pre_tuning(_MANY_TRIALS, BATCH, database=self._database, cost_model=self._model)
        return context

    def _measure(self, schedule: Schedule) -> ms.runner.RunnerResult:
        try:
            seconds = self._time(schedule)
        except Exception as error:  # A candidate that TVM cannot build is only a lost trial.
            logger.debug("a schedule of %s failed: %s", self.name, error)
            return ms.runner.RunnerResult(None, str(error))
        self._database.commit_tuning_record(
            ms.database.TuningRecord(
                schedule.trace, self._workload, [seconds], self._target, self._arguments
            )
        )
        self.seconds = min(self.seconds, seconds)
        return ms.runner.RunnerResult([seconds], None)

    def _time(self, schedule: Schedule) -> float:
        """The fastest of a few timings, as other processes only ever add time."""
        with exclusive_compiler(), tvm.transform.PassContext(opt_level=3):
            built = tvm.tirx.build(schedule.mod, self._target)
        random = np.random.default_rng(0)
        tensors = [
            tvm.runtime.tensor(random.uniform(0.5, 1, tuple(each.shape)).astype(str(each.dtype)))
            for each in self._arguments
        ]
        timer = built.time_evaluator(
            "main", tvm.cpu(), number=1, repeat=_REPEATS, min_repeat_ms=_REPEAT_MILLISECONDS
        )
        return float(timer(*tensors).min)

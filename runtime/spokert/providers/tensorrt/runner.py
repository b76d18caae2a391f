"""Runs one partition, with an engine that suits each run's shapes."""

import threading
import weakref
from collections.abc import Sequence

from spokert.compiler.ir.graph import Graph
from spokert.errors import ExecutionError
from spokert.providers.tensorrt.building import EngineBuilder
from spokert.providers.tensorrt.driver import Gpu, Stream
from spokert.providers.tensorrt.engine import Engine
from spokert.providers.tensorrt.log import logger
from spokert.providers.tensorrt.profiles import Planner, Point, Profile, covers, includes
from spokert.values import Array

# There is more than one only where no single profile serves all runs. Each holds the weights.
_MOST_ENGINES = 4


class Runner:
    def __init__(self, builder: EngineBuilder, graph: Graph) -> None:
        self._builder = builder
        self._inputs, self._outputs = graph.inputs, graph.outputs
        self._model = builder.serialize(graph)
        self._planner = Planner(graph, builder.settings.ranges, builder.shape_tensors(self._model))
        self._engines: list[Engine] = []
        self._lock = threading.Lock()  # An execution context serves one run at a time.
        with builder.gpu.current():
            self._stream = Stream(builder.gpu.driver)
            weakref.finalize(self, _close, builder.gpu, self._engines, self._stream)
            if (profile := self._planner.fixed()) is not None:
                self._add(profile)
                self._model = b""  # It will not be built again, and it holds the weights.

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        feed = dict(zip(self._inputs, inputs, strict=True))
        point = self._planner.locate(feed)
        with self._lock, self._builder.gpu.current():
            return self._engine_for(point).run(feed, self._stream)

    def _engine_for(self, point: Point) -> Engine:
        for engine in self._engines:
            if covers(engine.profile, point):
                return engine
        last = self._engines[-1].profile if self._engines else None
        *wider, narrowest = self._planner.candidates(point, last)
        for profile in wider:
            try:
                return self._add(profile)
            except ExecutionError as error:
                logger.info("trying a narrower profile: %s", str(error))
        return self._add(narrowest)

    def _add(self, profile: Profile) -> Engine:
        """The older engines go only once the new one works."""
        engine = Engine(self._builder, self._model, profile, self._outputs)
        useful = [old for old in self._engines if not includes(profile, old.profile)]
        kept = [*useful, engine][-_MOST_ENGINES:]
        for old in self._engines:
            if old not in kept:
                old.close()
        self._engines[:] = kept
        return engine


def _close(gpu: Gpu, engines: list[Engine], stream: Stream) -> None:
    try:
        with gpu.current():
            while engines:
                engines.pop().close()
            stream.close()
    except ExecutionError as error:
        logger.warning("cannot free a partition's memory: %s", str(error))

"""From a graph to a TensorRT engine, by way of the cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from spokert.compiler.emit.export import to_model
from spokert.compiler.ir.graph import Graph
from spokert.errors import ExecutionError
from spokert.providers.cache import BlobCache, cache_key
from spokert.providers.tensorrt.driver import Gpu
from spokert.providers.tensorrt.log import checked, logger, reporting, tensorrt_logger
from spokert.providers.tensorrt.precision import in_float16
from spokert.providers.tensorrt.profiles import Profile
from spokert.providers.tensorrt.settings import Settings


@dataclass(frozen=True)
class Workbench:
    """A parser fills its network only once, and owns the weights until the build is over."""

    builder: Any
    network: Any
    parser: Any

    def parse(self, model: bytes) -> None:
        if not self.parser.parse(model):
            raise ExecutionError(f"TensorRT cannot parse the partition: {self.errors()}")

    def errors(self) -> str:
        found = (str(self.parser.get_error(index)) for index in range(self.parser.num_errors))
        return "; ".join(found) or "its parser gives no reason"

    def inputs(self) -> list[Any]:
        return [self.network.get_input(index) for index in range(self.network.num_inputs)]


@dataclass(frozen=True)
class EngineBuilder:
    trt: Any
    gpu: Gpu
    settings: Settings

    @cached_property
    def _uses_float16_flag(self) -> bool:
        """With it, TensorRT 10 chooses each layer's type. TensorRT 11 has no such flag."""
        return self.settings.float16 and hasattr(self.trt.BuilderFlag, "FP16")

    def serialize(self, graph: Graph) -> bytes:
        """The ONNX model that TensorRT gets for a partition."""
        if self.settings.float16 and not self._uses_float16_flag:
            graph = in_float16(graph)
        return bytes(to_model(graph).SerializeToString())

    @contextmanager
    def workbench(self, task: str) -> Iterator[Workbench]:
        trt, log = self.trt, tensorrt_logger(self.trt)
        # The batch is always explicit from TensorRT 10 on, and needs no flag.
        strongly_typed = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        with self.gpu.current(), reporting(task):
            builder = trt.Builder(log)
            flags = 0 if self._uses_float16_flag else strongly_typed
            network = checked(builder.create_network(flags), "create_network")
            yield Workbench(builder, network, trt.OnnxParser(network, log))

    def shape_tensors(self, model: bytes) -> frozenset[str]:
        """The inputs whose values decide shapes."""
        with self.workbench("parse the partition") as bench:
            bench.parse(model)
            return frozenset(tensor.name for tensor in bench.inputs() if tensor.is_shape_tensor)

    def engine(self, model: bytes, profile: Profile) -> tuple[Any, Any]:
        """The runtime, and the engine, which must not outlive it. The GPU must be current."""
        settings = self.settings
        if settings.cache is None:
            return self._load(self._build(model, profile))
        cache = BlobCache(settings.cache, ".engine")
        choices = (settings.float16, settings.workspace, sorted(profile.items()))
        key = cache_key(model, repr(choices), self.trt.__version__, self.gpu.model)
        if (cached := cache.load(key)) is not None:
            try:
                return self._load(cached)
            except ExecutionError as error:
                logger.warning("a cached engine will be built again: %s", str(error))
        built = self._build(model, profile)
        cache.store(key, built)
        return self._load(built)

    def _build(self, model: bytes, profile: Profile) -> bytes:
        logger.info("building an engine for %s", profile)
        with self.workbench("build an engine") as bench:
            bench.parse(model)
            config = checked(bench.builder.create_builder_config(), "create_builder_config")
            if self._uses_float16_flag:
                config.set_flag(self.trt.BuilderFlag.FP16)
            if workspace := self.settings.workspace:
                config.set_memory_pool_limit(self.trt.MemoryPoolType.WORKSPACE, workspace)
            _add_profile(bench, config, profile)
            built = bench.builder.build_serialized_network(bench.network, config)
            return bytes(memoryview(checked(built, "build_serialized_network")))

    def _load(self, serialized: bytes) -> tuple[Any, Any]:
        with reporting("load an engine"):
            runtime = self.trt.Runtime(tensorrt_logger(self.trt))
            engine = runtime.deserialize_cuda_engine(serialized)
            return runtime, checked(engine, "deserialize_cuda_engine")


def _add_profile(bench: Workbench, config: Any, profile: Profile) -> None:
    varying = [each for each in bench.inputs() if each.is_shape_tensor or -1 in tuple(each.shape)]
    if not varying:
        return
    target = checked(bench.builder.create_optimization_profile(), "create_optimization_profile")
    for tensor in varying:
        set_bounds = target.set_shape_input if tensor.is_shape_tensor else target.set_shape
        set_bounds(tensor.name, *([each[i] for each in profile[tensor.name]] for i in range(3)))
    checked(config.add_optimization_profile(target) >= 0, "add_optimization_profile")

"""The provider: one executable for each partition and each set of input shapes that it meets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import tvm

from spokert.compiler.emit.export import to_model
from spokert.compiler.ir.graph import Graph, Node
from spokert.errors import ExecutionError, SpokertError
from spokert.providers.cache import BlobCache, cache_key
from spokert.providers.protocol import CompiledGraph, PythonProvider
from spokert.providers.reference import ReferenceProvider
from spokert.providers.tvm.acceptance import Acceptance
from spokert.providers.tvm.compiler import Compiler
from spokert.providers.tvm.database import open_database
from spokert.providers.tvm.exclusive import exclusive_compiler
from spokert.providers.tvm.executable import Runner, restore, save
from spokert.providers.tvm.settings import NAME, Settings, Shape, logger
from spokert.providers.tvm.shapes import fix_inputs, static_inputs, static_shape, with_static_shapes
from spokert.providers.tvm.target import host_target
from spokert.values import Array


class TvmProvider(PythonProvider):
    name = NAME

    def __init__(self, settings: Settings) -> None:
        folder = settings.tuning_file_path
        database = open_database(folder) if folder else None
        self.compiler = Compiler(settings, host_target(settings.target), database)
        self._settings = settings
        self._acceptance = Acceptance()
        self._cache = BlobCache(settings.cache_path, ".tvm") if settings.cache_path else None
        # Threads that meet a new shape together wait for one compilation.
        self._runners: WeakValueDictionary[str, Runner] = WeakValueDictionary()

    def specialize(self, graph: Graph) -> Graph:
        return fix_inputs(graph, self._settings.input_shapes)

    def accepts(self, node: Node, graph: Graph) -> bool:
        return self._acceptance.accepts(node, graph)

    def compile(self, graph: Graph) -> CompiledGraph:
        # Copies, because a later shape must not depend on the model's file.
        graph = replace(graph, initializers={n: a.copy() for n, a in graph.initializers.items()})
        prepare = partial(self._prepare, graph, _digest(graph))
        function_for = lru_cache(self._settings.max_cached_shapes)(prepare)
        if (shapes := static_inputs(graph)) is not None:
            function_for(shapes)
        return lambda inputs: function_for(tuple(array.shape for array in inputs))(inputs)

    def _prepare(self, graph: Graph, digest: str, shapes: Sequence[Shape]) -> CompiledGraph:
        graph = with_static_shapes(graph, shapes)
        empty = {name for name in graph.types if 0 in (static_shape(graph, name) or ())}
        if empty.issuperset(graph.outputs):
            return lambda _: _empty_outputs(graph)
        if any(name in empty for node in graph.nodes for name in node.reads):
            logger.info("TVM leaves empty sums unset, so ONNX's evaluator runs shapes %s", shapes)
            return ReferenceProvider().compile(graph)
        key = cache_key(digest, repr(shapes), self.compiler.identity)
        try:
            with exclusive_compiler():
                runner = self._runners.get(key) or Runner(self._executable(graph, key))
                return self._runners.setdefault(key, runner)
        except SpokertError:
            raise
        except Exception as error:  # TVM raises every kind.
            raise ExecutionError(
                f"TVM cannot compile the partition that begins at {graph.nodes[0].label}: {error}"
            ) from error

    def _executable(self, graph: Graph, key: str) -> tvm.runtime.Module:
        folder = self._settings.dump_subgraphs
        if folder:
            _dump(folder / f"{key[:16]}.onnx", to_model(graph).SerializeToString())
        elif self._cache and (blob := self._cache.load(key)):
            logger.info("found %d nodes in the cache, as %s", len(graph.nodes), key)
            return restore(blob)
        shapes = {name: static_shape(graph, name) for name in graph.inputs}
        logger.info("compiling %d nodes for %s", len(graph.nodes), shapes)
        scheduled = self.compiler.schedule(self.compiler.fuse(graph))
        if folder:
            _dump(folder / f"{key[:16]}.relax.txt", scheduled.script().encode())
        executable = self.compiler.build(scheduled)
        if self._cache:
            self._cache.store(key, save(executable))
        return executable


def _digest(graph: Graph) -> str:
    """Weights are hashed one by one, as together they may pass protobuf's limit."""
    inputs = [(name, graph.type_of(name).name) for name in graph.inputs]
    weights = (
        cache_key(repr((name, array.dtype.name, array.shape)), array.tobytes())
        for name, array in graph.initializers.items()
    )
    nodes = (node.proto.SerializeToString() for node in graph.nodes)
    return cache_key(repr((inputs, graph.outputs, graph.opsets[""])), *nodes, *weights)


def _empty_outputs(graph: Graph) -> list[Array]:
    return [np.empty(static_shape(graph, n) or (), graph.type_of(n).dtype) for n in graph.outputs]


def _dump(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        logger.warning("cannot dump a subgraph: %s", error)

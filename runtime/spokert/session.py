"""InferenceSession: compiles a model once, and runs it."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spokert import _native
from spokert.compiler.graph import Graph
from spokert.compiler.load import ModelSource
from spokert.compiler.partition import Partition
from spokert.compiler.pipeline import compile_model
from spokert.errors import FallbackWarning, InvalidArgumentError
from spokert.options import SessionOptions
from spokert.providers.protocol import ProviderOptions
from spokert.providers.registry import REFERENCE, ProviderRequest, select_providers
from spokert.values import OPAQUE, NativeArray, ValueType, from_native, holding_opaque_values


@dataclass(frozen=True)
class NodeArg:
    """An input or output of a model."""

    name: str
    type: str
    shape: list[int | str | None]
    """A dynamic dimension is its name, or None. As in onnxruntime, an unknown rank is `[]`."""


class InferenceSession:
    """A compiled model. Several threads may run it at once.

    Each node goes to the first of `providers` that accepts it, and no other provider is used. The
    default is the CPU and then, with a warning, the Reference provider.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: Sequence[ProviderRequest] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        selected = select_providers(providers, provider_options, sess_options or SessionOptions())
        compiled = compile_model(path_or_bytes, selected)
        graph = compiled.graph
        self._executor = _native.Session(compiled.plan, compiled.tables)
        if providers is None:
            _warn_of_fallback(compiled.partitions)

        self._providers = [provider.name for provider in selected]
        self._input_types = {name: graph.type_of(name) for name in graph.inputs}
        self._inputs = _describe(graph, (n for n in graph.inputs if n not in graph.initializers))
        self._overridable = _describe(graph, (n for n in graph.inputs if n in graph.initializers))
        self._outputs = _describe(graph, graph.outputs)
        # A plan cannot hold these, so it takes them as inputs.
        self._opaque_initializers = {
            name: (graph.type_of(name), graph.initializers[name])
            for name in (*graph.inputs, *graph.outputs)
            if name in graph.initializers and graph.type_of(name).code == OPAQUE
        }

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that every run must be given."""
        return copy.deepcopy(self._inputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return copy.deepcopy(self._overridable)

    def get_outputs(self) -> list[NodeArg]:
        return copy.deepcopy(self._outputs)

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: None = None,
    ) -> list[Any]:
        """Compute the named outputs, or all of them. Native code runs without the GIL."""
        if run_options is not None:
            raise InvalidArgumentError("spokert has no run options; pass None")
        if isinstance(output_names, str):
            raise InvalidArgumentError(f"output_names must be a list, such as [{output_names!r}]")
        names = list(output_names or (output.name for output in self._outputs))
        with holding_opaque_values():
            feeds = {
                name: declared.to_native(array.copy())
                for name, (declared, array) in self._opaque_initializers.items()
            }
            feeds |= {name: self._convert(name, value) for name, value in input_feed.items()}
            return [from_native(result) for result in self._executor.run(feeds, names)]

    def _convert(self, name: str, value: object) -> NativeArray:
        """Lists and numbers take the declared type, but an array is never cast."""
        declared = self._input_types.get(name)
        if declared is None:
            raise InvalidArgumentError(
                f"the model has no input {name!r}; it has {list(self._input_types)}"
            )
        if declared.dtype is None:
            return declared.to_native(value)
        if isinstance(value, np.ndarray | np.generic) and not _has_type(value.dtype, declared):
            raise InvalidArgumentError(
                f"input {name!r} has type {value.dtype}, but the model expects {declared.dtype}"
            )
        if value is None:
            raise InvalidArgumentError(f"input {name!r} is None, not a {declared.name}")
        try:
            return declared.to_native(np.asarray(value, declared.dtype))
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidArgumentError(
                f"input {name!r} is not a {declared.name}: {error}"
            ) from None


def _has_type(dtype: np.dtype[Any], declared: ValueType) -> bool:
    return dtype == declared.dtype or (dtype.kind in "SU" and declared.name == "tensor(string)")


def _describe(graph: Graph, names: Iterable[str]) -> list[NodeArg]:
    types = ((name, graph.type_of(name)) for name in names)
    return [NodeArg(name, declared.name, list(declared.shape or ())) for name, declared in types]


def _warn_of_fallback(partitions: Sequence[Partition]) -> None:
    nodes = [n.label for part in partitions if part.provider.name == REFERENCE for n in part.nodes]
    if nodes:
        warnings.warn(
            f"these nodes run on the slow {REFERENCE}: {', '.join(nodes)}. "
            "Pass `providers` to allow or forbid it",
            FallbackWarning,
            stacklevel=3,
        )

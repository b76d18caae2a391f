"""Reads a model and its external data. Large weights stay where they lie, as views."""

import os
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import onnx
from onnx import TensorProto

from spokert.compiler.frontend.wire import cut_weights
from spokert.compiler.ir.graph import subgraphs
from spokert.compiler.ir.memory import map_file
from spokert.compiler.ir.tensors import read_sparse_tensor, read_tensor, view_tensor
from spokert.errors import InvalidArgumentError, InvalidModelError
from spokert.values import Array


@dataclass(frozen=True)
class WithDataFolder:
    """A model, and the folder in which the user says that its external data is."""

    model: "ModelSource"
    folder: Path


ModelSource: TypeAlias = str | os.PathLike[str] | bytes | onnx.ModelProto | WithDataFolder


def read_model(source: ModelSource) -> tuple[onnx.ModelProto, dict[str, Array], tuple[str, ...]]:
    """The model, whose own initializers may lack their data; those as arrays; its data files."""
    data: dict[int, memoryview] = {}
    files = _files_of(source)
    if isinstance(source, WithDataFolder):
        source = source.model
    if isinstance(source, onnx.ModelProto):
        model = deepcopy(source) if files else source  # Reading the files edits the model.
    elif isinstance(source, bytes):
        model, data = _parse(memoryview(source))
    elif isinstance(source, str | os.PathLike):
        model, data = _parse(map_file(Path(source)))
    else:
        raise _not_a_source(source)
    if files:
        data |= _read_external_data(model, files)
    arrays = {
        tensor.name: view_tensor(tensor, data[index]) if index in data else read_tensor(tensor)
        for index, tensor in enumerate(model.graph.initializer)
    }
    arrays |= {t.values.name: read_sparse_tensor(t) for t in model.graph.sparse_initializer}
    return model, arrays, files.locations if files else ()


def parse_model(source: ModelSource) -> onnx.ModelProto:
    """A copy of the whole model, for editing. Its external data is not read."""
    if isinstance(source, WithDataFolder):
        source = source.model
    if isinstance(source, onnx.ModelProto):
        return deepcopy(source)
    if isinstance(source, str | os.PathLike):
        source = Path(source).read_bytes()
    if not isinstance(source, bytes):
        raise _not_a_source(source)
    model: onnx.ModelProto = onnx.ModelProto.FromString(source)
    return model


def embed_external_data(model: onnx.ModelProto, source: ModelSource) -> None:
    """Move the external data into a model that was parsed from `source`."""
    if files := _files_of(source):
        for index, data in _read_external_data(model, files).items():
            model.graph.initializer[index].raw_data = bytes(data)


def _files_of(source: ModelSource) -> "_ExternalFiles | None":
    """Where the model's external data may be. A model in memory has no folder of its own."""
    if isinstance(source, WithDataFolder):
        return _ExternalFiles(source.folder)
    if isinstance(source, str | os.PathLike):
        # A download cache may link the model and its data alike to one other folder.
        return _ExternalFiles(Path(source).parent, Path(source).resolve().parent)
    return None


def _not_a_source(source: object) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"the model must be a path, bytes or a ModelProto, not {type(source).__name__}"
    )


def _parse(serialized: memoryview) -> tuple[onnx.ModelProto, dict[int, memoryview]]:
    rest, weights = cut_weights(serialized)
    return onnx.ModelProto.FromString(rest), weights


class _ExternalFiles:
    def __init__(self, folder: Path, *also_allowed: Path) -> None:
        self._folder = folder
        self._allowed = (folder.resolve(), *also_allowed)
        self._mapped: dict[str, memoryview] = {}

    @property
    def locations(self) -> tuple[str, ...]:
        """Those that have been read, as the model gives them."""
        return tuple(self._mapped)

    def take(self, tensor: TensorProto) -> memoryview:
        """The tensor's data. The tensor no longer refers to a file afterwards."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        try:
            if location not in self._mapped:
                self._mapped[location] = map_file(self._locate(location))
            data = _cut(self._mapped[location], entries.get("offset"), entries.get("length"))
        except (OSError, RuntimeError, ValueError) as error:
            raise InvalidModelError(
                f"cannot read the external data of tensor {tensor.name!r} in {location!r}: {error}"
            ) from None
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
        return data

    def _locate(self, location: str) -> Path:
        if Path(location).is_absolute():
            raise ValueError("the path is absolute, which may be outside the model's folder")
        path = (self._folder / location).resolve()
        if not any(map(path.is_relative_to, self._allowed)):
            raise ValueError(f"it leads outside the model's folder, to {path}; move the file in")
        if not path.is_file():
            raise ValueError(f"the file {path} is missing; copy it along with the model")
        return path


def _cut(file: memoryview, offset: str | None, length: str | None) -> memoryview:
    if not all(text.isdecimal() for text in (offset, length) if text):
        raise ValueError(f"its offset {offset!r} and length {length!r} must be whole numbers")
    start = int(offset or 0)
    end = start + int(length) if length else max(start, len(file))
    if end > len(file):
        raise ValueError(f"the file is too short: it has {len(file)} bytes, and needs {end}")
    return file[start:end]


def _read_external_data(model: onnx.ModelProto, files: _ExternalFiles) -> dict[int, memoryview]:
    """Return that of the graph's initializers, by index, and put all other into the model."""
    data = {
        index: files.take(tensor)
        for index, tensor in enumerate(model.graph.initializer)
        if tensor.data_location == TensorProto.EXTERNAL
    }
    in_functions = (t for function in model.functions for t in _node_tensors(function.node))
    for tensor in (*_graph_tensors(model.graph), *in_functions):
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.raw_data = bytes(files.take(tensor))
    return data


def _graph_tensors(graph: onnx.GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    yield from _node_tensors(graph.node)


def _node_tensors(nodes: Iterable[onnx.NodeProto]) -> Iterator[TensorProto]:
    for node in nodes:
        for attribute in node.attribute:
            yield from (attribute.t, *attribute.tensors)
        for graph in subgraphs(node):
            yield from _graph_tensors(graph)

"""What a model takes and gives, and what it says of itself."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from spokert.errors import InvalidPlanError
from spokert.values import DYNAMIC, OPAQUE, Array, ValueType, dtype_of

if TYPE_CHECKING:
    from spokert._native import _ValueInfo
    from spokert.compiler.ir.graph import Graph

# ONNX's names for the dtypes that it does not name as NumPy does.
_ONNX_NAMES = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
}


@dataclass(frozen=True)
class NodeArg:
    """An input or output of a model."""

    name: str
    type: str
    shape: list[int | str | None]
    """A dynamic dimension is its name, or None. As in onnxruntime, an unknown rank is `[]`."""


@dataclass(frozen=True)
class ModelMetadata:
    """What a model says of itself, under onnxruntime's names."""

    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "ModelMetadata":
        try:
            return cls(**json.loads(text))
        except (TypeError, ValueError) as error:
            raise InvalidPlanError(f"the plan's metadata is damaged: {error}") from None


@dataclass(frozen=True)
class Interface:
    inputs: Mapping[str, ValueType]
    defaults: frozenset[str]
    """The inputs that a run may leave out."""
    outputs: Sequence[tuple[str, ValueType]]
    opaque_initializers: Mapping[str, tuple[ValueType, Array]] = field(default_factory=dict)
    """A plan cannot hold these, so it takes them as inputs."""

    @classmethod
    def of_graph(cls, graph: "Graph") -> "Interface":
        return cls(
            inputs={name: graph.type_of(name) for name in graph.inputs},
            defaults=frozenset(name for name in graph.inputs if name in graph.initializers),
            outputs=[(name, graph.type_of(name)) for name in graph.outputs],
            opaque_initializers={
                name: (graph.type_of(name), graph.initializers[name])
                for name in (*graph.inputs, *graph.outputs)
                if name in graph.initializers and graph.type_of(name).code == OPAQUE
            },
        )

    @classmethod
    def of_plan(
        cls,
        inputs: Sequence["_ValueInfo"],
        outputs: Sequence["_ValueInfo"],
        maps: Mapping[str, str] | None = None,
    ) -> "Interface":
        """`maps` has the types of the outputs that Python computes."""
        maps = maps or {}
        return cls(
            inputs=dict(map(_typed, inputs)),
            defaults=frozenset(name for name, _, _, has_default in inputs if has_default),
            outputs=[(v[0], ValueType(maps[v[0]])) if v[0] in maps else _typed(v) for v in outputs],
        )


def describe(name: str, declared: ValueType) -> NodeArg:
    return NodeArg(name, declared.name, list(declared.shape or ()))


def _typed(value: "_ValueInfo") -> tuple[str, ValueType]:
    name, code, dimensions, _ = value
    if code == OPAQUE:
        raise InvalidPlanError(f"the plan is damaged: {name!r} is not a tensor of numbers")
    dtype = dtype_of(code)
    shape = None
    if dimensions is not None:
        shape = tuple(symbol or None if size == DYNAMIC else size for size, symbol in dimensions)
    element = _ONNX_NAMES.get(dtype.name, dtype.name.replace("_", ""))
    return name, ValueType(f"tensor({element})", dtype, shape)

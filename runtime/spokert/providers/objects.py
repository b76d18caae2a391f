"""The CPU provider's part for strings and maps, which only Python can hold.

It has what a classical model needs around its numbers: ZipMap, class labels, categories and words.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from spokert import _native
from spokert.compiler.ir.graph import Graph, Node
from spokert.compiler.ir.rearrange import REARRANGEMENTS, rearrange
from spokert.errors import InvalidArgumentError
from spokert.providers.protocol import CompiledGraph, Provider, PythonProvider
from spokert.values import Array
from spokert.zip_maps import OBJECT_PROVIDER, ZipMap

_Kernel: TypeAlias = Callable[[Sequence[Any]], Any]

_STRINGS = "tensor(string)"


class ObjectProvider(PythonProvider):
    name = OBJECT_PROVIDER
    is_internal = True

    def accepts(self, node: Node, graph: Graph) -> bool:
        if node.operator in {"ai.onnx.ml.ZipMap", "spokert.FindStrings", "spokert.Tokenize"}:
            return True
        if len(node.writes) != 1 or not node.reads:
            return False
        held = graph.type_of(node.reads[0]).name
        if node.operator == "Identity":
            return held == _STRINGS or held.startswith("seq(map(")
        if node.operator == "Cast":
            return held == graph.type_of(node.writes[0]).name == _STRINGS
        return held == _STRINGS and node.operator in REARRANGEMENTS

    def compile(self, graph: Graph) -> CompiledGraph:
        steps = [(node, _KERNELS.get(node.operator, _rearrangement)(node)) for node in graph.nodes]

        def run(inputs: Sequence[Any]) -> Sequence[Any]:
            values = {**graph.initializers, **dict(zip(graph.inputs, inputs, strict=True))}
            for node, kernel in steps:
                values[node.writes[0]] = kernel([values.get(name) for name in node.proto.input])
            return [values[name] for name in graph.outputs]

        return run


def with_object_provider(providers: Sequence[Provider]) -> list[Provider]:
    """It goes just before the CPU provider, so that the rewrites for that provider may use it."""
    cpu = _native.Provider.cpu().name
    groups = ([ObjectProvider(), each] if each.name == cpu else [each] for each in providers)
    return [provider for group in groups for provider in group]


def lone_zip_map(nodes: Sequence[Node], graph: Graph) -> ZipMap | None:
    """The kernel of a partition that is one ZipMap of a computed value."""
    if [node.operator for node in nodes] != ["ai.onnx.ml.ZipMap"]:
        return None
    return None if graph.is_constant(nodes[0].reads[0]) else _zip_map(nodes[0])


def _zip_map(node: Node) -> ZipMap:
    texts = [text.decode(errors="replace") for text in node.attribute("classlabels_strings", [])]
    return ZipMap(node.label, texts or node.attribute("classlabels_int64s", []))


def _find_strings(node: Node) -> _Kernel:
    """The last position of each string among the keys, or their number if it is not there."""
    keys = node.attribute("keys")
    places = {key: place for place, key in enumerate(keys)}
    places |= {key.decode(): place for key, place in places.items()}

    def run(inputs: Sequence[Array]) -> Array:
        [texts] = inputs
        found = [places.get(text, len(keys)) for text in texts.ravel().tolist()]
        return np.array(found, np.int64).reshape(texts.shape)

    return run


def _tokenize(node: Node) -> _Kernel:
    """Adds an axis of each string's tokens, which is as long as the most that any has."""
    token = re.compile(node.attribute("token").decode(), re.ASCII)
    separators = [re.compile(each.decode(), re.ASCII) for each in node.attribute("separators", [])]
    shortest, padding = node.attribute("shortest"), node.attribute("padding").decode()
    start, end = (["\x02"], ["\x03"]) if node.attribute("mark") else ([], [])

    def tokens(text: str) -> list[str]:
        if not separators:
            return [*_matches(token, text, shortest)]
        parts = [text]
        for separator in separators:
            # `split` also gives what each group of the pattern matched.
            parts = [new for old in parts for new in separator.split(old)[:: separator.groups + 1]]
        return [part for part in parts if len(part) >= shortest]

    def run(inputs: Sequence[Array]) -> Array:
        [texts] = inputs
        rows = [start + tokens(text) + end for text in texts.ravel().tolist()]
        width = max(map(len, rows), default=0)
        padded = [row + [padding] * (width - len(row)) for row in rows]
        return np.array(padded, object).reshape(*texts.shape, width)

    return run


def _matches(pattern: re.Pattern[str], text: str, shortest: int) -> Iterator[str]:
    at = 0
    while at < len(text) and (found := pattern.search(text, at)):
        is_token = len(found[0]) >= shortest
        at = found.end() if is_token else found.start() + 1
        if is_token:
            yield found[0]


def _copy(_: Node) -> _Kernel:
    def run(inputs: Sequence[Any]) -> Any:
        [value] = inputs
        return value.copy() if isinstance(value, np.ndarray) else [dict(row) for row in value]

    return run


def _rearrangement(node: Node) -> _Kernel:
    def run(inputs: Sequence[Array | None]) -> Array:
        result = rearrange(node, inputs)
        if result is None:
            shapes = [list(each.shape) for each in inputs if each is not None]
            raise InvalidArgumentError(
                f"{node.label}: its indices, axes or shape do not suit inputs of shapes {shapes}"
            )
        return result.copy()  # It may be a view of a constant, or of the caller's array.

    return run


_KERNELS: dict[str, Callable[[Node], _Kernel]] = {
    "ai.onnx.ml.ZipMap": _zip_map,
    "spokert.FindStrings": _find_strings,
    "spokert.Tokenize": _tokenize,
    "Cast": _copy,
    "Identity": _copy,
}

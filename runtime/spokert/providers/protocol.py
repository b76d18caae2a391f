"""What the compiler asks of a provider."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from spokert.compiler.graph import Graph, Node

CompiledGraph: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]


class Provider(ABC):
    name: str

    def specialize(self, graph: Graph) -> Graph:
        """The loaded model, narrowed by the provider's options, as to fixed input shapes."""
        return graph

    @abstractmethod
    def accepts(self, node: Node, graph: Graph) -> bool:
        """Whether the provider can run the node. The answer needs no device."""


class PythonProvider(Provider):
    """A provider that takes each partition whole. The executor calls back into Python for it."""

    @abstractmethod
    def compile(self, graph: Graph) -> CompiledGraph:
        """Return a function from the graph's inputs to its outputs, which threads may share."""

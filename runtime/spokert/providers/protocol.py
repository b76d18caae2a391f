"""What the compiler asks of a provider."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from spokert.compiler.ir.graph import Graph, Node
from spokert.plugins import Plugin

CompiledGraph: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]


class Provider(ABC):
    name: str
    is_bit_exact = False
    """Whether its roundings are its purpose, so that its nodes must run as the model has them."""
    is_internal = False
    """Whether it is a part of another provider. Users do not list it, and it takes made nodes."""
    computes_float16_in_float32 = False
    """Whether float16 is no quicker for it, so that values between nodes should stay in float32."""
    multiplies_integers = False
    """Whether its products of 8-bit integers are quicker than those of floats."""
    runs_in_python = False
    """Whether the executor calls back into Python for it, so that no plan can hold its nodes."""

    @property
    def allows_rewrites(self) -> bool:
        """Whether the compiler may lower, widen and fuse the nodes that go to it."""
        return not (self.runs_in_python or self.is_bit_exact)

    @property
    def reads_onnx(self) -> bool:
        """Whether it reads nodes in the model's opsets, which the compiler's own are not in."""
        return self.runs_in_python and not self.is_internal

    def with_plugins(self, plugins: Sequence[Plugin]) -> "Provider":
        """The provider with the kernels that the plugins have for it."""
        return self

    def specialize(self, graph: Graph) -> Graph:
        """The loaded model, narrowed by the provider's options, as to fixed input shapes."""
        return graph

    @abstractmethod
    def accepts(self, node: Node, graph: Graph) -> bool:
        """Whether the provider can run the node. The answer needs no device."""


class PythonProvider(Provider):
    """A provider that takes each partition whole. The executor calls back into Python for it."""

    runs_in_python = True

    @abstractmethod
    def compile(self, graph: Graph) -> CompiledGraph:
        """Return a function from the graph's inputs to its outputs, which threads may share."""


class ClaimingProvider(PythonProvider):
    """A provider that can judge nodes only in one another's company, so it chooses them first."""

    @abstractmethod
    def choose(self, nodes: Sequence[Node], graph: Graph) -> Iterator[Sequence[Node]]:
        """The stretches of these consecutive nodes that it can compile, each as one partition."""

    @abstractmethod
    def is_worthwhile(self, nodes: Sequence[Node]) -> bool:
        """Whether a partition repays crossing to it and back, if a later provider could run it."""

    def accepts(self, node: Node, graph: Graph) -> bool:
        return node.claim is not None and node.claim[0] == self.name

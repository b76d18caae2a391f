"""A provider behind the C table."""

from collections.abc import Sequence

from spokert import _native
from spokert.compiler.ir.graph import Graph, Node
from spokert.options import ProviderOptions, as_text
from spokert.plugins import Plugin, extend
from spokert.providers.protocol import Provider
from spokert.values import tagged


class NativeProvider(Provider):
    def __init__(self, table: _native.Provider, options: ProviderOptions) -> None:
        self.name = table.name
        self.table = table
        self.options = as_text(options)
        is_cpu = self.name == _native.Provider.cpu().name
        self.computes_float16_in_float32 = self.multiplies_integers = is_cpu

    def with_plugins(self, plugins: Sequence[Plugin]) -> "NativeProvider":
        return type(self)(extend(self.table, plugins), self.options) if plugins else self

    def accepts(self, node: Node, graph: Graph) -> bool:
        proto = node.proto
        attributes = node.native_attributes
        return attributes is not None and self.table.accepts(
            proto.domain,
            proto.op_type,
            node.version,
            graph.native_types(proto.input[:]),
            graph.native_types(proto.output[:]),
            {name: tagged(array) for name, array in attributes.items()},
        )


class BitExactProvider(NativeProvider):
    """A native provider whose nodes the compiler neither makes, rewrites, fuses nor folds."""

    is_bit_exact = True

    def accepts(self, node: Node, graph: Graph) -> bool:
        return node.opsets is None and super().accepts(node, graph)

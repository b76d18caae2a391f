"""The TensorRT provider. It takes what TensorRT's ONNX parser accepts."""

from collections.abc import Iterator, Sequence

from spokert.compiler.ir.graph import Graph, Node
from spokert.options import ProviderOptions
from spokert.providers.protocol import ClaimingProvider, CompiledGraph
from spokert.providers.tensorrt.building import EngineBuilder
from spokert.providers.tensorrt.profiles import check_ranges
from spokert.providers.tensorrt.runner import Runner
from spokert.providers.tensorrt.settings import NAME, Settings, read_settings
from spokert.providers.tensorrt.startup import start
from spokert.providers.tensorrt.survey import Survey

_HEAVY = {"Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "GRU", "LSTM", "MatMul", "RNN"}
# With fewer light nodes than this, fusing them saves less than the copies at the edges cost.
_FEWEST_LIGHT_NODES = 5


def create(options: ProviderOptions) -> "TensorrtProvider":
    return TensorrtProvider(read_settings(options))


class TensorrtProvider(ClaimingProvider):
    name = NAME

    def __init__(self, settings: Settings) -> None:
        self._builder = EngineBuilder(*start(settings.device_id), settings)

    def choose(self, nodes: Sequence[Node], graph: Graph) -> Iterator[Sequence[Node]]:
        check_ranges(self._builder.settings.ranges, graph)
        return iter(Survey(self._builder, graph).partitions(nodes))

    def is_worthwhile(self, nodes: Sequence[Node]) -> bool:
        return len(nodes) >= _FEWEST_LIGHT_NODES or any(node.operator in _HEAVY for node in nodes)

    def compile(self, graph: Graph) -> CompiledGraph:
        return Runner(self._builder, graph)

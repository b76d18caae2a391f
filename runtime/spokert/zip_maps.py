"""ZipMap, with which scikit-learn's classifiers end. A cached plan runs it without onnx."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

from spokert.errors import InvalidArgumentError
from spokert.values import Array, NativeArray, ValueType, from_native

OBJECT_PROVIDER = "the CPU provider's part for strings and maps"

_MAPS = ValueType("seq(map)")


@dataclass(frozen=True)
class ZipMap:
    node_label: str
    labels: Sequence[str | int]

    def __call__(self, inputs: Sequence[Array]) -> list[dict[str | int, float]]:
        [scores], labels = inputs, self.labels
        if scores.ndim not in {1, 2} or scores.shape[-1] != len(labels):
            raise InvalidArgumentError(
                f"{self.node_label} has {len(labels)} labels, "
                f"but scores of shape {list(scores.shape)}"
            )
        rows = scores.tolist() if scores.ndim == 2 else [scores.tolist()]
        return list(map(dict, map(zip, repeat(labels), rows)))

    def as_partition(self, inputs: list[NativeArray]) -> list[NativeArray]:
        """The form in which the executor calls a partition that has only this node."""
        return [_MAPS.to_native(self([from_native(value) for value in inputs]))]

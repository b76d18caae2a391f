"""Restates one node, which reads channels-first values, in channels-last terms."""

from collections.abc import Sequence

import numpy as np

from spokert.compiler.ir.graph import Node
from spokert.compiler.optimize.constants import axes_within
from spokert.compiler.optimize.editor import Editor
from spokert.compiler.optimize.nodes import operand, remake
from spokert.compiler.optimize.transposes import permutation, transposed
from spokert.values import Array


def channels_last_source(edit: Editor, name: str) -> tuple[str, list[int]] | None:
    """What a value is the channels-first form of, and the permutation that makes it so."""
    transpose = edit.producer(name, "Transpose")
    perm = permutation(edit, transpose)
    if transpose and perm and perm == [0, len(perm) - 1, *range(1, len(perm) - 1)]:
        return operand(transpose, 0), perm
    return None


class Move:
    """Its methods that restate an input give None where they cannot, and `finish` then does too."""

    def __init__(self, edit: Editor, node: Node, perm: list[int], moved: set[str]) -> None:
        self.edit = edit
        self.node = node
        self.inputs: list[str] = list(node.proto.input)
        self.perm = perm
        """Where each channels-first axis lies in a channels-last value."""
        self.rank = len(perm)
        self._moved = moved
        self._before: list[Node] = []

    def places(self, count: int = 1) -> list[int]:
        """The new order of a list that goes through the axes `count` times."""
        order = [self.perm.index(axis) for axis in range(self.rank)]
        return [turn * self.rank + axis for turn in range(count) for axis in order]

    def axis(self, default: int) -> int | None:
        axes = axes_within([self.node.attribute("axis", default)], self.rank)
        return self.perm[axes[0]] if axes else None

    def with_data(self) -> list[str]:
        """The inputs, of which only the first has a layout."""
        return [self.tensor(self.inputs[0]), *self.inputs[1:]]

    def tensor(self, name: str) -> str:
        """The channels-last form of a value that has every axis."""
        if found := channels_last_source(self.edit, name):
            return found[0]
        if self.edit.constant(name) is not None:
            return self.edit.builder.derive(name, self._lay_out)
        return self._compute("Transpose", [name], perm=self.places())

    def broadcast(self, name: str) -> str | None:
        """The same for one that may lack leading axes."""
        shape = self.edit.shape(name)
        if shape is None or len(shape) > self.rank:
            return None
        if all(extent == 1 for extent in shape):
            return name
        if len(shape) < self.rank:
            if self.edit.constant(name) is not None:
                return self.edit.builder.derive(name, self._lay_out)
            name = self._compute("Unsqueeze", [name, self._list(range(self.rank - len(shape)))])
        return self.tensor(name)

    def per_axis(self, name: str, count: int) -> str | None:
        """A vector with `count` numbers for each axis. It may also be empty, or left out."""
        shape = self.edit.shape(name)
        if not name or shape == (0,):
            return name
        if shape != (count * self.rank,):
            return None
        if (array := self.edit.constant(name)) is not None:
            return self.edit.builder.constant(array[self.places(count)])
        return self._compute("Gather", [name, self._list(self.places(count))])

    def set_integers(
        self, inputs: list[str], name: str, index: int, values: list[int]
    ) -> dict[str, list[int]]:
        """Put a list among the inputs or, for an older version, return it as an attribute."""
        if len(inputs) == 1:
            return {name: values}
        # An operator's index inputs must all have one type.
        dtype = self.edit.builder.graph.type_of(operand(self.node, index) or inputs[1]).dtype
        inputs[index : index + 1] = [self.edit.builder.constant(np.array(values, dtype))]
        return {}

    def finish(
        self, inputs: Sequence[str | None], gone: Sequence[int] = (), /, **changes: object
    ) -> list[Node] | None:
        """The moved node, and a Transpose for each output. Those lack the axes in `gone`."""
        names = [name for name in inputs if name is not None]
        if len(names) < len(inputs) or "" in self.node.proto.output:
            return None
        kept = [place for axis, place in enumerate(self.perm) if axis not in gone]
        perm = [sorted(kept).index(place) for place in kept]
        outputs = [self._output(name, perm) for name in self.node.writes]
        self._moved.update(outputs)
        pairs = zip(outputs, self.node.writes, strict=True)
        after = [transposed(self.edit, self.node, new, old, perm) for new, old in pairs]
        return [*self._before, remake(self.node, names, outputs, **changes), *after]

    def _output(self, name: str, perm: list[int]) -> str:
        shape = self.edit.shape(name) or (None,) * len(perm)
        extents = [extent for _, extent in sorted(zip(perm, shape, strict=False))]
        return self.edit.builder.value(name, name, extents)

    def _lay_out(self, array: Array) -> Array:
        padded = array.reshape((1,) * (self.rank - array.ndim) + array.shape)
        return np.ascontiguousarray(padded.transpose(self.places()))

    def _list(self, values: Sequence[int]) -> str:
        return self.edit.builder.constant(np.array(values, np.int64))

    def _compute(self, op_type: str, inputs: Sequence[str], perm: list[int] | None = None) -> str:
        self._before.append(self.edit.builder.node(op_type, inputs, name=self.node.name, perm=perm))
        return self._before[-1].writes[0]

"""Takes out of a stream of nodes those that no run has to compute."""

from collections.abc import Iterable, Iterator, Sequence

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Node
from spokert.compiler.ir.scopes import rename
from spokert.compiler.lowering.control_flow import taken_branch
from spokert.compiler.passes.fold import Folder
from spokert.compiler.passes.shapes import ShapeArithmetic
from spokert.providers.protocol import Provider


class Simplifier:
    def __init__(self, builder: Builder, providers: Sequence[Provider]) -> None:
        self._builder = builder
        self._folder = Folder(builder.graph, providers)
        self._shapes = ShapeArithmetic(builder)
        self._aliases: dict[str, str] = {}

    def run(self, nodes: Iterable[Node]) -> Iterator[Node]:
        """Lazy, so that each node gains from what the caller learned of the one before."""
        for given in nodes:
            node = rename(given, self._aliases)
            if (branch := taken_branch(node, self._builder)) is not None:
                yield from self.run(branch)
                continue
            if node.operator != "Constant":
                self._builder.infer(node)
            if not (self._bypass(node) or self._fold(node)):
                yield node

    def resolve(self, name: str) -> str:
        """The value that stands for this one now."""
        return self._aliases.get(name, name)

    def forget(self, names: Iterable[str]) -> None:
        """Take back what became of these values, because a node will set them after all."""
        for name in names:
            self._aliases.pop(name, None)
            self._builder.undefine(name)

    def _bypass(self, node: Node) -> bool:
        builder = self._builder
        if node.operator not in {"Identity", "Cast"} or len(node.reads) != 1:
            return False
        source, target = node.reads[0], node.proto.output[0]
        if node.operator == "Cast" and builder.element_type(source) != node.attribute("to"):
            return False
        if target not in builder.graph.outputs:
            self._aliases[target] = source
        elif (array := builder.graph.constant(source)) is not None:
            builder.define(target, array)
        else:
            return False
        return True

    def _fold(self, node: Node) -> bool:
        shape = self._shapes.follow(node)
        results = self._folder.fold(node) if shape is None else [shape]
        if results is None:
            return False
        for name, array in zip(node.writes, results, strict=True):
            self._builder.define(name, array)
        return True

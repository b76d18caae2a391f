"""Puts nodes in an order in which they can run. ONNX requires it, but onnxruntime does not."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

import onnx

from spokert.compiler.ir.graph import Node, subgraphs
from spokert.errors import InvalidModelError


def sort_nodes(owner: onnx.GraphProto | onnx.FunctionProto) -> None:
    """Sort in place, subgraphs too. A node moves only as far back as its inputs require."""
    for proto in owner.node:
        for graph in subgraphs(proto):
            sort_nodes(graph)
    nodes = [Node(proto, 0) for proto in owner.node]
    writers = {name: index for index, node in enumerate(nodes) for name in node.writes}
    needs = [{writers[name] for name in node.reads if name in writers} for node in nodes]
    if all(max(needed, default=-1) < index for index, needed in enumerate(needs)):
        return
    if len(writers) < sum(len(node.writes) for node in nodes):
        return  # A later check names the value that is set twice.
    order = _topological_order(needs)
    if len(order) < len(nodes):
        raise InvalidModelError(f"{nodes[_on_cycle(needs)].label} depends on its own output")
    serialized = [nodes[index].proto.SerializeToString() for index in order]
    for proto, data in zip(owner.node, serialized, strict=True):
        proto.ParseFromString(data)


def _topological_order(needs: Sequence[set[int]]) -> list[int]:
    """By Kahn's algorithm. What is left in `needs` afterwards could never be met."""
    readers = defaultdict(list)
    for index, needed in enumerate(needs):
        for writer in needed:
            readers[writer].append(index)
    ready, order = [index for index, needed in enumerate(needs) if not needed], []
    while ready:
        order.append(heapq.heappop(ready))
        for reader in readers[order[-1]]:
            needs[reader].remove(order[-1])
            if not needs[reader]:
                heapq.heappush(ready, reader)
    return order


def _on_cycle(unmet: Sequence[set[int]]) -> int:
    index = next(index for index, needed in enumerate(unmet) if needed)
    seen = set()
    while index not in seen:
        seen.add(index)
        index = min(unmet[index])
    return index

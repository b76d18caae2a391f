"""Lets a Loop stack its own results, where the model appends them to a sequence to stack that.

PyTorch exports `torch.stack` of a list that a loop fills in this form.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import onnx

from spokert.compiler.ir.builder import Builder
from spokert.compiler.ir.graph import Graph, Node, subgraphs
from spokert.compiler.ir.scopes import copy_of
from spokert.values import OPAQUE


class _Stack(NamedTuple):
    name: str
    rank: int


def stack_in_loops(graph: Graph) -> Graph:
    lists = _lists(graph)
    if not lists:
        return graph
    builder, nodes = Builder(graph), []
    stacks: dict[str, _Stack] = {}
    for node in graph.nodes:
        if node.operator == "Loop":
            nodes.append(_rewrite_loop(node, lists, stacks, builder))
        elif node.operator == "ConcatFromSequence" and node.reads[0] in stacks:
            nodes.append(_arrange(node, stacks[node.reads[0]], builder))
        else:
            nodes.append(node)
    return builder.finish(nodes)


def _lists(graph: Graph) -> dict[str, set[int]]:
    """The Loops' sequences that start empty and are only stacked, and on which axes."""
    empty = {n for node in graph.nodes if node.operator == "SequenceEmpty" for n in node.writes}
    lists: dict[str, set[int]] = {}
    for node in graph.nodes if empty else ():
        is_stack = node.operator == "ConcatFromSequence" and node.attribute("new_axis")
        for name in lists.keys() & node.reads:
            if is_stack:
                lists[name].add(node.attribute("axis"))
            else:
                del lists[name]
        if node.operator == "Loop":
            carried = zip(node.proto.input[2:], node.proto.output, strict=False)
            lists |= {y: set() for x, y in carried if x in empty and y not in graph.outputs}
    return lists


def _rewrite_loop(
    node: Node, lists: Mapping[str, set[int]], stacks: dict[str, _Stack], builder: Builder
) -> Node:
    """Adds to `stacks` what stands for each sequence that the Loop no longer carries."""
    loop, found = copy_of(node.proto), {}
    body = next(subgraphs(loop), onnx.GraphProto())
    if len(body.input) != len(loop.input) or len(body.output) != 1 + len(loop.output):
        return node
    for index, sequence in reversed(list(enumerate(loop.output))):
        if sequence not in lists:
            continue
        element = body.input[2 + index].type.sequence_type.elem_type.tensor_type
        stack = _Stack(builder.fresh("stack"), 1 + len(element.shape.dim))
        can_arrange = element.HasField("shape") or lists[sequence] <= {0}
        if can_arrange and _stack_instead(loop, body, index, stack.name):
            found[sequence] = stack
    rewritten = replace(node, proto=loop)
    # If the executor cannot run it even now, a Python provider should get it as it was written.
    if any(builder.graph.type_of(name).code == OPAQUE for name in rewritten.reads):
        return node
    stacks |= found
    return rewritten


def first_axis_to(axis: int, rank: int) -> list[int]:
    """The permutation that moves the first axis there."""
    order = list(range(1, rank))
    order.insert(axis % rank, 0)
    return order


def _arrange(node: Node, stack: _Stack, builder: Builder) -> Node:
    axis = node.attribute("axis")
    op_type, perm = ("Transpose", first_axis_to(axis, stack.rank)) if axis else ("Identity", None)
    made = builder.node(op_type, [stack.name], node.writes, name=node.name, perm=perm)
    # These two mean the same in every opset, so any provider may take them.
    return replace(made, opsets=None)


def _stack_instead(loop: onnx.NodeProto, body: onnx.GraphProto, index: int, stack: str) -> bool:
    """Edit the Loop, if all that its body does with this carried sequence is to append once."""
    old, new = body.input[2 + index].name, body.output[1 + index].name
    users = [i for i, inner in enumerate(body.node) if {old, new} & set(Node(inner, 0).reads)]
    if len(users) != 1 or sum(value.name in {old, new} for value in body.output) != 1:
        return False
    append = Node(body.node[users[0]], 0)
    if append.operator != "SequenceInsert" or append.writes != (new,) or len(append.reads) != 2:
        return False
    body.output.add(name=append.reads[1])
    loop.output.append(stack)
    del body.node[users[0]], body.input[2 + index], body.output[1 + index]
    del loop.input[2 + index], loop.output[index]
    return True

"""Scan, as a Loop that gathers its inputs' elements."""

from collections.abc import Sequence

from spokert.compiler.ir.graph import Body
from spokert.compiler.ir.scopes import open_subgraph
from spokert.compiler.lowering.control_flow import loop_inputs
from spokert.compiler.lowering.rules import Emitter, InapplicableError, require, rule
from spokert.compiler.lowering.stacking import first_axis_to

_BEFORE_START = -(2**63)


def position(body: Emitter, iteration: str, trips: str, *, backwards: bool) -> str:
    return body("Sub", body("Sub", trips, 1), iteration) if backwards else iteration


def reverse(emit: Emitter, stacked: str) -> str:
    return emit("Slice", stacked, [-1], [_BEFORE_START], [0], [-1])


@rule("Scan", since=9)
def scan(emit: Emitter) -> list[str]:
    node, count = emit.node, emit.node.attribute("num_scan_inputs", 0)
    if not 0 < count <= len(node.proto.input):
        raise InapplicableError
    initial, scanned = node.proto.input[:-count], node.proto.input[-count:]
    layouts = _layouts(emit, "input", count)
    trips = emit.extent(scanned[0], layouts[0][0])

    step = emit.nested()
    iteration, condition = loop_inputs(emit.builder)
    states = [emit.builder.value("state", x, emit.graph.type_of(x).shape) for x in initial]
    elements = [
        step("Gather", x, position(step, iteration, trips, backwards=backwards), axis=axis)
        for x, (axis, backwards) in zip(scanned, layouts, strict=True)
    ]
    own = open_subgraph(node, "body", [*states, *elements], emit.builder)
    if not len(states) <= len(own.outputs) == len(node.proto.output):
        raise InapplicableError
    inputs, outputs = (iteration, condition, *states), (condition, *own.outputs)
    results = emit.loop(trips, initial, Body((*step.nodes, *own.nodes), inputs, outputs))

    for index, (axis, backwards) in enumerate(
        _layouts(emit, "output", len(results) - len(states)), len(states)
    ):
        stacked = reverse(emit, results[index]) if backwards else results[index]
        results[index] = _move_first_axis(emit, stacked, axis, node.proto.output[index])
    return results


def _layouts(emit: Emitter, side: str, count: int) -> Sequence[tuple[int, bool]]:
    """For each scanned input or output: its axis, and whether it runs backwards."""
    axes = emit.node.attribute(f"scan_{side}_axes", [0] * count)
    directions = emit.node.attribute(f"scan_{side}_directions", [0] * count)
    if not len(axes) == len(directions) == count:
        raise InapplicableError
    return list(zip(axes, map(bool, directions), strict=True))


def _move_first_axis(emit: Emitter, stacked: str, axis: int, output: str) -> str:
    if axis == 0 or not output:
        return stacked
    return emit("Transpose", stacked, perm=first_axis_to(axis, require(emit.rank(output) or None)))

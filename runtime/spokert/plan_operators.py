"""Lists the operators of a saved plan, which the executor has verified."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spokert import _plan_schema as schema
from spokert.plugins import OperatorName


def operators_of_plan(plan: memoryview | bytes) -> set[OperatorName]:
    """`bytes` are a path, as for the executor."""
    content = np.memmap(plan, mode="r").data if isinstance(plan, bytes) else plan
    return set(_operators(schema.Plan.GetRootAs(content, schema.Layout.HeaderSize).Graph()))


def _operators(scope: Any) -> Iterator[OperatorName]:
    for node in map(scope.Nodes, range(scope.NodesLength())):
        yield node.Domain().decode(errors="replace"), node.OpType().decode(errors="replace")
        for body in map(node.Bodies, range(node.BodiesLength())):
            yield from _operators(body)

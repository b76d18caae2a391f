"""Refuses a model that is not valid ONNX. onnx's own checker would have to read every weight."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import onnx
from onnx import checker, defs

from spokert.compiler.ir.graph import Node, all_nodes, subgraphs
from spokert.compiler.ir.inference import find_schema
from spokert.errors import InvalidModelError


def checked_opsets(model: onnx.ModelProto) -> dict[str, int]:
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    if opsets.get("", 0) > defs.onnx_opset_version():
        raise InvalidModelError(
            f"the model uses opset {opsets['']}, and onnx {onnx.__version__} knows opsets up to "
            f"{defs.onnx_opset_version()}; upgrade onnx"
        )
    return opsets


def check_names(model: onnx.ModelProto) -> None:
    """Protobuf gives bytes for a string that is not UTF-8, and onnx's tools take none."""
    for name in _names(model):
        if isinstance(name, bytes):
            raise InvalidModelError(f"the name {name!r} is not UTF-8, as ONNX requires")


def _names(model: onnx.ModelProto) -> Iterator[str | bytes]:
    yield from (entry.domain for entry in model.opset_import)
    for owner in (model.graph, *model.functions):
        for node in all_nodes(owner.node):
            yield from (node.domain, node.op_type, *node.input, *node.output)


def check_nodes(protos: Iterable[onnx.NodeProto], opsets: Mapping[str, int]) -> None:
    context = checker.C.CheckerContext()
    context.ir_version = onnx.IR_VERSION
    context.opset_imports = dict(opsets)
    for proto in all_nodes(protos):
        if proto.domain not in opsets:
            raise InvalidModelError(f"the model imports no opset for {Node(proto, 0).label}")
        bodies = list(subgraphs(proto))
        for body in bodies:
            _check_set_once([Node(inner, 0) for inner in body.node], (v.name for v in body.input))
        # Out of its graph, the checker would take a subgraph's outer names for undefined ones.
        if not bodies and find_schema(proto.op_type, opsets[proto.domain], proto.domain):
            checker.check_node(proto, context)


def check_order(nodes: Sequence[Node], given: Iterable[str], outputs: Iterable[str]) -> None:
    defined = set(given)
    _check_set_once(nodes, defined)
    for node in nodes:
        for name in node.reads:
            if name not in defined:
                raise InvalidModelError(
                    f"{node.label} reads {name!r}, which nothing before it sets"
                )
        defined.update(node.writes)
    for name in outputs:
        if name not in defined:
            raise InvalidModelError(f"nothing sets the output {name!r}")


def _check_set_once(nodes: Iterable[Node], given: Iterable[str]) -> None:
    defined = set(given)
    for node in nodes:
        for name in node.writes:
            if name in defined:
                raise InvalidModelError(f"{node.label} sets {name!r}, which is already set")
            defined.add(name)

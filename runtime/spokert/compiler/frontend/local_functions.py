"""Inlines a model's own functions, after doing what onnx's inliner leaves undone."""

import copy
from collections.abc import Iterable, Iterator, Sequence

import onnx
from onnx import inliner

from spokert.compiler.ir.graph import Node, all_nodes
from spokert.compiler.ir.inference import version_of
from spokert.errors import InvalidModelError


def inline_local_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """The given model is edited too."""
    if not model.functions:
        return model
    for function in model.functions:
        _share_opsets(function, model)
    functions = [copy.copy(each) for each in model.functions]
    # Callers first: only then is it known whether an attribute that they pass on is set.
    for level in _levels(functions):
        model = _inline(model, level)
    for call, _ in _calls(model.graph.node, functions):
        raise InvalidModelError(
            f"the function of {Node(call, 0).label} imports an opset in which its operators differ "
            "from the model's; export both in one opset"
        )
    return model


def _levels(functions: Sequence[onnx.FunctionProto]) -> Iterator[Sequence[onnx.FunctionProto]]:
    """Each function comes after all that call it."""
    while functions:
        called = {id(callee) for each in functions for _, callee in _calls(each.node, functions)}
        if len(called) == len(functions):
            raise InvalidModelError(
                "cannot inline the model's functions: they call each other in a cycle"
            )
        yield [each for each in functions if id(each) not in called]
        functions = [each for each in functions if id(each) in called]


def _inline(model: onnx.ModelProto, functions: Sequence[onnx.FunctionProto]) -> onnx.ModelProto:
    for call, function in _calls(model.graph.node, functions):
        # The inliner would leave the inner operator its own default, not the function's.
        given = {attribute.name for attribute in call.attribute}
        call.attribute.extend(a for a in function.attribute_proto if a.name not in given)
    del model.functions[:]
    model.functions.extend(functions)
    try:
        return inliner.inline_local_functions(model)
    except RuntimeError as error:
        raise InvalidModelError(f"cannot inline the model's functions: {error}") from None


def _share_opsets(function: onnx.FunctionProto, model: onnx.ModelProto) -> None:
    """The inliner skips a function of another opset, even if its operators are the same in both."""
    imported = {entry.domain for entry in model.opset_import}
    model.opset_import.extend(e for e in function.opset_import if e.domain not in imported)
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    for entry in function.opset_import:
        nodes = (node for node in all_nodes(function.node) if node.domain == entry.domain)
        own = {entry.domain: entry.version}
        if all(version_of(node, own) == version_of(node, opsets) for node in nodes):
            entry.version = opsets[entry.domain]


def _calls(
    nodes: Iterable[onnx.NodeProto], functions: Sequence[onnx.FunctionProto]
) -> Iterator[tuple[onnx.NodeProto, onnx.FunctionProto]]:
    named = {(each.domain, each.name, each.overload): each for each in functions}
    for node in all_nodes(nodes):
        if function := named.get((node.domain, node.op_type, node.overload)):
            yield node, function

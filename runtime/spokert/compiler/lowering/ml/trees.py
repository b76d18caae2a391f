"""ONNX's three tree ensembles, as the one that csrc/providers/cpu/operators/trees.cpp describes."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from spokert.compiler.ir.graph import Node
from spokert.compiler.lowering.ml.attributes import numbers, rows_of_features
from spokert.compiler.lowering.ml.scores import (
    best_label,
    binary_label,
    both_classes,
    class_labels,
    transform_of,
    transformed,
)
from spokert.compiler.lowering.rules import Emitter, InapplicableError, rule
from spokert.compiler.lowering.special_nodes import native
from spokert.values import Array

# Both are numbered as TreeEnsemble numbers them.
_AGGREGATES = {b"AVERAGE": 0, b"SUM": 1, b"MIN": 2, b"MAX": 3}
_MODES = {
    f"BRANCH_{name}".encode(): number
    for number, name in enumerate(("LEQ", "LT", "GTE", "GT", "EQ", "NEQ"))
}
_MEMBER, _LEAF = 6, -1
_TYPES = {
    **dict.fromkeys(("modes", "missing_is_true"), np.uint8),
    **dict.fromkeys(("thresholds", "members", "weights"), np.float64),
}


def _scores(emit: Emitter, lists: Mapping[str, Array], targets: int, aggregate: int) -> str:
    """In float64."""
    is_float = emit.builder.element_type(emit.node.proto.input[0]) == TensorProto.FLOAT
    x = rows_of_features(emit, TensorProto.FLOAT if is_float else TensorProto.DOUBLE)
    typed = {name: array.astype(_TYPES.get(name, np.int32)) for name, array in lists.items()}
    for name in typed.keys() - {"thresholds", "members", "weights"}:
        if not np.array_equal(typed[name], lists[name]):
            raise InapplicableError(f"one of its {name} is out of range")
    sizes = {"target_count": targets, "aggregate": aggregate}
    return native(emit, "TreeEnsemble", [x], TensorProto.DOUBLE, (None, targets), **sizes, **typed)


def _columns(node: Node, prefix: str, *names: str) -> list[Array]:
    columns = [numbers(node, f"{prefix}_{name}", np.int64) for name in names]
    _require_same_length(*columns)
    return columns


def _require_same_length(*columns: Array) -> None:
    if len({len(column) for column in columns}) > 1:
        raise InapplicableError("the lists that describe its trees differ in length")


def _missing_is_true(node: Node, count: int) -> Array:
    given = numbers(node, "nodes_missing_value_tracks_true", bool)
    return given if given.size else np.zeros(count, bool)


@rule("ai.onnx.ml.TreeEnsemble")
def tree_ensemble(emit: Emitter) -> str:
    node = emit.node
    features, modes, true, true_is_leaf, false, false_is_leaf = _columns(
        node,
        "nodes",
        "featureids",
        "modes",
        "truenodeids",
        "trueleafs",
        "falsenodeids",
        "falseleafs",
    )
    # A NaN ends the set of each branch that tests membership.
    values = numbers(node, "membership_values")
    set_ends = np.flatnonzero(np.isnan(values))
    set_sizes = np.zeros_like(modes)
    _require_same_length(set_ends, modes[modes == _MEMBER])
    set_sizes[modes == _MEMBER] = np.diff(set_ends, prepend=-1) - 1
    targets, roots = (
        numbers(node, "leaf_targetids", np.int64),
        numbers(node, "tree_roots", np.int64),
    )
    if min(each.min(initial=0) for each in (true, false, roots)) < 0:
        raise InapplicableError("the index of one of its nodes is negative")
    lists = {
        "roots": roots,
        "features": features,
        "modes": modes,
        "thresholds": numbers(node, "nodes_splits"),
        "missing_is_true": _missing_is_true(node, len(modes)),
        "if_true": np.where(true_is_leaf, ~true, true),
        "if_false": np.where(false_is_leaf, ~false, false),
        "member_starts": np.concatenate([[0], np.cumsum(set_sizes)]),
        "members": values[~np.isnan(values)],
        "leaf_starts": np.arange(len(targets) + 1),
        "targets": targets,
        "weights": numbers(node, "leaf_weights"),
    }
    count = node.attribute("n_targets", int(targets.max(initial=0)) + 1)
    scores = _scores(emit, lists, count, node.attribute("aggregate_function", 1))
    return emit.cast_like(transformed(emit, scores), node.proto.input[0])


class _NodeTable:
    """Finds a node's place in the `nodes_` lists, from its tree's id and its own."""

    def __init__(self, trees: Array, ids: Array) -> None:
        keys = self._keys(trees, ids)
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]
        if not keys.size or (np.diff(self._sorted) == 0).any():
            raise InapplicableError("it has no nodes, or two with the same id")

    def find(self, trees: Array, ids: Array) -> Array:
        keys = self._keys(trees, ids)
        places = np.searchsorted(self._sorted, keys) % len(self._sorted)
        if (self._sorted[places] != keys).any():
            raise InapplicableError("it refers to a node that its tree does not have")
        return np.asarray(self._order[places])

    @staticmethod
    def _keys(trees: Array, ids: Array) -> Array:
        if ((trees | ids) >> 31).any():
            raise InapplicableError("the id of a tree or a node is out of range")
        return np.asarray(trees << 31 | ids)


def _lists_by_id(node: Node, weights_prefix: str) -> dict[str, Array]:
    """The classifier and the regressor list branches and leaves together, and link them by id."""
    trees, ids, features, true, false = _columns(
        node, "nodes", "treeids", "nodeids", "featureids", "truenodeids", "falsenodeids"
    )
    known = {**_MODES, b"LEAF": _LEAF}
    try:
        modes = np.array([known[name] for name in node.attribute("nodes_modes", [])], np.int64)
    except KeyError as error:
        raise InapplicableError(f"the mode {error} is unknown") from None
    thresholds, missing = numbers(node, "nodes_values"), _missing_is_true(node, len(ids))
    _require_same_length(ids, modes, thresholds, missing)
    table, is_branch = _NodeTable(trees, ids), modes != _LEAF
    indices = np.where(is_branch, np.cumsum(is_branch) - 1, -np.cumsum(~is_branch))
    children = [table.find(trees[is_branch], side[is_branch]) for side in (true, false)]
    is_root = np.ones(len(ids), bool)
    is_root[np.concatenate(children)] = False
    orphans = np.flatnonzero(is_root)
    roots = orphans[np.unique(trees[orphans], return_index=True)[1]]
    if len(roots) != len(np.unique(trees)):
        raise InapplicableError("one of its trees has no root")

    *owners, targets = _columns(node, weights_prefix, "treeids", "nodeids", "ids")
    weights, leaves = numbers(node, f"{weights_prefix}_weights"), ~indices[table.find(*owners)]
    _require_same_length(targets, weights)
    # Some converters give weights to branches too. Those sort first, and no row ever ends there.
    order = np.argsort(leaves, kind="stable")[np.count_nonzero(leaves < 0) :]
    return {
        "roots": indices[roots],
        "features": features[is_branch],
        "modes": modes[is_branch],
        "thresholds": thresholds[is_branch],
        "missing_is_true": missing[is_branch],
        "if_true": indices[children[0]],
        "if_false": indices[children[1]],
        "member_starts": np.zeros(np.count_nonzero(is_branch) + 1, np.int64),
        "leaf_starts": np.searchsorted(leaves[order], np.arange(np.count_nonzero(~is_branch) + 1)),
        "targets": targets[order],
        "weights": weights[order],
    }


def _with_base(emit: Emitter, scores: str, base: Array, targets: int) -> str:
    """In float32."""
    if base.size not in {0, 1, targets}:
        raise InapplicableError(f"it has {base.size} base values for {targets} targets")
    total = emit.plus(scores, emit.builder.constant(base) if base.size else "")
    return emit.cast(total, TensorProto.FLOAT)


@rule("ai.onnx.ml.TreeEnsembleRegressor")
def tree_regressor(emit: Emitter) -> str:
    node, lists = emit.node, _lists_by_id(emit.node, "target")
    targets = node.attribute("n_targets", int(lists["targets"].max(initial=0)) + 1)
    if (aggregate := _AGGREGATES.get(node.attribute("aggregate_function", b"SUM"))) is None:
        raise InapplicableError("its aggregate_function is unknown")
    scores = _scores(emit, lists, targets, aggregate)
    return transformed(emit, _with_base(emit, scores, numbers(node, "base_values"), targets))


@rule("ai.onnx.ml.TreeEnsembleClassifier")
def tree_classifier(emit: Emitter) -> list[str]:
    labels, lists = class_labels(emit), _lists_by_id(emit.node, "class")
    base, total = numbers(emit.node, "base_values"), _AGGREGATES[b"SUM"]
    if labels.size != 2 or lists["targets"].any():
        scores = _with_base(emit, _scores(emit, lists, labels.size, total), base, labels.size)
        return [best_label(emit, labels, scores), transformed(emit, scores)]
    # Converters give a binary classifier one score, the second class's, under the first's id.
    second = _with_base(emit, _scores(emit, lists, 1, total), base[:1], 1)
    is_probability = bool((lists["weights"] >= 0).all()) and transform_of(emit) != b"LOGISTIC"
    label = binary_label(emit, labels, second, 0.5 if is_probability else 0)
    return [label, transformed(emit, both_classes(emit, second, is_probability=is_probability))]

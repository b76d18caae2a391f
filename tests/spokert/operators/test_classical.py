"""Trees, support vector machines and ZipMap. tests/exporters compares them with onnxruntime's."""

import numpy as np
import pytest
from foreign import foreign_node
from models import CPU, REFERENCE, assert_close, assert_matches_reference, random, run
from onnx import numpy_helper

from spokert import InvalidArgumentError, UnsupportedOperatorError

REGRESSOR = "ai.onnx.ml.TreeEnsembleRegressor"
# Two trees of one branch each. The second lists its root last.
STUMPS = {
    "nodes_treeids": [0, 0, 0, 5, 5, 5],
    "nodes_nodeids": [0, 1, 2, 9, 4, 7],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF", "LEAF", "LEAF", "BRANCH_GT"],
    "nodes_featureids": [0, 0, 0, 0, 0, 1],
    "nodes_values": [0.5, 0, 0, 0, 0, 2.0],
    "nodes_truenodeids": [1, 0, 0, 0, 0, 4],
    "nodes_falsenodeids": [2, 0, 0, 0, 0, 9],
    "nodes_missing_value_tracks_true": [0, 0, 0, 0, 0, 1],
    "target_treeids": [5, 0, 0, 5],
    "target_nodeids": [4, 1, 2, 9],
    "target_ids": [0, 0, 0, 1],
    "target_weights": [10.0, 1.0, 2.0, -20.0],
    "n_targets": 2,
}
ROWS = np.float32([[0.5, 3], [0.6, 2], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("aggregate", "expected"),
    [
        ("SUM", [[11, 0], [2, -20], [12, 0]]),
        ("AVERAGE", [[5.5, 0], [1, -10], [6, 0]]),
        ("MIN", [[1, 0], [2, -20], [2, 0]]),
        ("MAX", [[10, 0], [2, -20], [10, 0]]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_regressor(aggregate, expected, dtype):
    x = np.tile(ROWS, (100, 1)).astype(dtype)
    attributes = {**STUMPS, "aggregate_function": aggregate, "base_values": [100.0, 200.0]}
    results = run(*foreign_node(REGRESSOR, x, **attributes), CPU)
    assert_close(results, [np.float32(np.tile(expected, (100, 1)) + np.array([100, 200]))])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [3, 0, 0, 0, 0, 4]}, "a node that its tree does not have"),
        ({"nodes_truenodeids": [0, 0, 0, 0, 0, 7], "nodes_nodeids": [0, 1, 1, 9, 4, 7]}, "same id"),
        ({"nodes_nodeids": [0, 1, 2, 9, 4, -7]}, "id of a tree or a node is out of range"),
        ({"nodes_values": [0.5]}, "differ in length"),
        ({"nodes_modes": ["BRANCH"] * 6}, "mode .* is unknown"),
        ({"nodes_featureids": [2**40] * 6}, "one of its features is out of range"),
        ({"base_values": [1.0] * 3}, "3 base values for 2 targets"),
        ({"post_transform": "CUBE"}, "post_transform"),
    ],
)
def test_lists_that_describe_no_trees_are_refused(change, message):
    with pytest.raises(UnsupportedOperatorError, match=message):
        run(*foreign_node(REGRESSOR, ROWS, **{**STUMPS, **change}), CPU)


ONE_BRANCH = {
    "tree_roots": [0],
    "nodes_featureids": [0],
    "nodes_modes": numpy_helper.from_array(np.uint8([0])),
    "nodes_splits": numpy_helper.from_array(np.float32([0])),
    **{f"nodes_{side}leafs": [1] for side in ("true", "false")},
    **{f"nodes_{side}nodeids": [0] for side in ("true", "false")},
    "leaf_targetids": [0],
    "leaf_weights": numpy_helper.from_array(np.float32([1])),
    "n_targets": 1,
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_trueleafs": [0]}, "a branch leads back to itself"),
        ({"nodes_truenodeids": [1]}, "a node is out of range"),
        ({"tree_roots": [1]}, "a node is out of range"),
        ({"leaf_targetids": [1]}, "a target is out of range"),
        ({"nodes_featureids": [-1]}, "a feature is negative"),
        ({"nodes_featureids": [2]}, r"shape \[3, 2\], but the trees need rows of 3 features"),
        ({"nodes_modes": numpy_helper.from_array(np.uint8([7]))}, "a mode is unknown"),
        ({"aggregate_function": 4}, "the aggregate is unknown"),
    ],
)
def test_the_kernel_checks_what_it_would_follow(change, message):
    model, feed = foreign_node("ai.onnx.ml.TreeEnsemble", ROWS, opset=5, **{**ONE_BRANCH, **change})
    with pytest.raises(InvalidArgumentError, match=message):
        run(model, feed, CPU)


SVM = {
    "outputs": ("label", "y"),
    "classlabels_ints": [4, 5, 6],
    "kernel_params": [0.5, 1.0, 3.0],
    "vectors_per_class": [1, 2, 1],
    "support_vectors": random(8).tolist(),
    "coefficients": random(8, seed=1).tolist(),
    "rho": [0.0, 0.1, -0.1],
}
PLATT = {"prob_a": [-3.0, -2.0, -3.0], "prob_b": [0.1, 0.2, -0.1]}


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("platt", [{}, PLATT])
def test_a_support_vector_classifier(kernel, platt):
    attributes = {**SVM, **platt, "kernel_type": kernel}
    model, feed = foreign_node("ai.onnx.ml.SVMClassifier", random(20, 2), **attributes)
    assert_close(run(model, feed, CPU), run(model, feed, REFERENCE))


@pytest.mark.parametrize("provider_name", [CPU, REFERENCE])
def test_pairs_that_agree_give_the_probabilities_that_they_come_from(provider_name):
    chances = np.array([0.6, 0.3, 0.1])
    first, second = np.triu_indices(3, 1)
    platt = {"prob_a": [0.0] * 3, "prob_b": np.log(chances[second] / chances[first]).tolist()}
    model, feed = foreign_node("ai.onnx.ml.SVMClassifier", random(1, 2), **SVM, **platt)
    np.testing.assert_allclose(run(model, feed, provider_name)[1], [chances], atol=0.005)


@pytest.mark.parametrize(
    ("x", "change", "message"),
    [
        (random(1, 3), {}, "the support vectors have 2 features"),
        (random(1, 2), {"rho": [0.0]}, "do not suit 4 support vectors of 3 classes"),
        (random(1, 2), {"coefficients": [0.0] * 7}, "do not suit 4 support vectors"),
    ],
)
def test_a_machine_whose_sizes_do_not_fit_is_refused(x, change, message):
    with pytest.raises(InvalidArgumentError, match=message):
        run(*foreign_node("ai.onnx.ml.SVMClassifier", x, **{**SVM, **change}), CPU)


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC"])
def test_a_linear_classifier(transform):
    model, feed = foreign_node(
        "ai.onnx.ml.LinearClassifier",
        random(5, 2),
        outputs=("label", "y"),
        classlabels_ints=[4, 5, 6],
        coefficients=random(6).tolist(),
        intercepts=random(3).tolist(),
        post_transform=transform,
    )
    assert_matches_reference(model, feed, CPU)


@pytest.mark.parametrize("count", [1, 2, 3, 8, 9])
def test_a_label_encoder_finds_each_of_its_keys(count):
    keys = np.random.default_rng(0).permutation(count) * 2
    x, values = np.arange(-1, 2 * count + 1), list(range(100, 100 + count))
    table = {"keys_int64s": keys.tolist(), "values_int64s": values}
    assert_matches_reference(*foreign_node("ai.onnx.ml.LabelEncoder", x, opset=2, **table), CPU)


def test_zip_map():
    labels = {"classlabels_strings": ["no", "yes"]}
    x = np.float32([[0.25, 0.75], [1, 0]])
    assert run(*foreign_node("ai.onnx.ml.ZipMap", x, **labels), CPU) == [
        [{"no": 0.25, "yes": 0.75}, {"no": 1.0, "yes": 0.0}]
    ]
    with pytest.raises(InvalidArgumentError, match=r"2 labels, but scores of shape \[1, 3\]"):
        run(*foreign_node("ai.onnx.ml.ZipMap", random(1, 3), **labels), CPU)


def test_each_inequality_at_and_beside_its_threshold():
    """Each tree is one branch, and has a target of its own."""
    tests = {"LEQ": np.less_equal, "LT": np.less, "GTE": np.greater_equal, "GT": np.greater}
    values = np.float32([-np.inf, -1, 0, 1, np.nextafter(np.float32(1), 2), np.inf, np.nan])
    branches = [(name, at, missing) for name in tests for at in values for missing in (0, 1)]
    trees = range(len(branches))
    model, feed = foreign_node(
        "ai.onnx.ml.TreeEnsembleRegressor",
        values[:, np.newaxis],
        n_targets=len(trees),
        nodes_treeids=[tree for tree in trees for _ in range(3)],
        nodes_nodeids=[0, 1, 2] * len(trees),
        nodes_featureids=[0, 0, 0] * len(trees),
        nodes_truenodeids=[1, 0, 0] * len(trees),
        nodes_falsenodeids=[2, 0, 0] * len(trees),
        nodes_modes=[m for name, _, _ in branches for m in (f"BRANCH_{name}", "LEAF", "LEAF")],
        nodes_values=[float(at) for _, at, _ in branches for _ in range(3)],
        nodes_missing_value_tracks_true=[missing for *_, missing in branches for _ in range(3)],
        target_treeids=trees,
        target_nodeids=[1] * len(trees),
        target_ids=trees,
        target_weights=[1.0] * len(trees),
    )
    holds = [np.where(np.isnan(values), gap, tests[name](values, at)) for name, at, gap in branches]
    np.testing.assert_array_equal(run(model, feed, CPU)[0], np.transpose(holds))

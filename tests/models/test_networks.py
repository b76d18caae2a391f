"""Whole networks, on the CPU provider alone, against onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from networks import NETWORKS
from runtime import distance

import spokert

# Where a model has dynamic dimensions, one session runs each of these.
SIZES = {
    "resnet50": [{"batch": 1}, {"batch": 3}],
    "minilm": [{"batch": 1, "length": 128}, {"batch": 3, "length": 17}],
}

DEPLOYED = {
    "minilm_int8": [{"batch": 1, "length": 128}, {"batch": 3, "length": 17}],
    "resnet50_int8": [{"batch": 1}, {"batch": 3}],
    "smollm2": [{"cached": 300}, {"batch": 2, "length": 40, "cached": 0}],
    "smollm2_q4": [{"batch": 2}, {"length": 40, "cached": 0}],
    "smollm2_q4_level4": [{}],
    **{name: [{}] for name in ("resnet50_int8_per_channel", "mobilenet_v2_int8")},
    **{name: [{}] for name in ("loop", "forest", "forest_one_row", "svm")},
}


@pytest.mark.parametrize("name", DEPLOYED)
def test_deployed_models_match_onnxruntime(name):
    network, options = NETWORKS[name], onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # With more, it breaks a forest's ties in another way.
    ours = spokert.InferenceSession(network.path(), providers=["CPUExecutionProvider"])
    theirs = onnxruntime.InferenceSession(NETWORKS[network.exact_twin or name].path(), options)
    for size in DEPLOYED[name]:
        feed = network.feed(**size)
        assert distance(ours.run(None, feed), theirs.run(None, feed)) <= network.tolerance


@pytest.mark.parametrize("name", [name for name in NETWORKS if name not in DEPLOYED])
def test_results_match_onnxruntime(name):
    network = NETWORKS[name]
    ours, theirs = (
        runtime.InferenceSession(network.path(), providers=["CPUExecutionProvider"])
        for runtime in (spokert, onnxruntime)
    )
    for size in SIZES.get(network.name, [{}]):
        feed = network.feed(**size)
        for actual, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            # Probabilities over a thousand classes are so small that 1e-4 could hide an error.
            tolerance = 1e-4 * min(1, np.abs(expected).max())
            assert expected.std() > 100 * tolerance, "outputs this flat would prove nothing"
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)

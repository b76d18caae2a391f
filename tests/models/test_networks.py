"""Whole networks, on the CPU provider alone, against onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from networks import NETWORKS

import spokert

# Where a model has dynamic dimensions, one session runs each of these.
SIZES = {
    "resnet50": [{"batch": 1}, {"batch": 3}],
    "minilm": [{"batch": 1, "length": 128}, {"batch": 3, "length": 17}],
}


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
def test_results_match_onnxruntime(network):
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

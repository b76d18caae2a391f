"""What the rules for onnxruntime's operators refuse. tests/exporters checks what they compute."""

import numpy as np
import pytest
from foreign import foreign_node
from models import CPU, random, run

from spokert import InvalidArgumentError, UnsupportedOperatorError

X, WEIGHTS = random(1, 2, 4), random(4, 12)


@pytest.mark.parametrize(
    ("inputs", "attributes", "reason"),
    [
        ([X, WEIGHTS], {}, "its attribute num_heads is missing"),
        ([X, WEIGHTS], {"num_heads": 2.0}, "its attribute num_heads has the wrong type"),
        ([X, WEIGHTS], {"num_heads": 0}, "the number of heads must be positive"),
        ([X, WEIGHTS], {"num_heads": 2, "do_rotary": 1}, "its attribute do_rotary = 1 is not"),
        ([X, WEIGHTS], {"num_heads": 2, "novel": 0}, "its attribute novel is not implemented"),
        ([X], {"num_heads": 2}, "its input 'weights' is missing"),
        ([X, WEIGHTS, *[None] * 4, X], {"num_heads": 2}, "its input 6, 'x6', is not implemented"),
        ([X, WEIGHTS], {"num_heads": 2, "outputs": "abc"}, "its outputs after the first 2 are"),
        ([X, WEIGHTS], {"num_heads": 2, "opset": 2}, "only version 1 of com.microsoft"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(inputs, attributes, reason):
    with pytest.raises(UnsupportedOperatorError, match=f"Attention node .* by {CPU}: {reason}"):
        run(*foreign_node("com.microsoft.Attention", *inputs, **attributes), CPU)


@pytest.mark.parametrize("last_position", [5, -3])
def test_a_length_that_the_cache_does_not_have_is_an_error(last_position):
    new, past = random(1, 1, 16), random(1, 2, 3, 8)
    lengths = np.int32([last_position]), np.array(4, np.int32)
    model, feed = foreign_node(
        "com.microsoft.GroupQueryAttention",
        *(new, new, new, past, past, *lengths),
        num_heads=2,
        kv_num_heads=2,
    )
    with pytest.raises(InvalidArgumentError, match="past positions in a cache of 3"):
        run(model, feed, CPU)

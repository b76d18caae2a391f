"""Products of 8-bit integers, against NumPy's in 64 bits, at each instruction set."""

from itertools import product

import numpy as np
import pytest
from models import one_node, reference

from spokert import InvalidArgumentError


def uniform(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(dtype)


def bell(deviation, *shape):
    """Like trained weights: mostly small, and now and then at a limit."""
    values = np.random.default_rng(1).standard_t(4, shape) * deviation
    return values.clip(-128, 127).astype(np.int8)


@pytest.mark.parametrize("deviation", [1, 4, 10, 20, 45, 300])
def test_no_sum_saturates_whatever_the_weights(run_on_cpu, deviation):
    """Rows of 255 wherever a column is positive, or negative, take its sums as far as they go."""
    b = bell(deviation, 422, 37)
    a = np.uint8(255) * np.concatenate([b.T > 0, b.T < 0, np.ones((1, 422), bool)])
    [y] = run_on_cpu(*one_node("MatMulInteger", a, b), ["x1"])
    np.testing.assert_array_equal(y, a.astype(np.int64) @ b)


@pytest.mark.parametrize("weight", [-128, -65, -64, -33, -32, -17, -16, -9, -8, 8, 9, 64, 65, 127])
def test_equal_weights_on_either_side_of_each_limit(run_on_cpu, weight):
    a, b = np.full((7, 96), 255, np.uint8), np.full((96, 17), weight, np.int8)
    [y] = run_on_cpu(*one_node("MatMulInteger", a, b), ["x1"])
    assert (y == 96 * 255 * weight).all()


@pytest.mark.parametrize(("a_type", "b_type"), list(product([np.uint8, np.int8], repeat=2)))
@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [((), 5, 3), ((0,), 4, 2), ((3,), 0, 2), ((2, 3), 33, 70), ((211,), 64, 17), ((500,), 701, 9)],
)
def test_types_shapes_and_zero_points(run_on_cpu, a_type, b_type, rows, depth, columns):
    a, b = uniform(a_type, *rows, depth), uniform(b_type, depth, columns, seed=1)
    a_zero = uniform(a_type, seed=2)
    for b_zero, constants in ((uniform(b_type, columns), ["x1"]), (uniform(b_type, seed=3), [])):
        model, feed = one_node("MatMulInteger", a, b, np.array(a_zero), np.array(b_zero))
        [y] = run_on_cpu(model, feed, constants, has_shapes=True)
        expected = (a.astype(np.int64) - a_zero) @ (b.astype(np.int64) - b_zero)
        np.testing.assert_array_equal(y, expected.astype(np.int32), strict=True)


CONVOLUTIONS = [
    ((2, 3, 13, 11), (20, 3, 5, 3), {"strides": [2, 1], "pads": [2, 0, 1, 3]}),
    ((1, 16, 9, 9), (33, 16, 1, 1), {}),
    ((1, 16, 9, 9), (8, 16, 1, 1), {"strides": [2, 2]}),
    ((1, 12, 7, 8), (27, 4, 3, 2), {"group": 3, "dilations": [2, 1], "pads": [1, 1, 1, 1]}),
    ((1, 5, 6, 6), (5, 1, 3, 3), {"group": 5, "pads": [1, 1, 1, 1]}),
    ((3, 40, 17), (9, 40, 4), {"pads": [3, 2]}),
]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("image", "filters", "attributes"), CONVOLUTIONS)
def test_a_convolution_pads_with_the_zero_point(run_on_cpu, dtype, image, filters, attributes):
    x, w = uniform(dtype, *image), uniform(dtype, *filters, seed=1)
    x_zero, w_zero = np.array(uniform(dtype, seed=2)), uniform(dtype, len(w), seed=3)
    model, feed = one_node("ConvInteger", x, w, x_zero, w_zero, **attributes)
    [y] = run_on_cpu(model, feed, ["x1", "x2", "x3"], has_shapes=True)
    centred = np.float64(x) - x_zero, (np.float64(w).T - w_zero).T
    np.testing.assert_array_equal(y, reference(*one_node("Conv", *centred, **attributes))[0])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("image", "filters", "attributes"), CONVOLUTIONS)
def test_a_requantised_result_rounds_to_even_and_saturates(
    run_on_cpu, dtype, image, filters, attributes
):
    """The scales are powers of two, so the exact result is known, and many are ties."""
    x, w = uniform(dtype, *image) // 16, bell(2, *filters)
    scales, bias = 2.0 ** -(np.arange(len(w)) % 4), np.arange(len(w), dtype=np.int32) * 7 - 50
    zero, one = np.array(3, dtype), np.array(1, np.float32)
    inputs = (x, one, zero, w, np.float32(scales), np.zeros(len(w), np.int8), one, zero, bias)
    model, feed = one_node("QLinearConv", *inputs, **attributes)
    [y] = run_on_cpu(model, feed, list(feed)[1:], has_shapes=True)
    floats = np.float64(x) - zero, np.float64(w), np.float64(bias)
    [sums] = reference(*one_node("Conv", *floats, **attributes))
    exact = np.round(sums * scales.reshape(-1, *[1] * (x.ndim - 2))) + zero
    limits = np.iinfo(dtype)
    np.testing.assert_array_equal(y, exact.clip(limits.min, limits.max).astype(dtype), strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("count", [0, 3, 259])
def test_dequantising_with_one_scale(run_on_cpu, dtype, count):
    x, scale, zero = np.arange(count).astype(dtype), np.array(0.3, np.float32), np.array(77, dtype)
    [y] = run_on_cpu(*one_node("DequantizeLinear", x, scale, zero))
    np.testing.assert_array_equal(y, (np.float32(x) - np.float32(zero)) * scale, strict=True)


def test_a_zero_point_for_other_columns_is_refused(run_on_cpu):
    a, b = uniform(np.uint8, 2, 4), uniform(np.uint8, 4, 3)
    model, feed = one_node("MatMulInteger", a, b, np.array(0, np.uint8), uniform(np.uint8, 2))
    with pytest.raises(InvalidArgumentError, match=r"shape \[2\], but there are 3 output channels"):
        run_on_cpu(model, feed, has_shapes=True)

"""Quantised models become integer layers, with the steps around them fused."""

import numpy as np
import pytest
from models import CPU, assert_close, random, reference, run
from optimized import build, remaining

RNG = np.random.default_rng(0)
# Powers of two keep the float32 reference exact, so results must be equal.
CONSTANTS = {
    "s": 0.125,
    "ys": 4.0,
    "z": np.array(7, np.uint8),
    "signed_z": np.array(-100, np.int8),
    "filters": RNG.integers(-128, 128, (16, 4, 3, 3), np.int8),
    "weights": RNG.integers(-128, 128, (6, 16), np.int8),
    "turned": RNG.integers(0, 256, (16, 6), np.uint8),
    "scales": np.float32(2.0 ** RNG.integers(-3, 0, 16)),
    "six_scales": np.float32(2.0 ** RNG.integers(-3, 0, 6)),
    "zeros": RNG.integers(-9, 9, 16, np.int8),
    "bias": np.float32(RNG.integers(-50, 50, 16)),
    "low": -6.0,
    "high": 22.0,
}
ROWS = "float[N, 6] x"


def left_of(body, inputs="float[N, 4, 5, 6] x", zero="z"):
    """The body reads `d`, which is x after QuantizeLinear and DequantizeLinear."""
    head = f"q = QuantizeLinear(x, s, {zero})  d = DequantizeLinear(q, s, {zero})"
    model, feed = build(f"{head} {body}", inputs, opset=21, **CONSTANTS)
    [ours], [expected] = run(model, feed, CPU), reference(model, feed)
    assert len(np.unique(expected)) > 2
    np.testing.assert_array_equal(ours, expected, strict=True)
    left = remaining(model)
    del left["Transpose"]
    return left


@pytest.mark.parametrize("zero", ["z", "signed_z"])
@pytest.mark.parametrize("activation", ["Identity(c)", "Relu(c)", "Clip(c, low, high)"])
def test_a_convolution_goes_from_bytes_to_bytes(zero, activation):
    body = f"""f = DequantizeLinear<axis = 0>(filters, scales, zeros)
        c = Conv<pads = [1, 1, 1, 1]>(d, f, bias)  a = {activation}
        y = QuantizeLinear(a, ys, {zero})"""
    assert left_of(body, zero=zero) == {"QuantizeLinear": 1, "IntegerConv": 1}


@pytest.mark.parametrize(
    "layer",
    [
        "f = DequantizeLinear(weights, scales, zeros)  m = MatMul(d, f)  c = Add(m, bias)",
        "f = DequantizeLinear(turned, s, z)  c = Gemm<transB = 1>(d, f, bias)",
    ],
)
def test_a_product_goes_from_bytes_to_bytes(layer):
    body = f"{layer}  y = QuantizeLinear(c, ys)"
    assert left_of(body, ROWS) == {"QuantizeLinear": 1, "IntegerLinear": 1}


@pytest.mark.parametrize(
    "layer",
    [
        "f = DequantizeLinear<axis = 0>(weights, six_scales)  y = MatMul(d, f)",
        "f = DequantizeLinear(weights, s)  y = Gemm<alpha = 2.0>(d, f)",
        "f = DequantizeLinear(weights, s)  e = Abs(d)  y = MatMul(e, f)",
    ],
)
def test_a_product_that_integers_cannot_give_stays_in_floats(layer):
    assert "IntegerLinear" not in left_of(layer, ROWS)


def test_what_follows_the_quantised_result_is_not_fused_before_it():
    body = """f = DequantizeLinear(weights, s)  m = MatMul(d, f)
        r = QuantizeLinear(m, ys, signed_z)  y = Clip(r, signed_z)"""
    assert left_of(body, ROWS)["IntegerLinear"] == 1


@pytest.mark.parametrize("zero", ["z", "signed_z"])
@pytest.mark.parametrize("last", ["Identity", "Relu"])
@pytest.mark.parametrize("other", ["float[N, 4, 5, 6] t", "float[5, 1] t"])
def test_a_sum_goes_from_bytes_to_bytes(zero, last, other):
    body = f"""p = QuantizeLinear(t, s, {zero})  e = DequantizeLinear(p, s, {zero})
        a = Add(e, d)  r = {last}(a)  twice = Add(s, s)  y = QuantizeLinear(r, twice, {zero})"""
    left = left_of(body, f"float[N, 4, 5, 6] x, {other}", zero)
    assert left == {"QuantizeLinear": 2, "QuantizedAdd": 1}


@pytest.mark.parametrize("last", ["Add(c, t)", "Tanh(c)"])
def test_a_dynamically_quantised_layer_takes_its_bias_and_what_follows(last):
    body = f"""q, qs, qz = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, weights, qz, zeros)
        f = Cast<to = 1>(sums)  both = Mul(qs, scales)  m = Mul(f, both)  c = Add(bias, m)
        y = {last}"""
    constants = CONSTANTS | {"scales": random(16) / 100, "bias": random(16)}
    model, feed = build(body, "float[N, 9, 6] x, float[N, 9, 16] t", **constants)
    assert_close(run(model, feed, CPU), reference(model, feed))
    assert remaining(model) == {"DynamicQuantizeLinear": 1, "Mul": 1, "IntegerLinear": 1}

"""The CPU provider's vector kernels, at each instruction set that this machine has."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from models import CPU, assert_close, one_node, parse, random, reference
from onnx import helper

import spokert


@pytest.fixture
def run(run_on_cpu):
    return run_on_cpu


def with_shapes(model, feed):
    for value in model.graph.input:
        value.type.CopyFrom(helper.make_tensor_type_proto(1, feed[value.name].shape))
    return model, feed


@dataclass
class Window:
    extents: list
    kernel_shape: list
    strides: list
    dilations: list
    pads: list

    @property
    def attributes(self):
        return {name: value for name, value in vars(self).items() if name != "extents"}

    def taps(self, x, fill):
        """For each tap, its index and the input that it meets at every output position."""
        rank = len(self.extents)
        widths = [(0, 0), (0, 0), *zip(self.pads[:rank], self.pads[rank:], strict=True)]
        x = np.pad(x.astype(np.float64), widths, constant_values=fill)
        for tap in product(*map(range, self.kernel_shape)):
            axes = zip(
                tap, self.kernel_shape, self.dilations, self.strides, x.shape[2:], strict=True
            )
            yield tap, x[(..., *(slice(t * d, n - (k - 1 - t) * d, s) for t, k, d, s, n in axes))]


@st.composite
def windows(draw):
    rank = draw(st.integers(1, 3))

    def each(low, high):
        return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    kernel, dilations = each(1, 4 if rank < 3 else 2), each(1, 2)
    pads = [min(pad, k - 1) for _ in "ab" for pad, k in zip(each(0, 3), kernel, strict=True)]
    spare = each(0, 24 // rank)
    extents = [(k - 1) * d + 1 + n for k, d, n in zip(kernel, dilations, spare, strict=True)]
    return Window(extents, kernel, each(1, 3), dilations, pads)


def convolve(x, w, b, window, groups):
    total = 0
    for tap, seen in window.taps(x, 0):
        grouped = seen.reshape(len(x), groups, w.shape[1], *seen.shape[2:])
        weights = w[(..., *tap)].reshape(groups, len(w) // groups, w.shape[1])
        total = total + np.einsum("ngc...,gmc->ngm...", grouped, weights, optimize=True)
    total = total.reshape(len(x), len(w), *total.shape[3:])
    return np.float32(total + b.reshape(-1, *[1] * len(window.extents)))


def weights(*shape):
    return random(*shape, seed=1) / np.float32(math.sqrt(max(math.prod(shape[1:]), 1)))


channels = st.sampled_from([1, 2, 3, 8, 13, 17, 36, 70])
# Groups, and the inputs and outputs of each: dense, depthwise and the rest.
groupings = st.one_of(
    st.tuples(st.just(1), channels, channels),
    st.tuples(channels, st.just(1), st.just(1)),
    st.tuples(st.integers(2, 4), st.integers(1, 9), st.integers(1, 20)),
)


@given(windows(), groupings, st.integers(0, 2), st.booleans())
def test_convolution(run, window, grouping, batch, constant):
    groups, inputs, outputs = grouping
    x = random(batch, groups * inputs, *window.extents)
    w, b = weights(groups * outputs, inputs, *window.kernel_shape), random(groups * outputs)
    model, feed = with_shapes(*one_node("Conv", x, w, b, group=groups, **window.attributes))
    assert_close(run(model, feed, ["x1", "x2"] * constant), [convolve(x, w, b, window, groups)])


def test_the_tests_own_convolution_is_onnxs():
    window = Window([7, 6], [3, 2], [2, 1], [1, 2], [1, 0, 2, 1])
    x, w, b = random(2, 4, 7, 6), weights(6, 2, 3, 2), random(6)
    model, feed = one_node("Conv", x, w, b, group=2, **window.attributes)
    assert_close([convolve(x, w, b, window, 2)], reference(model, feed))


@pytest.mark.parametrize(
    ("batch", "inputs", "outputs", "extents", "pads", "stride"),
    [
        (1, 64, 64, [30, 27], [1, 1, 1, 1], 1),
        (3, 70, 83, [33, 21], [0, 2, 1, 0], 1),
        (1, 200, 170, [6, 7], [1, 1, 1, 1], 1),
        (1, 130, 90, [1, 1], [1, 1, 1, 1], 1),
        (1, 200, 40, [19, 20], [1, 1, 1, 1], 2),
    ],
)
def test_wide_3x3_layers_with_a_residual(run, batch, inputs, outputs, extents, pads, stride):
    window = Window(extents, [3, 3], [stride] * 2, [1, 1], pads)
    x, w, b = random(batch, inputs, *extents), weights(outputs, inputs, 3, 3), random(outputs)
    sums = convolve(x, w, b, window, 1)
    model = parse(
        f"""(float{list(x.shape)} x, float{list(sums.shape)} z) => (float[?, ?, ?, ?] y) {{
            c = Conv<pads = {pads}, strides = {window.strides}>(x, w, b)
            s = Add(c, z)
            y = LeakyRelu<alpha = 0.5>(s)
        }}""",
        w=w,
        b=b,
    )
    z = random(*sums.shape, seed=2)
    for winograd in (False, True):
        results = run(model, {"x": x, "z": z}, winograd=winograd)
        assert_close(results, [np.maximum(sums + z, (sums + z) / 2)])


def test_a_3x3_layer_is_exact_unless_winograd_is_asked_for(run):
    x, w = np.float32(random(1, 32, 32, 32) > 2.6), np.ones((32, 32, 3, 3), "f4")
    exact = convolve(x, w, np.zeros(32), Window([32, 32], [3, 3], [1, 1], [1, 1], [1] * 4), 1)
    case = with_shapes(*one_node("Conv", x, w, pads=[1] * 4))
    assert np.array_equal(run(*case, ["x1"])[0], exact)
    assert not np.array_equal(run(*case, ["x1"], winograd=True)[0], exact)
    with pytest.raises(spokert.InvalidArgumentError, match="'winograd' must be true or false"):
        run(*case, winograd="perhaps")


def test_a_nan_stays_in_its_window(run):
    x = random(1, 32, 32, 32)
    x[0, 0, 9, 9] = np.nan
    [y] = run(*with_shapes(*one_node("Conv", x, weights(32, 32, 3, 3), pads=[1] * 4)), ["x1"])
    assert np.isnan(y).sum() == 32 * 3 * 3


@pytest.mark.parametrize("width", [3, 41, 47, 55])
def test_the_average_of_ones_is_one(run, width):
    [y] = run(*one_node("AveragePool", np.ones((1, 9, 60), "f4"), kernel_shape=[width]))
    assert (y == 1).all()


@pytest.mark.parametrize("width", [3, 77, 768])
@pytest.mark.parametrize("value", [3.3, 1000.1, -1e30])
def test_a_constant_row_normalizes_to_zero(run, value, width):
    x, scale = np.full((2, width), value, "f4"), np.ones(width, "f4")
    assert not run(*one_node("LayerNormalization", x, scale, epsilon=1e-12))[0].any()


@pytest.mark.parametrize(("mean", "spread"), [(1e6, 1), (0, 1e25), (0, 1e-25)])
def test_layer_normalization_keeps_its_digits_at_any_mean_and_spread(run, mean, spread):
    x = np.float32(random(3, 101) * spread + mean)
    centred = x - x.mean(-1, np.float64, keepdims=True)
    [y] = run(*one_node("LayerNormalization", x, np.ones(101, "f4"), epsilon=0.0))
    np.testing.assert_allclose(y, centred / centred.std(-1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("operator", ["Softmax", "Sigmoid", "Softplus"])
def test_a_tail_is_not_flushed_to_zero(run, operator):
    x = np.float32([0, -79, -82, -86, -87.3, -95, -200, -np.inf])
    [y] = run(*one_node(operator, x))
    np.testing.assert_allclose(y[1:], np.exp(x[1:]), rtol=1e-6, atol=3e-45)


@given(windows(), groupings, st.booleans())
def test_transposed_convolution_is_the_adjoint_of_convolution(run, window, grouping, constant):
    groups, inputs, outputs = grouping
    w, b = weights(groups * outputs, inputs, *window.kernel_shape), random(groups * inputs)
    probe = random(2, groups * inputs, *window.extents)
    forward = convolve(probe, w, np.zeros(len(w)), window, groups)
    rank, y = len(window.extents), random(*forward.shape, seed=2)
    left_over = [
        (n + window.pads[i] + window.pads[rank + i] - (k - 1) * window.dilations[i] - 1)
        % window.strides[i]
        for i, (n, k) in enumerate(zip(window.extents, window.kernel_shape, strict=True))
    ]
    model, feed = one_node(
        "ConvTranspose", y, w, b, group=groups, output_padding=left_over, **window.attributes
    )
    [back] = run(*with_shapes(model, feed), ["x1", "x2"] * constant)
    unbiased = back.astype(np.float64) - b.reshape(-1, *[1] * rank)
    assert np.sum(unbiased * probe) == pytest.approx(
        np.sum(forward.astype(np.float64) * y), abs=2e-3
    )


@given(windows(), channels, st.sampled_from(["MaxPool", "AveragePool", "LpPool"]), st.booleans())
def test_pooling(run, window, count, operator, counts_padding):
    x = random(2, count, *window.extents)
    seen = np.stack([each for _, each in window.taps(x, np.nan)])
    assume(not np.isnan(seen).all(0).any())
    divisor = len(seen) if counts_padding else np.sum(~np.isnan(seen), 0)
    expected, extra = {
        "MaxPool": (np.nanmax(seen, 0), {}),
        "AveragePool": (np.nansum(seen, 0) / divisor, {"count_include_pad": counts_padding}),
        "LpPool": (np.sqrt(np.nansum(seen**2, 0)), {}),
    }[operator]
    model, feed = one_node(operator, x, opset=19, **window.attributes, **extra)
    assert_close(run(model, feed), [np.float32(expected)])


@given(
    st.sampled_from([0, 1, 2, 5, 6, 7, 49, 250]),
    st.sampled_from([0, 1, 3, 8, 67, 800, 1601]),
    st.sampled_from([1, 4, 9, 16, 31, 50, 65, 200]),
    st.booleans(),
    st.booleans(),
)
def test_products_with_weights(run, rows, depth, columns, transposed, constant):
    a, w, c = random(rows, depth), weights(columns, depth), random(columns)
    model, feed = one_node("Gemm", a, w if transposed else w.T.copy(), c, transB=transposed)
    results = run(*with_shapes(model, feed), ["x1", "x2"] * constant)
    assert_close(results, [np.float32(a.astype(np.float64) @ w.T + c)])


@pytest.mark.parametrize("residual", [(5, 20), (20,), (5, 1), (3, 1, 20)])
def test_a_residual_broadcasts(run, residual):
    model = parse(
        f"""(float[?, 7] x, float[{", ".join("?" * len(residual))}] z) => (float[] y) {{
            p = MatMul(x, w)
            s = Add(p, z)
            y = Sigmoid(s)
        }}""",
        w=weights(7, 20),
    )
    feed = {"x": random(5, 7), "z": random(*residual)}
    assert_close(run(model, feed), reference(model, feed))


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


erf = np.vectorize(math.erf)


@pytest.mark.parametrize(
    ("operator", "attributes", "exact", "absolute"),
    [
        ("Exp", {}, np.exp, 1e-44),
        ("Tanh", {}, np.tanh, 0),
        ("Erf", {}, erf, 0),
        ("Sigmoid", {}, sigmoid, 1e-34),
        ("Swish", {"alpha": 2.0}, lambda x: x * sigmoid(2 * x), 1e-30),
        ("Gelu", {}, lambda x: x * (1 + erf(x / math.sqrt(2))) / 2, 1e-6),
        (
            "Gelu",
            {"approximate": "tanh"},
            lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
            1e-6,
        ),
        ("Elu", {"alpha": 0.5}, lambda x: np.where(x > 0, x, np.expm1(x) / 2), 0),
        ("Sin", {}, np.sin, 0),
        ("Cos", {}, np.cos, 0),
        ("Softplus", {}, lambda x: np.logaddexp(x, 0), 1e-34),
        ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(x, 0)), 1e-32),
        ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1), 1e-6),
        ("HardSigmoid", {"alpha": 0.25}, lambda x: np.clip(x / 4 + 0.5, 0, 1), 1e-7),
    ],
)
def test_activations_are_accurate_everywhere(run, operator, attributes, exact, absolute):
    magnitudes = np.concatenate([np.geomspace(1e-30, 1e30, 500), np.linspace(0, 110, 3001)])
    x = np.float32([*magnitudes, *-magnitudes, np.nan, np.inf, 0])
    [y] = run(*one_node(operator, x, opset=24, **attributes))
    with np.errstate(all="ignore"):
        expected = np.float32(exact(x.astype(np.float64)))
    np.testing.assert_allclose(y, expected, rtol=6e-7, atol=absolute)


@pytest.mark.parametrize("alpha", [1.0, 0.25, -1.0, -4.0])
def test_celu_is_accurate_until_it_overflows(run, alpha):
    magnitudes = np.concatenate([np.geomspace(1e-30, 1e30, 500), np.linspace(0, 110, 3001)])
    x = np.float32([*magnitudes, *-magnitudes, np.nan, np.inf, -np.inf])
    [y] = run(*one_node("Celu", x, alpha=alpha))
    with np.errstate(over="ignore"):
        expected = np.float32(np.where(x > 0, x, alpha * np.expm1(np.float64(x) / alpha)))
    np.testing.assert_allclose(y, expected, rtol=6e-7)


row_shapes = st.lists(st.sampled_from([1, 3, 8, 21]), max_size=2).flatmap(
    lambda shape: st.sampled_from([1, 5, 16, 37, 1100]).map(lambda last: [*shape, last])
)


@pytest.mark.parametrize("length", [3, 8, 21, 1100])
@pytest.mark.parametrize("reduction", [np.sum, np.mean, np.max])
def test_a_reduction_of_rows_meets_every_element(run, reduction, length):
    x = random(length + 1, length)
    np.fill_diagonal(x[1:], 100)
    x[0, length // 2] = np.nan
    operator = f"Reduce{reduction.__name__.title()}"
    results = run(*one_node(operator, x, np.int64([-1]), opset=18, keepdims=0))
    assert_close(results, [np.float32(reduction(x.astype(np.float64), -1))])


@pytest.mark.parametrize("zero", [np.uint8(0), np.uint8(131), np.int8(-128), np.int8(5)])
def test_quantizing_to_bytes_rounds_to_even_and_saturates(run, zero):
    x = np.float32([np.nan, np.inf, -np.inf, 1e30, *np.arange(-600, 601) / 4])
    [y] = run(*one_node("QuantizeLinear", x, np.float32(0.5), zero))
    limits = np.iinfo(zero.dtype)
    expected = np.nan_to_num(np.clip(np.rint(x * 2) + zero, limits.min, limits.max))
    np.testing.assert_array_equal(y, expected.astype(zero.dtype), strict=True)


@pytest.mark.parametrize("channels", [3, 19])
@pytest.mark.parametrize(("operator", "outputs"), [("Conv", 3), ("ConvTranspose", 1)])
def test_groups_of_one_input_are_convolved_alone(run, operator, outputs, channels):
    x, w = random(2, channels, 5, 6), random(channels * outputs, 1, 3, 2)
    attributes = {"strides": [2, 1], "pads": [1, 0, 1, 1]}
    groups = zip(np.split(x, channels, 1), np.split(w, channels), strict=True)
    alone = [reference(*one_node(operator, *group, **attributes))[0] for group in groups]
    results = run(*one_node(operator, x, w, group=channels, **attributes))
    assert_close(results, [np.concatenate(alone, 1)])


@given(row_shapes, st.integers(-3, -1), st.booleans())
def test_softmax_with_masked_entries(run, shape, axis, logarithm):
    axis = max(axis, -len(shape))
    x = np.where(random(*shape, seed=1) > 1, -10000, 10 * random(*shape))
    shifted = x.astype(np.float64) - x.max(axis, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    results = run(*one_node("LogSoftmax" if logarithm else "Softmax", x, axis=axis))
    assert_close(results, [np.float32(logs if logarithm else np.exp(logs))])


@given(row_shapes, st.integers(-3, -1), st.booleans())
def test_layer_normalization_far_from_zero(run, shape, axis, broadcasts):
    axis = max(axis, -len(shape))
    row = [1] if broadcasts else shape[axis:]
    x, scale, bias = random(*shape) + 20, random(*row, seed=1), random(*row, seed=2)
    axes, wide = tuple(range(axis, 0)), x.astype(np.float64)
    normal = (wide - wide.mean(axes, keepdims=True)) / np.sqrt(wide.var(axes, keepdims=True) + 0.01)
    results = run(*one_node("LayerNormalization", x, scale, bias, axis=axis, epsilon=0.01))
    assert_close(results, [np.float32(normal * scale + bias)])


@pytest.mark.parametrize(
    ("shapes", "attributes", "message"),
    [
        ([(1, 3, 5, 5), (4, 2, 3, 3)], {}, "has 3 channels"),
        ([(1, 4, 5, 5), (3, 2, 3, 3)], {"group": 2}, "in 2 groups"),
        ([(1, 2, 2, 5), (4, 2, 3, 3)], {}, "does not fit"),
        ([(1, 2, 5, 5), (4, 2, 2, 2)], {}, "kernel_shape is"),
        ([(1, 2, 5, 5), (4, 2, 3, 3), (5,)], {}, "the bias has shape"),
    ],
)
def test_a_convolution_that_does_not_fit_says_why(run, shapes, attributes, message):
    inputs = (random(*shape) for shape in shapes)
    with pytest.raises(spokert.InvalidArgumentError, match=message):
        run(*one_node("Conv", *inputs, kernel_shape=[3, 3], **attributes))


def test_an_unknown_instruction_set_lists_the_known_ones():
    with pytest.raises(spokert.InvalidArgumentError, match=r"'mmx'; it has 'baseline'"):
        spokert.InferenceSession(
            one_node("Relu", random(1))[0], providers=[(CPU, {"instruction_set": "mmx"})]
        )


@pytest.mark.parametrize("columns", [64, 150])
def test_a_row_has_the_same_product_alone_as_in_a_batch(run, columns):
    a, b = random(9, 700), random(700, columns)
    [batch], [alone] = (run(*one_node("MatMul", rows, b), ["x1"]) for rows in (a, a[4:5]))
    np.testing.assert_array_equal(alone[0], batch[4])

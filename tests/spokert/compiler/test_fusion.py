"""Each fusion happens, keeps the results, and leaves its near misses alone."""

import math

import numpy as np
import pytest
from models import CPU, REFERENCE, assert_close, assert_matches_reference, random, run
from optimized import CONSTANTS, IMAGE, build, optimized, remaining

from spokert import _native
from spokert.compiler.pipeline import compile_model
from spokert.providers.native import NativeProvider

ONE_CONV = {"Transpose": 2, "Conv": 1}
ROWS = "float[N, 5, 6] x"
NUMBERS = {
    "zero": 0,
    "half": 0.5,
    "one": 1,
    "two": 2,
    "three": 3,
    "six": 6,
    "root": math.sqrt(2),
    "cubic": 0.044715,
    "slope": math.sqrt(2 / math.pi),
    "epsilon": 1e-3,
}
ERF = "d = Div(a, root) e = Erf(d) g = Add(e, one)"
TANH = "k = Mul(slope, s) t = Tanh(k) g = Add(one, t) p = Mul(half, g) y = Mul(a, p)"
# Each computes y from a.
SPELLED_OUT = [
    ("Gelu", f"{ERF} p = Mul(a, g) y = Mul(p, half)"),
    ("Gelu", f"{ERF} p = Div(a, two) y = Mul(g, p)"),
    ("Gelu", f"c = Pow(a, three) m = Mul(c, cubic) s = Add(a, m) {TANH}"),
    ("Gelu", f"c = Mul(a, a) m = Mul(c, cubic) n = Add(m, one) s = Mul(a, n) {TANH}"),
    ("Swish", "s = Sigmoid(a) y = Mul(a, s)"),
    ("Swish", "m = Mul(a, root) s = Sigmoid(m) y = Mul(s, a)"),
    ("HardSwish", "s = HardSigmoid<alpha = 0.16666667>(a) y = Mul(a, s)"),
    ("HardSwish", "s = Add(a, three) c = Clip(s, zero, six) p = Mul(a, c) y = Div(p, six)"),
]
NEAR_MISSES = [
    f"{ERF} p = Mul(a, g) y = Mul(p, two)",
    f"{ERF} p = Mul(x, g) y = Mul(p, half)",
    f"{ERF} p = Mul(a, g) q = Mul(p, half) y = Add(q, e)",
    f"c = Pow(a, two) m = Mul(c, cubic) s = Add(a, m) {TANH}",
    "m = Add(a, one) s = Sigmoid(m) y = Mul(s, a)",
    "s = Sigmoid(a) y = Div(a, s)",
    "s = HardSigmoid(a) y = Mul(a, s)",
    "s = Add(a, three) c = Clip(s, one, six) p = Mul(a, c) y = Div(p, six)",
]
ACTIVATIONS = [
    *(f"y = {name}(a)" for name in ("Relu", "Sigmoid", "Tanh", "HardSwish", "HardSigmoid")),
    "y = LeakyRelu<alpha = 0.3>(a)",
    "y = Clip(a, zero, one)",
    'y = Clip(a, "", half)',
    *(text for _, text in SPELLED_OUT),
]
LAYER_NORM = """
    mean = ReduceMean<axes = [{axis}]>(x) d = Sub(x, mean) square = {square}
    variance = ReduceMean<axes = [{axis}]>(square) e = Add(variance, epsilon) r = Sqrt(e)
    n = Div(d, r) s = Mul(n, columns) y = Add(columns, s)
"""


@pytest.mark.parametrize(("operator", "text"), SPELLED_OUT)
def test_a_spelled_out_activation_is_one_operator(operator, text):
    assert optimized(f"a = Neg(x) {text}", opset=13, **NUMBERS) == {"Neg": 1, operator: 1}


@pytest.mark.parametrize("text", NEAR_MISSES)
def test_what_only_resembles_an_activation_stays(text):
    assert not optimized(f"a = Neg(x) {text}", **NUMBERS).keys() & {"Gelu", "Swish", "HardSwish"}


@pytest.mark.parametrize(("gate", "count"), [("x", 1), ("a", 0)])
def test_a_spelled_out_mish_is_one_operator(gate, count):
    body = f"a = Neg(x) s = Softplus({gate}) t = Tanh(s) y = Mul(x, t)"
    assert optimized(body, opset=11)["Mish"] == count


@pytest.mark.parametrize(
    ("quotient", "count"),
    [
        ("q = Div(x, r)", 1),
        ("i = Reciprocal(r) q = Mul(i, x)", 1),
        ("i = Div(one, r) q = Mul(x, i)", 1),
        ("i = Div(two, r) q = Mul(x, i)", 0),
        ("n = Neg(x) q = Div(n, r)", 0),
        ("q = Mul(x, r)", 0),
    ],
)
def test_a_spelled_out_rms_norm_is_one_operator(quotient, count):
    root = "s = Pow(x, two) m = ReduceMean<axes = [-1]>(s) e = Add(m, small) r = Sqrt(e)"
    body = f"{root} {quotient} y = Mul(columns, q)"
    assert optimized(body, opset=17, one=1, two=2, small=0.01)["RMSNormalization"] == count


def test_a_scalar_that_adds_axes_is_no_coefficient():
    numbers = NUMBERS | {"half": np.full((1, 1), 0.5, np.float32)}
    assert "Gelu" not in optimized(f"a = Neg(x) {SPELLED_OUT[0][1]}", "float[3] x", **numbers)


@pytest.mark.parametrize("square", ["Pow(d, two)", "Mul(d, d)"])
@pytest.mark.parametrize("axis", [-1, 2])
def test_a_spelled_out_layer_norm_is_one_operator(square, axis):
    body = LAYER_NORM.format(square=square, axis=axis)
    assert optimized(body, ROWS, opset=11, **NUMBERS) == {"LayerNormalization": 1}


@pytest.mark.parametrize(
    ("square", "axis", "outputs"),
    [
        ("Pow(d, six)", -1, "y"),
        ("Pow(x, two)", -1, "y"),
        ("Mul(d, d)", 1, "y"),
        ("Mul(d, d)", 2, "y d"),
    ],
)
def test_what_only_resembles_a_layer_norm_stays(square, axis, outputs):
    body = LAYER_NORM.format(square=square, axis=axis)
    assert "LayerNormalization" not in optimized(body, ROWS, outputs, opset=11, **NUMBERS)


@pytest.mark.parametrize(
    ("ending", "operators"),
    [
        ("s = ReduceSum(e, last) y = Div(e, s)", {"Softmax"}),
        ("s = ReduceSum(e, last) l = Log(s) y = Sub(d, l)", {"LogSoftmax"}),
        ("s = ReduceSum(e, first) y = Div(e, s)", set()),
        ("s = ReduceSum(e, last) y = Sub(e, s)", set()),
        ("s = ReduceSum(e, last) l = Log(s) y = Sub(x, l)", set()),
    ],
)
def test_only_a_true_softmax_is_recognised(ending, operators):
    body = f"m = ReduceMax(x, last) d = Sub(x, m) e = Exp(d) {ending}"
    left = optimized(body, ROWS, first=[0], last=[-1])
    assert left.keys() & {"Softmax", "LogSoftmax"} == operators


@pytest.mark.parametrize("text", ACTIVATIONS)
def test_a_layer_takes_its_bias_residual_and_activation(text):
    conv = f"u = Conv(x, w) v = Add(u, channels) a = Add(x, v) {text}"
    assert optimized(conv, **NUMBERS) == ONE_CONV
    linear = f"u = MatMul(x, matrix) v = Add(row, u) a = Add(v, z) {text}"
    assert optimized(linear, f"{ROWS}, float[5, 3] z", **NUMBERS) == {"Linear": 1}


@pytest.mark.parametrize(
    "layer", ["Conv(x, w, b)", "Conv<group = 2>(x, halves)", "ConvTranspose(x, w)"]
)
def test_batch_norm_and_what_follows_fold_into_a_convolution(layer):
    body = f"""c = {layer} n = BatchNormalization(c, b, b, b, variance)
        m = Mul(n, channels) a = Add(m, channels) d = Div(a, channels) y = Sub(d, two)"""
    left = optimized(body, halves=random(4, 2, 2, 2), variance=random(4) ** 2 + 1, **NUMBERS)
    assert left == {"Transpose": 2, layer.replace("<", "(").partition("(")[0]: 1}


def test_a_scale_folds_into_a_grouped_transposed_convolution():
    body = "c = ConvTranspose<group = 2>(x, halves) y = Mul(c, channels)"
    (fused, feed), (plain, _) = (build(body, outputs=o, halves=random(4, 2, 2, 2)) for o in "yc")
    assert "Mul" not in remaining(fused)
    assert_close(run(fused, feed, CPU), [run(plain, feed, CPU)[0] * CONSTANTS["channels"]])


def test_batch_norm_before_a_layer_is_one_pass():
    body = """p = MaxPool<kernel_shape = [2, 2]>(x) m = Mul(p, channels) a = Add(m, channels)
        n = Mul(a, channels) c = Add(n, channels) y = Relu(c)"""
    assert optimized(body) == ONE_CONV | {"MaxPool": 1}


@pytest.mark.parametrize(
    ("body", "inputs", "outputs", "stays"),
    [
        ("c = Conv(x, w) y = Relu(c)", IMAGE, "y c", "Relu"),
        ("c = Conv(x, w) r = Relu(c) y = Mul(r, c)", IMAGE, "y", "Relu"),
        ("c = Conv(x, w) r = Relu(c) y = Tanh(r)", IMAGE, "y", "Tanh"),
        ("c = Conv(x, w) r = Relu(c) y = Add(r, x)", IMAGE, "y", "Add"),
        ("c = Conv(x, w) r = Relu(c) y = Mul(r, channels)", IMAGE, "y", "Mul"),
        ("c = Conv(x, w) r = Add(c, x) y = Mul(r, channels)", IMAGE, "y", "Mul"),
        ("c = Conv(x, w) y = Add(c, c)", IMAGE, "y", "Add"),
        ("c = Conv(x, w) y = Mul(c, columns)", IMAGE, "y", "Mul"),
        ("c = Conv(x, w) y = Sub(channels, c)", IMAGE, "y", "Sub"),
        ("c = Conv(x, w) y = Clip(c, low)", f"{IMAGE}, float low", "y", "Clip"),
        ("c = Conv(x, w) y = Mul(c, channels)", f"{IMAGE}, float[4, 4, 1, 1] w", "y", "Mul"),
        ("c = Conv(x, w) y = Mul(c, channels)", f"{IMAGE}, float[4, 1, 1] channels", "y", "Mul"),
        ("c = MatMul(x, matrix) y = Add(c, z)", "float[1, 6] x, float[4, 3] z", "y", "Add"),
        ("y = MatMul(x, matrix)", f"{ROWS}, float[6, 3] matrix", "y", "MatMul"),
        ("y = MatMul(x, columns)", ROWS, "y", "MatMul"),
        ("y = Gemm<transA = 1>(x, matrix)", "float[6, 2] x", "y", "Gemm"),
        ("y = Gemm<alpha = 2.0>(x, matrix)", "float[2, 6] x", "y", "Gemm"),
        ("y = Gemm(x, matrix, z)", "float[2, 6] x, float[2, 3] z", "y", "Gemm"),
    ],
)
def test_what_a_layer_cannot_take_stays(body, inputs, outputs, stays):
    assert stays in optimized(body, inputs, outputs)


def test_a_residual_may_turn_out_larger_than_its_layer():
    model, _ = build("c = MatMul(x, matrix) y = Add(c, z)", "float[N, 6] x, float[M, 3] z")
    assert_matches_reference(model, {"x": random(1, 6), "z": random(4, 3)}, CPU)


def test_gemm_with_a_constant_weight_is_linear():
    body = "g = Gemm<transB = 1, beta = 0.5>(x, matrix, columns) y = Mul(g, columns)"
    assert optimized(body, "float[N, 3] x") == {"Linear": 1}


@pytest.mark.parametrize(("outputs", "divisions"), [("y", 0), ("y q", 1), ("y scores", 1)])
def test_the_scale_of_attention_folds_into_the_queries(outputs, divisions):
    body = """q = MatMul(x, matrix) t = Transpose<perm = [0, 2, 1]>(q) scores = MatMul(t, x)
        y = Div(scores, root)"""
    assert optimized(body, ROWS, outputs, **NUMBERS)["Div"] == divisions


@pytest.mark.parametrize(("source", "axis", "shapes"), [("x", 0, 0), ("x", 1, 1), ("z", 0, 1)])
def test_a_reshape_that_keeps_an_extent_needs_no_arithmetic(source, axis, shapes):
    body = f"""s = Shape({source}) n = Gather(s, axis) u = Unsqueeze(n, front)
        target = Concat<axis = 0>(u, rest) y = Reshape(x, target)"""
    inputs = "float[N, M, 6] x, float[K] z"
    assert optimized(body, inputs, axis=np.array(axis), front=[0], rest=[-1, 3])["Shape"] == shapes


def test_other_types_keep_their_operators():
    body = "c = MatMul(x, matrix) y = Relu(c)"
    left = optimized(body, "double[2, 6] x", matrix=np.ones((6, 3)))
    assert left == {"MatMul": 1, "Relu": 1}


@pytest.mark.parametrize("before", ["a = Identity(x)", "a = Conv(x, w)"])
@pytest.mark.parametrize(
    ("pad", "folds"),
    [
        ("Pad(a, pads)", True),
        ('Pad(a, pair, "", last)', True),
        ("Pad(a, pads, one)", False),
        ('Pad<mode = "edge">(a, pads)', False),
        ('Pad(a, pair, "", batch)', False),
    ],
)
def test_zeros_around_an_image_fold_into_a_convolution(before, pad, folds):
    body = f"{before} p = {pad} y = Conv<pads = [1, 0, 0, 2], strides = [2, 1]>(p, w3)"
    lists = {"pads": [0, 0, 1, 2, 0, 0, 0, 1], "pair": [1, 2], "last": [-1], "batch": [0]}
    assert ("Pad" not in optimized(body, **lists, **NUMBERS)) == folds


def test_bodies_are_fused_but_not_with_what_lies_outside():
    body = """c = MatMul(x, matrix) total = ReduceSum<keepdims = 0>(x) sign = Less(total, zero)
        y = If(sign) <
            then_branch = then () => (float[N, 5, 3] t) { t = Tanh(c) },
            else_branch = else () => (float[N, 5, 3] e) { m = MatMul(x, matrix) e = Relu(m) }>"""
    left = optimized(body, ROWS, **NUMBERS)
    assert (left["Linear"], left["Tanh"], left["Relu"]) == (2, 1, 0)


def test_a_python_provider_gets_the_nodes_as_onnx_has_them():
    model, _ = build("c = MatMul(x, matrix) s = Sigmoid(c) y = Mul(c, s)", ROWS)
    assert remaining(model, REFERENCE, CPU) == {"MatMul": 1, "Sigmoid": 1, "Mul": 1}


def test_fusion_takes_no_node_from_an_earlier_provider():
    class WithoutLinear(NativeProvider):
        def accepts(self, node, graph):
            return node.operator != "spokert.Linear" and super().accepts(node, graph)

    model, _ = build("c = MatMul(x, matrix) y = Relu(c)", ROWS)
    providers = [kind(_native.Provider.cpu(), {}) for kind in (WithoutLinear, NativeProvider)]
    nodes = compile_model(model, providers).graph.nodes
    assert [node.operator for node in nodes] == ["MatMul", "Relu"]


def test_each_provider_gets_the_fusions_that_it_accepts(provider):
    model, feed = build("c = MatMul(x, matrix) y = Relu(c)", ROWS)
    assert remaining(model, provider) == {"Linear": 1}
    assert_matches_reference(model, feed, provider)


@pytest.mark.parametrize(("handed_on", "layer"), [("Identity", "Linear"), ("Neg", "MatMul")])
@pytest.mark.parametrize("trips", [0, 3])
def test_weights_that_a_loop_hands_on_unchanged_are_constant(handed_on, layer, trips):
    body = f"""y, last = Loop(trips, yes, x, square) <body = step (
            int64 i, bool go, float[N, 6] h, float[6, 6] m
        ) => (bool go2, float[N, 6] h2, float[6, 6] m2) {{
            go2 = Identity(go)  h2 = MatMul(h, m)  m2 = {handed_on}(m)
        }}>"""
    constants = {"trips": np.array(trips), "yes": np.array(True), "square": random(6, 6)}
    assert optimized(body, "float[N, 6] x", "y last", **constants)[layer] == 1

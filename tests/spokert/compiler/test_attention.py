"""Attention, in the forms that exporters write, becomes one operator with the same results."""

import numpy as np
import pytest
from models import CPU, assert_close, random, reference, run
from optimized import build, remaining

from spokert import InvalidArgumentError

LOWEST = float(np.finfo(np.float32).min)
CONSTANTS = {
    "root": 0.6,
    "lowest": LOWEST,
    "minus_infinity": -np.inf,
    "small": -3.0,
    "zero": 0.0,
    "two": [2],
    "three": [3],
    "six": [6],
    "eight": [8],
    "minus_one": [-1],
}
HEADS = "float[B, 3, S, 8] q, float[B, 3, T, 8] k, float[B, 3, T, 5] v, float[B, 1, S, T] m"
TURN = "t = Transpose<perm = [0, 1, 3, 2]>(k)"
SCORES = f"{TURN}  s = MatMul(q, t)"
MIX = "p = Softmax(a)  y = MatMul(p, v)"
# One query over several stretches of keys, a few, and blocks of them.
SIZES = [(1, 203), (3, 7), (4, 1), (31, 50)]


def feed_of(model, **extents):
    shapes = {
        value.name: [d.dim_value or extents[d.dim_param] for d in value.type.tensor_type.shape.dim]
        for value in model.graph.input
    }
    return {name: random(*shape, seed=i) for i, (name, shape) in enumerate(shapes.items())}


def left_of(run_on_cpu, body, inputs=HEADS, opset=18, outputs="y"):
    model, _ = build(body, inputs, outputs, opset, **CONSTANTS)
    for queries, keys in SIZES:
        feed = feed_of(model, B=2, S=queries, T=keys)
        assert_close(run_on_cpu(model, feed), reference(model, feed))
    return remaining(model)


@pytest.mark.parametrize(
    "body",
    [
        f"{SCORES}  a = Div(s, root)  {MIX}",
        f"{SCORES}  r = Mul(root, s)  a = Add(m, r)  {MIX}",
        f"{TURN}  u = Mul(t, root)  r = Mul(q, root)  s = MatMul(r, u)  a = Add(s, m)  {MIX}",
    ],
)
def test_scales_and_a_bias(run_on_cpu, body):
    assert left_of(run_on_cpu, body) == {"Attention": 1}


def test_heads_are_read_and_written_where_they_lie(run_on_cpu):
    body = """h = Transpose<perm = [0, 2, 1, 3]>(q)  t = Transpose<perm = [0, 2, 3, 1]>(k)
        u = Transpose<perm = [0, 2, 1, 3]>(v)  s = MatMul(h, t)  p = Softmax(s)  o = MatMul(p, u)
        y = Transpose<perm = [0, 2, 1, 3]>(o)"""
    inputs = "float[B, S, 3, 40] q, float[B, T, 3, 40] k, float[B, T, 3, 70] v"
    assert left_of(run_on_cpu, body, inputs) == {"Attention": 1}


@pytest.mark.parametrize(
    "inputs",
    [
        "float[B, 3, S, 8] q, float[B, 3, 8, T] t, float[B, 3, T, 64] v, float[T] m",
        "float[1, 3, S, 8] q, float[B, 1, 8, T] t, float[1, 1, T, 5] v, float[B, 3, S, 1] m",
        "float[B, 1, 1, 8] q, float[1, 1, 8, T] t, float[1, 3, T, 5] v, float[S, T] m",
        "float[B, S, 8] q, float[B, 8, T] t, float[B, T, 5] v, float[B, 1, T] m",
    ],
)
def test_keys_that_are_transposed_already_and_operands_that_broadcast(run_on_cpu, inputs):
    left = left_of(run_on_cpu, f"s = MatMul(q, t)  a = Add(s, m)  {MIX}", inputs)
    assert (left["Attention"], left["Softmax"]) == (1, 0)


def test_a_mask_that_overwrites_scores(run_on_cpu):
    body = f"{SCORES}  c = Less(m, zero)  u = Where(c, lowest, s)  a = Add(u, m)  {MIX}"
    assert left_of(run_on_cpu, body)["Attention"] == 1


def test_a_mask_also_overwrites_an_earlier_one(run_on_cpu):
    body = f"""{SCORES}  c = Less(m, zero)  u = Where(c, minus_infinity, s)
        every = Equal(m, m)  a = Where(every, lowest, u)  {MIX}"""
    assert left_of(run_on_cpu, body)["Attention"] == 1


def repeated(name, batch):
    return f"""{name}5 = Unsqueeze({name}, two)
        {name}b = Shape<end = 1>({name})  {name}t = Shape<start = 2, end = 3>({name})
        {name}e = Concat<axis = 0>({name}b, two, three, {name}t, eight)
        {name}x = Expand({name}5, {name}e)
        {name}s = Concat<axis = 0>({batch or name + "b"}, six, minus_one, eight)
        {name}r = Reshape({name}x, {name}s)"""


def grouped(batch=""):
    return f"""one = Div(two, two)  {repeated("k", batch)}  {repeated("v", batch)}  n = Shape(kr)
        t = Transpose<perm = [0, 1, 3, 2]>(kr)  s = MatMul(q, t)
        p = Softmax(s)  y = MatMul(p, vr)"""


GROUPED = "float[B, 6, S, 8] q, float[B, 2, T, 8] k, float[B, 2, T, 8] v"


def test_grouped_heads_are_not_copied_even_to_be_measured(run_on_cpu):
    left = left_of(run_on_cpu, grouped(), GROUPED, outputs="y n")
    assert left == {"Attention": 1, "Shape": 1, "Mul": 1}


def test_a_reshape_that_mixes_the_batch_is_no_repetition_of_heads(run_on_cpu):
    assert left_of(run_on_cpu, grouped(batch="one"), GROUPED)["Expand"] == 2


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        (f"{SCORES}  a = Add(s, m)  {MIX}", "y p"),
        (f"{SCORES}  a = Add(s, m)  {MIX}", "y s"),
        (f"{SCORES}  p = Softmax<axis = 2>(s)  y = MatMul(p, v)", "y"),
        (f"{SCORES}  c = Less(m, zero)  a = Where(c, small, s)  {MIX}", "y"),
    ],
)
def test_what_only_resembles_attention_is_left(run_on_cpu, body, outputs):
    assert "Attention" not in left_of(run_on_cpu, body, outputs=outputs)


@pytest.mark.parametrize("hidden", [LOWEST, -np.inf])
@pytest.mark.parametrize("guard", ["Identity(p)", "Where(nan, zero, p)"])
@pytest.mark.parametrize(("queries", "keys"), [(2, 300), (150, 150)])
def test_a_causal_mask_and_a_query_that_sees_no_key(run_on_cpu, hidden, guard, queries, keys):
    body = f"{SCORES}  a = Add(s, m)  p = Softmax(a)  nan = IsNaN(p)  g = {guard}  y = MatMul(g, v)"
    model, _ = build(body, HEADS, **CONSTANTS)
    feed = feed_of(model, B=2, S=queries, T=keys)
    feed["m"][:] = np.where(np.tri(queries, keys, dtype=bool), 0, hidden)
    feed["m"][1, 0, 1] = hidden
    with np.errstate(invalid="ignore"):
        assert_close(run_on_cpu(model, feed), reference(model, feed))
    assert remaining(model) == {"Attention": 1}


@pytest.mark.parametrize("opset", [23, 24])
@pytest.mark.parametrize("is_causal", [0, 1])
def test_the_operator_of_onnx_with_grouped_heads_and_a_cache(run_on_cpu, opset, is_causal):
    body = f'y, keys, values = Attention<is_causal = {is_causal}>(q, k, v, "", old_k, old_v)'
    inputs = """float[B, 6, S, 8] q, float[B, 2, S, 8] k, float[B, 2, S, 8] v,
        float[B, 2, T, 8] old_k, float[B, 2, T, 8] old_v"""
    left = left_of(run_on_cpu, body, inputs, opset, "y keys values")
    assert (left["Attention"], left["MatMul"], left["Expand"]) == (1, 0, 0)


@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, 2, 3), (2, 0, 3), (2, 5, 0)])
def test_empty_operands(batch, queries, keys):
    model, _ = build(f"{SCORES}  a = Add(s, m)  {MIX}", HEADS)
    [y] = run(model, feed_of(model, B=batch, S=queries, T=keys), CPU)
    np.testing.assert_array_equal(y, np.zeros((batch, 3, queries, 5), np.float32), strict=True)


@pytest.mark.parametrize(
    ("name", "shape"), [("v", (2, 3, 4, 5)), ("m", (2, 1, 2, 4)), ("k", (3, 3, 6, 8))]
)
def test_operands_that_do_not_fit_are_refused(name, shape):
    model, _ = build(f"{SCORES}  a = Add(s, m)  {MIX}", HEADS)
    feed = feed_of(model, B=2, S=2, T=6) | {name: random(*shape)}
    with pytest.raises(InvalidArgumentError, match="do not suit one another"):
        run(model, feed, CPU)

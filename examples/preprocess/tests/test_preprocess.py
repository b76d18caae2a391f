"""The installed plugin against NumPy, on each provider that can run it here."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from onnx import helper

import spokert

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
SAMPLES = ["uint8", "int8", "uint16", "int16", "int32", "float16", "float32"]
NUMBERS = [*SAMPLES, "uint32", "uint64", "int64", "float64"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def model_of(dtype, shape, *steps):
    """A chain of nodes, each given as a name and attributes."""
    names = [f"v{index}" for index in range(len(steps) + 1)]
    nodes = [
        helper.make_node(op, [names[index]], [names[index + 1]], op, domain="preprocess", **values)
        for index, (op, values) in enumerate(steps)
    ]
    x = helper.make_tensor_value_info("v0", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
    graph = helper.make_graph(nodes, "chain", [x], [onnx.ValueInfoProto(name=names[-1])])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("preprocess", 1)]
    return helper.make_model(graph, opset_imports=opsets)


def run(provider, x, op, **attributes):
    """The model declares no shape, so it is the kernel that checks it."""
    model = model_of(x.dtype, None, (op, attributes))
    return spokert.InferenceSession(model, providers=[provider]).run(None, {"v0": x})[0]


@pytest.fixture(scope="module", params=[CPU, CUDA], ids=["cpu", "cuda"])
def provider(request):
    if request.param == CUDA:
        try:
            run(CUDA, np.ones(1, np.float32), "Normalize")
        except (spokert.ProviderUnavailableError, spokert.UnsupportedOperatorError) as error:
            pytest.skip(str(error))
    return request.param


def sample(shape, dtype="float32"):
    return np.asarray(np.random.default_rng(0).uniform(0, 127, shape)).astype(dtype)


def normalize(x, axes=None, epsilon=0.0, ddof=0, scale=1.0, shift=0.0):
    x, axes = x.astype(np.float64), axes and tuple(axes)
    if x.size == 0:
        return x.astype(np.float32)
    mean = x.mean(axes, keepdims=True)
    variance = x.var(axes, ddof=ddof, keepdims=True) if x.size // mean.size > ddof else 0 * mean
    deviation = np.sqrt(variance + epsilon)
    return np.float32(scale * (x - mean) / np.where(deviation, deviation, np.inf) + shift)


def assert_close(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def some_axes(shape):
    return st.lists(st.integers(-len(shape), -1), min_size=1, unique=True)


def test_a_model_with_all_three_matches_numpy(provider):
    region = {"axes": [1, 2], "anchor": [2.0, 4.0], "shape": [5.0, 6.0]}
    model = model_of(
        "uint8",
        ["frames", 12, 16, 3],
        ("SequenceRearrange", {"new_order": [4, 0, 0, 2]}),
        ("Erase", {**region, "fill_value": [118.0, 185.0, 0.0]}),
        ("Normalize", {"axes": [1, 2], "epsilon": 0.5, "ddof": 1}),
    )
    session = spokert.InferenceSession(model, providers=[provider])
    [output] = session.get_outputs()
    assert (output.type, output.shape) == ("tensor(float)", [4, 12, 16, 3])
    video = sample((5, 12, 16, 3), "uint8")
    expected = video[[4, 0, 0, 2]]
    expected[:, 2:7, 4:10] = (118, 185, 0)
    assert_close(session.run(None, {"v0": video})[0], normalize(expected, [1, 2], 0.5, 1))


@seeded
@given(st.data(), array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4))
def test_normalize(provider, data, shape):
    x = sample(shape, data.draw(st.sampled_from(SAMPLES)))
    optional = {
        "epsilon": st.sampled_from([0.0, 0.25]),
        "ddof": st.integers(0, 3),
        "scale": st.just(-2.0),
        "shift": st.just(0.5),
        **({"axes": some_axes(shape)} if shape else {}),
    }
    values = data.draw(st.fixed_dictionaries({}, optional=optional))
    assert_close(run(provider, x, "Normalize", **values), normalize(x, **values))


@pytest.mark.parametrize(("shape", "axes"), [((400, 400, 2), [0, 1]), ((4200, 2), [1])])
def test_normalize_is_precise_on_many_elements_far_from_zero(provider, shape, axes):
    x = sample(shape) + np.float32(1e6)
    assert_close(run(provider, x, "Normalize", axes=axes), normalize(x, axes))


def test_a_constant_input_normalizes_to_the_shift(provider):
    x = np.full((3, 7), 0.1, np.float32)
    assert_close(run(provider, x, "Normalize", shift=2.0), np.full_like(x, 2))


@seeded
@given(st.data(), array_shapes(max_dims=4, min_side=0, max_side=5), st.sampled_from(NUMBERS))
def test_erase(provider, data, shape, dtype):
    axes = data.draw(some_axes(shape))
    spans = st.tuples(*[st.tuples(st.integers(-2, 3), st.integers(0, 6))] * len(axes))
    regions = np.array(data.draw(st.lists(spans, min_size=1, max_size=3)))
    fill = np.arange(max(shape[-1], 1) if data.draw(st.booleans()) else 1) + 1.0
    x = sample(shape, dtype)
    expected, indices = x, np.indices(shape)
    for region in regions:
        inside = [
            (at <= indices[a]) & (indices[a] < at + n)
            for a, (at, n) in zip(axes, region, strict=True)
        ]
        expected = np.where(np.all(inside, axis=0), fill.astype(dtype), expected)
    anchor, size = regions.reshape(-1, 2).T.astype(float).tolist()
    erased = run(provider, x, "Erase", axes=axes, anchor=anchor, shape=size, fill_value=list(fill))
    assert_close(erased, expected)


@pytest.mark.parametrize(
    ("attributes", "region"),
    [
        ({"anchor": [0.7, 0.15], "shape": [0.2, 0.3], "normalized": 1}, np.s_[7:9, 3:9]),
        ({"anchor": [0.5, 0.5], "shape": [2.0, 3.0], "normalized_anchor": 1}, np.s_[5:7, 10:13]),
        ({"anchor": [1.0, 2.0], "shape": [0.5, 0.1], "normalized_shape": 1}, np.s_[1:6, 2:4]),
        ({"anchor": [5.0, 5.0], "shape": [3.0, 4.0], "centered_anchor": 1}, np.s_[4:7, 3:7]),
        ({"anchor": [1.0, 2.0], "shape": [1.0, 1.0], "channel_axis": 0}, np.s_[:, 1, 2]),
        ({"anchor": [-1e30, 3.0], "shape": [3e38, 1e30]}, np.s_[:, 3:]),
        ({}, np.s_[:0]),
    ],
)
def test_the_coordinates_of_a_region(provider, attributes, region):
    expected = np.ones((10, 20, 3), np.float32)
    erased = run(provider, expected, "Erase", **attributes)
    expected[region] = 0
    assert_close(erased, expected)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "uint64"])
def test_a_fill_value_rounds_and_saturates(provider, dtype):
    fill = [-1e30, np.inf, np.nan, 2.6]
    erased = run(
        provider, np.ones((1, 4), dtype), "Erase", anchor=[0.0], shape=[1.0], fill_value=fill
    )
    assert erased.tolist() == [[np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 3]]


@seeded
@given(st.data(), array_shapes(max_dims=4, max_side=4), st.sampled_from(NUMBERS))
def test_sequence_rearrange(provider, data, shape, dtype):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    order = data.draw(st.lists(st.integers(0, shape[axis] - 1), min_size=1, max_size=6))
    order *= data.draw(st.sampled_from([1, 100]))
    x = sample(shape, dtype)
    rearranged = run(provider, x, "SequenceRearrange", new_order=order, axis=axis)
    assert_close(rearranged, x.take(order, axis))


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("Normalize", {"axes": [3]}, "'axes' has 3, but the input has rank 3"),
        ("Normalize", {"axes": [-(2**63)]}, "'axes' has -9223372036854775808"),
        ("Normalize", {"axes": [2, -1]}, "'axes' has axis 2 twice"),
        ("Normalize", {"ddof": -1}, "'ddof' must not be negative"),
        ("Normalize", {"epsilon": np.nan}, "'epsilon' must be zero or more"),
        ("Normalize", {"epsilon": 1}, "'epsilon' must be a float, not an integer"),
        ("Normalize", {"axis": 1}, "'axis' is not one of"),
        ("Erase", {"anchor": [1.0, 1.0]}, "'shape' must have as many values"),
        (
            "Erase",
            {"anchor": [1.0], "shape": [1.0]},
            "'anchor' has 1 values, and each region needs 2",
        ),
        ("Erase", {"anchor": [np.inf], "shape": [1.0]}, "'anchor' must be finite"),
        ("Erase", {"anchor": [1.0], "shape": [-1.0]}, "'shape' must not be negative"),
        ("Erase", {"fill_value": [1.0, 2.0]}, "'fill_value' has 2 values, but the input has 3"),
        ("Erase", {"channel_axis": 5}, "'channel_axis' has 5"),
        ("SequenceRearrange", {}, "'new_order' is missing"),
        ("SequenceRearrange", {"new_order": [-1]}, "'new_order' has the negative index"),
        ("SequenceRearrange", {"new_order": [2]}, "'new_order' has 2, but the sequence has 2"),
    ],
)
def test_a_bad_node_is_refused_as_soon_as_its_shape_is_known(provider, op, attributes, message):
    named = f"node '{op}'.*attribute {message}"
    with pytest.raises(spokert.InvalidModelError, match=named):
        spokert.InferenceSession(model_of("float32", [2, 4, 3], (op, attributes)))
    with pytest.raises(spokert.SpokertError, match=named):
        run(provider, sample((2, 4, 3)), op, **attributes)

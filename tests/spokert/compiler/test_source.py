"""Weights that are read in place, from the model's file or from external data."""

import numpy as np
import onnx
import pytest
from models import CPU, assert_close, parse, random

from spokert import InferenceSession, InvalidModelError
from spokert.compiler.frontend.source import read_model

W, X = random(300, 200), random(2, 200)


def product():
    return parse(
        "(float[n, 200] x) => (float[n, 300] y) { t = Transpose(w) y = MatMul(x, t) }", w=W
    )


def save_apart(folder, **entries):
    """A model whose weight follows eight other bytes in the file `data`."""
    model, path = product(), folder / "model.onnx"
    [weight] = model.graph.initializer
    folder.mkdir(exist_ok=True)
    (folder / "data").write_bytes(bytes(8) + weight.raw_data)
    weight.ClearField("raw_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": "data", "offset": 8, **entries}.items():
        weight.external_data.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())
    return path


def assert_runs(session):
    assert_close(session.run(None, {"x": X}), [X @ W.T])


def test_a_large_weight_is_a_view_of_the_serialized_model():
    serialized = product().SerializeToString()
    _, weights, _ = read_model(serialized)
    np.testing.assert_array_equal(weights["w"], W)
    assert np.shares_memory(weights["w"], np.frombuffer(serialized, np.uint8))


def test_a_session_outlives_its_files(tmp_path):
    path = save_apart(tmp_path)
    session = InferenceSession(path, providers=[CPU])
    (tmp_path / "data").write_bytes(b"")
    assert_runs(session)


@pytest.mark.parametrize("kept", [1, 100, W.nbytes // 2, -1])
def test_a_model_that_is_cut_short_is_refused(tmp_path, kept):
    path = tmp_path / "model.onnx"
    path.write_bytes(product().SerializeToString()[:kept])
    with pytest.raises(InvalidModelError, match="cut short"):
        InferenceSession(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../secret"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "absent"}, "is missing"),
        ({"length": W.nbytes + 1}, "too short"),
        ({"offset": 2 * W.nbytes}, "too short"),
        ({"offset": -8}, "whole numbers"),
        ({"length": 16}, "has 16 bytes"),
    ],
)
def test_bad_external_data_names_the_cause(tmp_path, entries, message):
    path = save_apart(tmp_path / "model", **entries)
    (tmp_path / "secret").write_bytes(bytes(8 + W.nbytes))
    path.with_name("link").symlink_to(tmp_path / "secret")
    with pytest.raises(InvalidModelError, match=f"tensor 'w'.*{message}"):
        InferenceSession(path)


def test_an_absolute_location_is_refused(tmp_path):
    with pytest.raises(InvalidModelError, match="absolute"):
        InferenceSession(save_apart(tmp_path, location=tmp_path / "data"))


def test_a_model_and_its_data_may_be_links_into_one_folder(tmp_path):
    save_apart(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "data"):
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / name)
    assert_runs(InferenceSession(tmp_path / "snapshot" / "model.onnx", providers=[CPU]))

"""A model's plan is kept between sessions, and is used only while all its sources are the same."""

import logging
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import CPU, assert_close, network, parse, random, reference

import spokert
from spokert import (
    GraphOptimizationLevel,
    InferenceSession,
    SessionOptions,
    fingerprints,
    plan_cache,
)

FEED = {"x": random(3, 12)}


@pytest.fixture(autouse=True)
def plans(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SPOKERT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("SPOKERT_CACHE_MB")
    caplog.set_level(logging.DEBUG, "spokert")
    return tmp_path / "cache/plans"


def saved(model: onnx.ModelProto, path: Path, **options) -> Path:
    onnx.save(model, path, **options)
    time.sleep(0.03)  # The plan of a file that has only just changed is not kept.
    return path


@pytest.fixture
def path(tmp_path):
    return saved(network(), tmp_path / "model.onnx")


@pytest.fixture
def opened(caplog):
    """Returns a session, and whether its plan came from the cache."""

    def open_session(*arguments, **named):
        caplog.clear()
        return InferenceSession(*arguments, **named), "comes from" in caplog.text

    return open_session


def described(session):
    values = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return *values, session.get_providers(), session.get_modelmeta()


def test_the_second_session_is_the_same_as_the_first(opened, path, plans):
    (first, was_cached), (second, is_cached) = opened(path), opened(path)
    assert (was_cached, is_cached) == (False, True)
    assert described(second) == described(first)
    np.testing.assert_array_equal(second.run(None, FEED), first.run(None, FEED))
    assert plans.stat().st_mode & 0o777 == 0o700


def test_a_classifier_keeps_its_dictionaries(opened, tmp_path):
    model = parse("""(float[N, 2] x) => (seq(map(string, float)) y) {
        p = Softmax(x)  y = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "sí"]>(p) }""")
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    path = saved(model, tmp_path / "model.onnx")
    (first, _), (second, is_cached) = opened(path), opened(path)
    assert is_cached
    assert described(second) == described(first)
    assert second.run(None, {"x": np.zeros((1, 2), np.float32)}) == [[{"no": 0.5, "sí": 0.5}]]


def test_a_changed_model_with_the_same_size_and_time_is_compiled_again(opened, path):
    opened(path)
    before, model = path.stat(), network()
    model.graph.initializer[-1].raw_data = random(5, seed=9).tobytes()
    os.utime(saved(model, path), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert_close(opened(path)[0].run(None, FEED), reference(model, FEED))


def test_external_data_is_part_of_the_model(opened, tmp_path):
    options = {"save_as_external_data": True, "location": "data", "size_threshold": 0}
    path, data = saved(network(), tmp_path / "model.onnx", **options), tmp_path / "data"
    assert [opened(path)[1] for _ in range(2)] == [False, True]
    data.write_bytes(bytes(data.stat().st_size))
    assert_close(opened(path)[0].run(None, FEED), [np.full((3, 5), 0.2, np.float32)])
    data.unlink()
    with pytest.raises(spokert.InvalidModelError, match="is missing"):
        opened(path)


def test_each_optimisation_level_has_its_own_plan(opened, path):
    options = SessionOptions()
    options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
    assert [opened(path)[1], opened(path, options)[1]] == [False, False]
    assert [opened(path)[1], opened(path, options)[1]] == [True, True]


def test_another_process_needs_no_onnx(path):
    script = (
        "import spokert, sys; spokert.InferenceSession(sys.argv[1]); print('onnx' in sys.modules)"
    )
    command = [sys.executable, "-c", script, path]
    answers = [subprocess.check_output(command, text=True).strip() for _ in range(2)]
    assert answers == ["True", "False"]


def test_the_compiler_is_a_source_too(opened, path, tmp_path, monkeypatch):
    """A file of this test stands for the package's modules."""
    module = tmp_path / "package/compiler/rules.py"
    module.parent.mkdir(parents=True)
    monkeypatch.setattr(fingerprints, "__file__", str(tmp_path / "package/fingerprints.py"))

    def install(text, *, restarts):
        module.write_text(text)
        time.sleep(0.03)
        for name in ("compiler_digest", "_compiler_files"):
            monkeypatch.setattr(fingerprints, name, cache(getattr(fingerprints, name).__wrapped__))
        monkeypatch.setattr(plan_cache, "compiler_digest", fingerprints.compiler_digest)
        if restarts:
            monkeypatch.setattr(fingerprints, "_IMPORTED_NS", time.time_ns())
        return [opened(path)[1] for _ in range(2)]

    assert install("old", restarts=True) == [False, True]
    assert install("new", restarts=False) == [False, False]
    assert install("new", restarts=True) == [False, True]
    assert install("old", restarts=True) == [True, True]


@pytest.mark.parametrize("share", [0, 0.01, 0.6, 0.999, 1])
@pytest.mark.parametrize("is_cut", [False, True])
def test_a_damaged_entry_is_replaced(opened, path, plans, share, is_cut):
    opened(path)
    [entry] = plans.iterdir()
    data = bytearray(entry.read_bytes())
    place = int(share * (len(data) - 1))
    data[place] ^= 1
    entry.write_bytes(data[:place] if is_cut else data)
    session, is_cached = opened(path)
    assert_close(session.run(None, FEED), reference(network(), FEED))
    assert (is_cached, opened(path)[1]) == (False, True)


def test_the_entries_that_were_used_longest_ago_make_room(opened, tmp_path, monkeypatch):
    monkeypatch.setenv("SPOKERT_CACHE_MB", "1")
    graph = "(float[N, 12] x) => (float[N, 8000] y) { y = MatMul(x, w) }"
    first, second, third = (
        saved(parse(graph, w=random(12, 8000, seed=seed)), tmp_path / f"{seed}.onnx")
        for seed in range(3)
    )
    for path in (first, second, first, third):
        session, _ = opened(path)
        time.sleep(0.03)
    assert [opened(path)[1] for path in (first, third, second)] == [True, True, False]
    assert session.run(None, FEED)[0].shape == (3, 8000)


def test_a_model_in_memory_never_reaches_the_disk(path, plans):
    InferenceSession(path.read_bytes())
    InferenceSession(network())
    assert not plans.exists()


def test_a_model_that_needs_the_reference_provider_warns_each_time(tmp_path, plans):
    model = parse("(double[1, 1, 3] x) => (double[1, 1, 1] y) { y = Conv(x, x) }")
    path = saved(model, tmp_path / "model.onnx")
    for _ in range(2):
        with pytest.warns(spokert.FallbackWarning):
            InferenceSession(path)
    assert not any(plans.iterdir())


def test_a_size_of_zero_turns_the_cache_off(path, plans, monkeypatch):
    monkeypatch.setenv("SPOKERT_CACHE_MB", "0")
    InferenceSession(path)
    assert not plans.exists()
    monkeypatch.setenv("SPOKERT_CACHE_MB", "4G")
    with pytest.raises(spokert.InvalidArgumentError, match="SPOKERT_CACHE_MB must be a whole"):
        InferenceSession(path)


def test_a_directory_that_others_can_write_is_not_trusted(opened, path, plans):
    opened(path)
    plans.chmod(0o777)
    assert not opened(path)[1]


def test_a_directory_that_cannot_be_made_is_no_error(path, monkeypatch):
    monkeypatch.setenv("SPOKERT_CACHE_DIR", str(path))
    session = InferenceSession(path, providers=[CPU])
    assert_close(session.run(None, FEED), reference(network(), FEED))

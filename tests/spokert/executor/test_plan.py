"""The plan format: what opens, and what is refused."""

import struct

import numpy as np
import pytest
from models import assert_close, network, parse, random
from plans import compile_plan, hand_plan, in_pages, open_plan, reseal, step, tables_end

import spokert
from spokert import InferenceSession, InvalidPlanError
from spokert.compiler.emit.plan import Body


def test_each_weight_starts_a_page_after_the_flatbuffer():
    weights = {"a": random(20), "b": random(3, 20)}
    model = parse("(float[20] x) => (float[3, 20] y) { s = Add(x, a) y = Mul(s, b) }", **weights)
    plan = compile_plan(model)
    assert struct.unpack_from("<4sI", plan) == (b"SPKP", 2)
    for weight in weights.values():
        offset = plan.index(weight.tobytes())
        assert offset >= tables_end(plan)
        assert offset % 4096 == 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda plan: b"", "the plan is empty"),
        (lambda plan: b"ONNX" + plan[4:], "not a spokert plan"),
        (lambda plan: plan[:4] + b"\1" + plan[5:], "format version 1, .*; compile the model again"),
        (lambda plan: plan[:4] + b"\3" + plan[5:], "format version 3, .* use a newer spokert"),
        (lambda plan: plan[:8] + b"\xff" * 8 + plan[16:], "impossible size"),
        (lambda plan: plan[:16] + b"\xff" * 4 + plan[20:], "fails verification"),
        (lambda plan: plan.replace(b"batch", b"botch"), "FlatBuffer does not match its checksum"),
        (lambda plan: plan[:-1] + bytes([plan[-1] ^ 1]), "data does not match its checksum"),
        (lambda plan: plan[:7], "cut short"),
        (lambda plan: plan[:100], "cut short"),
        (lambda plan: plan[:-1], "cut short"),
    ],
)
def test_a_plan_that_is_damaged_or_in_another_format_is_refused(tmp_path, damage, message):
    path = tmp_path / "plan.spk"
    path.write_bytes(damage(compile_plan(network())))
    with pytest.raises(InvalidPlanError, match=message):
        InferenceSession(path)


def test_tensors_may_not_overlap():
    weights = {"a": random(2048), "b": random(2048, seed=1)}
    plan = hand_plan("() => (float[2048] y)", [step("Add", "a b", "y")], **weights)
    moved = bytearray(plan)
    words = np.frombuffer(moved, np.uint64, tables_end(plan) // 8)
    words[words == 8192] = 4096
    with pytest.raises(InvalidPlanError, match="overlap"):
        open_plan(in_pages(reseal(moved)))


VALUES = """(float[2] x, bool c, int64 n) => (float[2] y)
    <float[2] t, float[2] v, int64 i, bool go, int64 k>"""
PASS = Body((), ("x",), [])


def branch(then, condition="c"):
    return step("If", condition, "y", bodies={"then_branch": then, "else_branch": PASS})


def loop(inputs="n c x", body_inputs="i go v", body_outputs="go v", outputs="y"):
    body = Body(tuple(body_inputs.split()), tuple(body_outputs.split()), [])
    return step("Loop", inputs, outputs, bodies={"body": body})


def nested(depth):
    """Inner Ifs have no outputs, so they need no values."""
    body = PASS
    for _ in range(depth - 1):
        inner = step("If", "c", "", bodies={"then_branch": body, "else_branch": PASS})
        body = Body((), ("x",), [inner])
    return branch(body)


@pytest.mark.parametrize("steps", [[branch(PASS)], [loop()], [nested(32)]])
def test_sound_control_flow_runs(steps):
    y = open_plan(hand_plan(VALUES, steps))(x=random(2), c=True, n=3)
    assert_close([y], [random(2)])


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([step("Relu", "t", "y"), step("Relu", "x", "t")], "reads an undefined value"),
        ([step("Relu", "x", "y")] * 2, "not its own"),
        ([step("Relu", "x", "t")], "never computed"),
        ([step("Relu", "x", "y", version=99)], "does not accept it"),
        ([step("Relu", "x", "y", provider="Other")], "compiled for Other"),
        ([step("Relu", "x", "y", provider="")], "has no provider"),
        ([step("If", "c", "y", bodies={"then_branch": PASS})], "no 'else_branch'"),
        ([branch(PASS, condition="n")], "If and its branches disagree"),
        ([branch(Body((), ("n",), []))], "If and its branches disagree"),
        ([branch(Body((), (), []))], "If and its branches disagree"),
        ([branch(Body(("t",), ("t",), []))], "If and its branches disagree"),
        ([branch(Body((), ("y",), []))], "never computed"),
        (
            [branch(Body((), ("t",), [step("Relu", "x", "t")])), step("Relu", "t", "v")],
            "reads an undefined value",
        ),
        ([loop(body_inputs="i go x")], "not its own"),
        ([loop(inputs="c c x")], "Loop and its body disagree"),
        ([loop(inputs="n c _")], "Loop and its body disagree"),
        ([loop(inputs="n c")], "Loop and its body disagree"),
        ([loop(body_outputs="go")], "Loop and its body disagree"),
        ([loop(body_outputs="go i")], "Loop and its body disagree"),
        ([loop(body_outputs="i v")], "Loop and its body disagree"),
        ([loop(outputs="y k")], "Loop and its body disagree"),
        ([nested(33)], "nested more than 32 deep"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(steps, message):
    with pytest.raises(spokert.SpokertError, match=message):
        open_plan(hand_plan(VALUES, steps))

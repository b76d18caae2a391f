"""What the compiler folds, inlines and widens, and which provider gets each node."""

import numpy as np
import pytest
from models import CPU, assert_close, assert_matches_reference, parse, random, run

from spokert import ExecutionError, InferenceSession, UnsupportedOperatorError, _native
from spokert.compiler.frontend.load import load
from spokert.compiler.ir.traversal import walk
from spokert.compiler.passes.cleanup import drop_final_copies, merge_duplicates
from spokert.compiler.passes.legalize import legalize
from spokert.providers.native import NativeProvider
from spokert.providers.reference import ReferenceProvider

NATIVE = NativeProvider(_native.Provider.cpu(), {})
SLOW = ReferenceProvider()


class Lacking(NativeProvider):
    """The CPU provider, less some operators."""

    def __init__(self, *operators):
        super().__init__(_native.Provider.cpu(), {})
        self.operators = operators

    def accepts(self, node, graph):
        return node.operator not in self.operators and super().accepts(node, graph)


def operators(model, *providers):
    graph = merge_duplicates(drop_final_copies(legalize(load(model), providers or [NATIVE])))
    return [node.operator for node in walk(graph.nodes)]


def test_constants_copies_and_repeats_leave_no_nodes():
    model = parse(
        """(float[3] x) => (float[3] y) {
            e = Exp(w)
            same = Identity(x)
            a = Mul(same, e)
            b = Mul(x, e)
            y = Sub(a, b)
        }""",
        w=random(3),
    )
    assert operators(model) == ["Mul", "Sub"]
    assert_matches_reference(model, {"x": random(3)}, CPU)


def test_the_static_extents_of_a_dynamic_shape_are_folded():
    model = parse(
        """(float[n, 6] x) => (float[a, b] y) {
            shape = Shape(x)
            width = Gather(shape, one)
            half = Div(width, two)
            vector = Unsqueeze(half, front)
            target = Concat<axis = 0>(rest, vector)
            y = Reshape(x, target)
        }""",
        one=np.array(1),
        two=np.array(2),
        front=np.array([0]),
        rest=np.array([-1]),
    )
    assert operators(model) == ["Reshape"]
    assert_matches_reference(model, {"x": random(5, 6)}, CPU)


def test_a_stale_output_shape_is_not_folded():
    model = parse("(float[n] x) => (float[1] y, int64[1] s) { y = Relu(x) s = Shape(y) }")
    assert_matches_reference(model, {"x": random(4)}, CPU)


@pytest.mark.parametrize(("user", "is_folded"), [("Add", False), ("MatMul", True)])
def test_a_small_constant_grows_large_only_as_a_weight(user, is_folded):
    model = parse(
        f"(float[1, 512] x) => (float[n, 512] y) {{ w = ConstantOfShape(s) y = {user}(x, w) }}",
        s=np.array([512, 512]),
    )
    assert ("ConstantOfShape" not in operators(model)) == is_folded


def test_random_operators_are_neither_folded_nor_merged():
    model = parse(
        "() => (float[3] y) { a = RandomUniformLike(w) b = RandomUniformLike(w) y = Sub(a, b) }",
        w=random(3),
    )
    assert operators(model, NATIVE, SLOW).count("RandomUniformLike") == 2


def test_a_node_that_fails_to_fold_is_named_when_it_runs():
    model = parse("() => (float y) { y = Gather(w, i) }", w=random(3), i=np.array(7))
    session = InferenceSession(model, providers=[CPU])
    with pytest.raises((ExecutionError, ValueError), match="Gather node 'y'"):
        session.run(None, {})


SELU = parse("(float[n] x) => (float[n] y) { y = Selu<gamma = 2.0>(x) }")


def test_a_function_body_takes_given_and_default_attributes():
    graph = legalize(load(SELU), [Lacking("Selu"), SLOW])
    assert "Exp" in [node.operator for node in graph.nodes]
    assert {node.name for node in graph.nodes} == {"y"}
    constants = sorted(float(array) for array in graph.initializers.values())
    assert constants == pytest.approx([0, 1.67326, 2], abs=1e-5)


def test_an_unfinished_rewrite_leaves_the_node_whole():
    assert operators(SELU, Lacking("Selu", "Exp"), SLOW) == ["Selu"]
    with pytest.raises(UnsupportedOperatorError, match=r"Selu node 'y'.*; it needs Exp \("):
        operators(SELU, Lacking("Selu", "Exp"))


def test_an_earlier_python_provider_gets_the_node_as_it_is():
    assert operators(SELU, SLOW, Lacking("Selu")) == ["Selu"]


def test_float16_is_not_rounded_between_widened_nodes():
    model = parse(
        "(float16[1, 2] x) => (float16[1, 1] y) { h = MatMul(x, w) y = MatMul(h, v) }",
        w=np.float16([[1, 1], [1, 0]]),
        v=np.float16([[1], [-1]]),
    )
    assert_close(run(model, {"x": np.float16([[2048, 1]])}, CPU), [np.float16([[1]])])


def branch(condition):
    return parse(
        f"""(bool c, float[n, 2] x) => (float[n, 2] y) {{
            shape = Shape<start = 1>(x)
            is_pair = Equal(shape, two)
            y = If({condition}) <
                then_branch = yes () => (float[n, 2] a) {{ t = Neg(x) a = Exp(t) }},
                else_branch = no () => (float[n, 2] a) {{ t = Abs(x) a = Identity(t) }}
            >
        }}""",
        two=np.array([2]),
    )


def test_an_if_with_a_constant_condition_is_inlined():
    assert operators(branch("is_pair")) == ["Neg", "Exp"]


@pytest.mark.parametrize("condition", [True, False])
def test_branches_may_use_the_same_names(condition):
    assert_matches_reference(branch("c"), {"c": np.array(condition), "x": random(3, 2)}, CPU)


def test_an_operator_that_is_missing_in_a_body_goes_to_a_later_provider():
    lacking = Lacking("Abs")
    assert operators(branch("c"), lacking, SLOW) == ["Neg", "Exp", "Abs", "If"]
    with pytest.raises(UnsupportedOperatorError, match=r"If node 'y'.*needs Abs node 't'"):
        operators(branch("c"), lacking)


@pytest.mark.parametrize("trips", [0, 3])
def test_a_carried_value_may_grow(trips):
    model = parse(
        """(int64 trips, float[1] x) => (float[n] y, int64[m] sizes) {
            y, sizes = Loop(trips, "", x) <
                body = step (int64 i, bool go, float[1] old) => (bool on, float[2] new, int64 n) {
                    on = Identity(go)
                    n = Size(old)
                    new = Concat<axis = 0>(old, x)
                }
            >
        }"""
    )
    results = run(model, {"trips": trips, "x": [7]}, CPU)
    assert_close(results, [np.full(trips + 1, 7, np.float32), np.arange(1, trips + 1)])


def test_a_default_input_is_not_a_constant_in_a_body():
    model = parse(
        """(bool c, float[2] w) => (float[2] y) {
            y = If(c) <
                then_branch = yes () => (float[2] a) { a = Neg(w) },
                else_branch = no () => (float[2] b) { b = Identity(w) }
            >
        }""",
        w=random(2),
    )
    assert_close(run(model, {"c": True, "w": [1, 2]}, CPU), [np.float32([-1, -2])])


@pytest.mark.parametrize("axis", [0, -1])
def test_a_loop_that_fills_a_list_needs_no_sequence(axis):
    model = parse(
        f"""(int64 trips, float[2] x) => (float[a, b] y, float[2] last) {{
            none = SequenceEmpty()
            all, last = Loop(trips, "", none, x) <
                body = step (int64 i, bool go, seq(float[2]) some, float[2] old)
                    => (bool on, seq(float[2]) more, float[2] new) {{
                    on = Identity(go)
                    new = Add(old, old)
                    more = SequenceInsert(some, new)
                }}
            >
            y = ConcatFromSequence<axis = {axis}, new_axis = 1>(all)
        }}"""
    )
    x = random(2)
    expected = [np.stack([2 * x, 4 * x, 8 * x], axis), 8 * x]
    assert_close(run(model, {"trips": 3, "x": x}, CPU), expected)

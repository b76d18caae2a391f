"""The suite of test_fakelowp_backend.py finds faults, and says what they are."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fakelowp_cases import TRIALS
from fakelowp_comparison import VARIABLE, build_backend, compare, load_backend, ulps
from fakelowp_large_cases import large_case
from toolchain import NATIVE, compile_library

import spokert

HERE = Path(__file__).resolve().parent
# Each rounding of the back end, and an operator that has it.
ROUNDINGS = {
    "Gemm": "INPUT ATTRIBUTE PRODUCT PARTIAL TOTAL ALPHA BETA BIASED",
    "LayerNormalization": "AVERAGE CENTRED SQUARE SCALED",
    "BatchNormalization": "EPSILON ROOT FACTOR NORMALIZED",
    "Softmax": "SHIFTED POWER SHARE",
    "Tanh": "FUNCTION",
    "Mul": "ARITHMETIC",
    "QuantizeLinear": "QUOTIENT",
    "DequantizeLinear": "DEQUANTIZED",
    "QLinearMatMul": "REQUANTIZED",
}


@pytest.mark.parametrize(
    ("operator", "rounding"),
    [(operator, name) for operator, names in ROUNDINGS.items() for name in names.split()],
)
def test_a_back_end_that_omits_one_rounding_fails(tmp_path, operator, rounding):
    backend = load_backend(build_backend(tmp_path, rounding))
    with pytest.raises(AssertionError, match="ULP apart"):
        compare(backend, large_case(operator, np.float32))


def test_the_named_library_is_tested_and_its_smallest_failure_printed(tmp_path):
    library = build_backend(tmp_path, "ARITHMETIC")
    test = f"{HERE}/test_fakelowp_backend.py::test_Div_is_within_the_bound"
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", test]
    env = {**os.environ, VARIABLE: library.name}
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert result.returncode == 1
    assert "ULP apart; the bound is 0" in result.stdout
    assert re.search(
        r"case=Div of opset 21 with {} on(\nE +array\([^,]*, dtype.*){2}", result.stdout
    )


def test_a_missing_library_is_named(tmp_path):
    with pytest.raises(pytest.fail.Exception, match=rf"{VARIABLE} must name .*absent\.so"):
        load_backend(tmp_path / "absent.so")


def test_a_missing_operator_is_named(tmp_path):
    include = f"-I{spokert.get_include()}"
    backend = load_backend(compile_library(tmp_path / "libn.so", include, NATIVE / "negate.cpp"))
    with pytest.raises(AssertionError, match="NegateExecutionProvider lacks Relu"):
        compare(backend, large_case("Relu", np.float32))


@pytest.mark.parametrize(
    ("actual", "expected", "distance"),
    [
        (1 + 2**-9, 1, 2),
        (-0.0, 0.0, 1),
        (-(2**-24), 2**-24, 3),
        (np.nan, -np.nan, 0),
        (np.inf, np.nan, np.inf),
        (np.nan, np.inf, np.inf),
        (1 + 2**-20, 1, np.inf),
    ],
)
def test_distance_is_counted_in_float16_steps(actual, expected, distance):
    assert ulps(np.float32([actual]), np.float32([expected])) == [distance]


def test_the_documented_bounds_are_the_suites():
    page = HERE.parents[2] / "docs/spokert/providers/fakelowp.md"
    if not page.exists():
        pytest.skip("the docs are not beside the tests")
    rows = re.findall(r"^\| ([\w, ]+) \|.*\| (\d) \|$", page.read_text("utf-8"), re.M)
    documented = {name: int(bound) for names, bound in rows for name in names.split(", ")}
    assert documented == {name: trial.ulps for name, trial in TRIALS.items()}

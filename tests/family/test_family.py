"""Each wheel of spokert, alone in a new venv. `./nox -s family` builds them in FAMILY_WHEELS."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

# For each variant, its providers beside CPU and Reference.
PROVIDERS = {
    "cpu": [],
    "cuda116": ["CUDA"],
    "cuda129": ["CUDA"],
    "cuda130": ["CUDA"],
    "tensorrt": ["Tensorrt", "CUDA"],
    "cann": ["CANN"],
    "tvm": ["Tvm"],
    "rocm52": ["ROCM"],
}
# What a provider's complaint names, on a machine without its hardware. The others must work.
LACKS = {"CUDA": "driver", "Tensorrt": "TensorRT", "CANN": "CANN|Ascend", "ROCM": "AMD|ROCm"}
RUN = """
import numpy as np, onnx.parser, spokert
model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
    square (float[2, 2] x) => (float[2, 2] y) { p = MatMul(x, x)  y = Relu(p) }''')
session = spokert.InferenceSession(model, providers=["CPUExecutionProvider"])
print(session.run(None, {"x": np.float32([[1, 2], [-3, 4]])})[0].tolist())
"""


@pytest.fixture(scope="module", params=PROVIDERS)
def variant(request):
    return request.param


@pytest.fixture(scope="module")
def distribution(variant):
    return "spokert" if variant == "cpu" else f"spokert-{variant}"


@pytest.fixture(scope="module")
def python(distribution, tmp_path_factory):
    """Runs the venv's Python with an empty environment, and gives what it printed."""
    (wheel,) = Path(os.environ["FAMILY_WHEELS"]).glob(f"{distribution.replace('-', '_')}-*.whl")
    venv, uv = tmp_path_factory.mktemp(distribution), [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "install", "--python", venv, wheel], check=True)
    return lambda *words: subprocess.check_output(
        [venv / "bin/python", *words], env={}, cwd=venv, text=True
    )


def test_a_model_runs_on_the_cpu(python):
    assert python("-c", RUN).strip() == "[[0.0, 10.0], [0.0, 10.0]]"


def test_it_has_its_own_providers_and_each_works_or_names_what_it_lacks(
    python, variant, distribution
):
    report = python("-m", "spokert")
    print(report)
    states = dict(re.findall(r"^(\w+)ExecutionProvider: (?!not in this wheel)(.*)", report, re.M))
    assert report.split()[0] == distribution
    assert list(states) == [*PROVIDERS[variant], "CPU", "FakeLowP", "Reference"]
    for name, state in states.items():
        is_excused = name in LACKS and re.match(f"cannot start: .*({LACKS[name]})", state)
        assert state == "works" or is_excused, f"{name}: {state}"

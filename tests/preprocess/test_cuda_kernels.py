"""Runs the example plugin's own tests on its CUDA kernels, built for the simulated GPU."""

import os
import subprocess
import sys
from pathlib import Path

import cuda_double
from toolchain import compile_library, install_plugin

import spokert

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples" / "preprocess"


def test_the_examples_tests_pass_on_its_cuda_kernels(tmp_path):
    doubles = cuda_double.build(tmp_path)
    folders = (spokert.get_include(), ROOT / "csrc", ROOT / "tests/spokert/doubles/cudart")
    library = compile_library(
        tmp_path / "libpreprocess.so",
        *("-O1", "-DPREPROCESS_CUDA", *(f"-I{folder}" for folder in folders)),
        *(*EXAMPLE.glob("src/*.cpp"), "-xc++", EXAMPLE / "src/cuda.cu", "-xnone", doubles.runtime),
    )
    install_plugin(tmp_path, "on_host", library, "spokert.operators", "preprocess")
    env = {
        **os.environ,
        "LD_PRELOAD": f"{doubles.runtime} {doubles.operators}",
        "PYTHONPATH": os.pathsep.join((str(tmp_path), *sys.path)),
    }
    command = [sys.executable, "-m", "pytest", "-q", "-k", "cuda", EXAMPLE / "tests"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout

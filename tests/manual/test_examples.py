"""Run each shell and Python block of the manual. `./nox -s test_manual` installs spokert for it.

A new block runs unless NOT_RUN names it.
"""

import ast
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import onnx.parser
import pytest
from support import manual
from support.manual import ROOT

import spokert

BLOCKS = manual.blocks("sh", "console", "python")
NEEDS_GPU = "needs a GPU"
# For each page, a piece of a block's text, and why that block does not run here.
NOT_RUN = {
    "README.md": {
        "./nox": "CI runs these two commands themselves",
        "wheelyard init": "test_adoption.py runs it",
    },
    "docs/how-to/aarch64.md": {"": "tests/toolchains runs it"},
    "docs/how-to/cluster.md": {"": "needs a cluster, which tests/toolchains starts"},
    "docs/how-to/cuda-projects.md": {"": "tests/outside runs it on real projects"},
    "docs/how-to/debug-a-build.md": {"": "needs a failed build, as in test_debugging.py"},
    "docs/how-to/host-an-index.md": {"https://example.com": "needs a web host"},
    "docs/how-to/test.md": {"--export": "tests/installing exports and runs kits"},
    "docs/how-to/windows.md": {"": "tests/windows runs it, under wine"},
    "docs/spokert/providers/cann.md": {"": "needs the cann variant and an Ascend NPU"},
    "docs/spokert/providers/cuda.md": {"": NEEDS_GPU},
    "docs/spokert/providers/fakelowp.md": {"./nox": "needs the reader's own back end library"},
    "docs/spokert/providers/rocm.md": {"": NEEDS_GPU},
    "docs/spokert/providers/tensorrt.md": {"": NEEDS_GPU},
    "docs/spokert/providers/tvm.md": {"": "needs the tvm variant, and minutes to tune"},
    "docs/spokert/compiler.md": {"@rule": "an excerpt from a module of the compiler"},
    "docs/spokert/operators.md": {"@contrib": "an excerpt from a module of the compiler"},
    "docs/spokert/dlpack.md": {"": NEEDS_GPU},
    "docs/spokert/providers.md": {"": NEEDS_GPU},
    "docs/spokert/torch.md": {"": "needs PyTorch"},
    "docs/tutorial.md": {"saxpy.saxpy(2.0": NEEDS_GPU, "": "test_adoption.py runs it"},
    "examples/preprocess/README.md": {"": "tests/plugin runs it, with the plugin installed"},
}
MODEL = """
    <ir_version: 9, opset_import: ["": 17]>
    example (float[batch, 12] x) => (float[batch, 12] y) { y = Sigmoid(x) }
"""
# What a fragment takes for granted.
PRELUDE = "import numpy, spokert\nfeed = {'x': numpy.ones((1, 12), numpy.float32)}\n"


def why_not_run(block):
    reasons = NOT_RUN.get(manual.name_of(block.page), {})
    return next((reason for piece, reason in reasons.items() if piece in block.text), None)


def command_of(block):
    if block.language == "python":
        return [sys.executable, "-c", PRELUDE + block.text]
    if block.language == "console":
        typed = (line[2:] for line in block.text.splitlines() if line.startswith("$ "))
        return ["bash", "-ec", "\n".join(typed)]
    return ["bash", "-ec", block.text]


def prepare(folder):
    """The files that the examples name. Their cache is their own, since one may prune it."""
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "build").mkdir()
    plugin = ["cc", "-shared", "-fPIC", f"-I{spokert.get_include()}", "-o", "build/libmine.so"]
    subprocess.run([*plugin, ROOT / "tests/spokert/native/scale.c"], cwd=folder, check=True)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    own = {"HOME": str(folder), "WHEELYARD_CACHE": str(folder / "cache")}
    return {**os.environ, **own, "PATH": path}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a block once, in its page's folder."""

    @cache
    def place(page):
        folder = tmp_path_factory.mktemp(page.stem)
        return {"cwd": folder, "env": prepare(folder)}

    @cache
    def run(block):
        return subprocess.run(
            command_of(block), capture_output=True, text=True, **place(block.page)
        )

    return run


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_an_example_runs_after_those_above_it(run, block):
    if block.language == "python":
        ast.parse(block.text)
    if reason := why_not_run(block):
        pytest.skip(f"{block}: {reason}")
    for each in BLOCKS:
        if each.page == block.page and each.line < block.line and not why_not_run(each):
            run(each)
    done = run(block)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_reason_is_for_a_block_that_exists():
    texts = [(manual.name_of(block.page), block.text) for block in BLOCKS]
    for page, reasons in NOT_RUN.items():
        for piece in reasons:
            assert any(name == page and piece in text for name, text in texts), (page, piece)

"""A small convolutional network on TVM, before and after `spokert tune`, beside the CPU provider.

The sessions take turns, so that a machine whose speed drifts treats them alike.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import spokert

CPU, TVM = "CPUExecutionProvider", "TvmExecutionProvider"
TURNS, RUNS = 20, 10

NETWORK = """<ir_version: 8, opset_import: ["": 17]>
network (float[1, 3, 56, 56] x) => (float[1, 10] y) {
    c1 = Conv<pads = [1, 1, 1, 1]>(x, w1)
    r1 = Relu(c1)
    p1 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r1)
    c2 = Conv<pads = [1, 1, 1, 1]>(p1, w2)
    r2 = Relu(c2)
    p2 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r2)
    c3 = Conv<pads = [1, 1, 1, 1]>(p2, w3)
    r3 = Relu(c3)
    mean = GlobalAveragePool(r3)
    features = Flatten(mean)
    y = Gemm<transB = 1>(features, w4)
}"""
WEIGHTS = {"w1": (32, 3, 3, 3), "w2": (64, 32, 3, 3), "w3": (128, 64, 3, 3), "w4": (10, 128)}


def write_network(path: Path) -> None:
    model, random = onnx.parser.parse_model(NETWORK), np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        weight = random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    onnx.save(model, path)


def tune(model: Path, database: Path, trials: int) -> float:
    """The seconds that it took."""
    start = time.perf_counter()
    command = ["spokert", "tune", model, "-o", database, "--nhwc", f"--trials={trials}"]
    subprocess.run([sys.executable, "-m", *command], stdout=sys.stderr, check=True)
    return time.perf_counter() - start


def median_milliseconds(sessions: dict[str, spokert.InferenceSession]) -> dict[str, float]:
    feed = {"x": np.random.default_rng(1).random((1, 3, 56, 56), np.float32)}
    first, *others = (session.run(None, feed) for session in sessions.values())
    for result in others:
        np.testing.assert_allclose(result, first, atol=1e-4)
    times: dict[str, list[float]] = {name: [] for name in sessions}
    for _ in range(TURNS):
        for name, session in sessions.items():
            for _ in range(RUNS):
                start = time.perf_counter()
                session.run(None, feed)
                times[name].append(time.perf_counter() - start)
    return {name: 1e3 * statistics.median(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=128)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    os.environ["TVM_NUM_THREADS"] = str(arguments.threads)
    os.environ.pop("SPOKERT_TVM_DATABASE", None)
    with tempfile.TemporaryDirectory() as folder:
        model, database = Path(folder, "network.onnx"), Path(folder, "database")
        write_network(model)
        seconds = tune(model, database, arguments.trials)
        providers = {
            "CPU provider": (CPU, {"intra_op_num_threads": arguments.threads}),
            "TVM, untuned": (TVM, {}),
            "TVM, untuned, NHWC": (TVM, {"to_nhwc": True}),
            "TVM, tuned, NHWC": (TVM, {"to_nhwc": True, "tuning_file_path": database}),
        }
        sessions = {k: spokert.InferenceSession(model, providers=[p]) for k, p in providers.items()}
    print(f"{arguments.threads} thread(s); {arguments.trials} trials took {seconds:.0f} s\n")
    print("| Session | Median, ms |\n|---|---|")
    for name, milliseconds in median_milliseconds(sessions).items():
        print(f"| {name} | {milliseconds:.2f} |")


if __name__ == "__main__":
    main()

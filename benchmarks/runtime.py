"""spokert's CPU provider beside onnxruntime's: latency, peak memory and time to the first result.

Each runtime has a process of its own. The two take turns, so that a machine whose speed drifts
treats them alike. spokert's outputs must agree with onnxruntime's. Its first process compiles the
model, and its second finds the plan in the cache.
"""

import argparse
import importlib
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from networks import CACHE, NETWORKS, Feed

OURS, PEER = "spokert", "onnxruntime"
THREADS = (1, 2)
TURN_SECONDS = 0.3
# Both runtimes' threads spin for a while after a run.
REST_SECONDS = 0.1

_opened: tuple[Any, Feed]


def open_and_run(runtime: str, model: Path, network: str, threads: int) -> float:
    """The seconds from a path to the first result. The runtime's own import is not counted."""
    global _opened
    module, feed = importlib.import_module(runtime), NETWORKS[network].feed()
    start = time.perf_counter()
    options = module.SessionOptions()
    options.intra_op_num_threads = threads
    session = module.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    session.run(None, feed)
    _opened = session, feed
    return time.perf_counter() - start


def take_turn() -> list[float]:
    session, feed = _opened
    session.run(None, feed)
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    time.sleep(REST_SECONDS)
    return times


def peak_megabytes() -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def latest_outputs() -> list[Any]:
    session, feed = _opened
    outputs: list[Any] = session.run(None, feed)
    return outputs


def as_array(output: Any) -> np.ndarray:
    """A classifier's list of dictionaries becomes a matrix."""
    return np.array([[*row.values()] for row in output]) if isinstance(output, list) else output


def distance(ours: Sequence[Any], peers: Sequence[Any]) -> float:
    """The largest difference in any output, as a share of that output's largest element."""
    pairs = ((as_array(a), as_array(b)) for a, b in zip(ours, peers, strict=True))
    return float(np.max([np.abs(a - b).max() / (np.abs(b).max() or 1) for a, b in pairs]))


def expected_outputs(network: str) -> list[Any]:
    model = NETWORKS[NETWORKS[network].exact_twin or network].path()
    with new_process() as process:
        process.submit(open_and_run, PEER, model, network, 1).result()
        return process.submit(latest_outputs).result()


def latencies(network: str, threads: int, turns: int) -> tuple[dict[str, float], list[Any]]:
    """Each runtime's median in milliseconds, and spokert's outputs."""
    times: dict[str, list[float]] = {OURS: [], PEER: []}
    with ExitStack() as stack:
        processes = {runtime: stack.enter_context(new_process()) for runtime in times}
        for runtime, process in processes.items():
            process.submit(
                open_and_run, runtime, NETWORKS[network].path(), network, threads
            ).result()
        for _ in range(turns):
            for runtime, process in processes.items():
                times[runtime] += process.submit(take_turn).result()
        outputs = processes[OURS].submit(latest_outputs).result()
    return {runtime: 1e3 * statistics.median(each) for runtime, each in times.items()}, outputs


def start_once(runtime: str, network: str) -> tuple[float, float]:
    model = NETWORKS[network].path()
    with new_process() as process:
        seconds = process.submit(open_and_run, runtime, model, network, max(THREADS)).result()
        process.submit(take_turn).result()
        return 1e3 * seconds, process.submit(peak_megabytes).result()


def beside(ours: float, peers: float, digits: int = 0) -> str:
    return f"{ours:.{digits}f} / {peers:.{digits}f} = {ours / peers:.2f}"


def latency_cells(network: str, turns: int) -> Iterator[str]:
    expected, distances = expected_outputs(network), []
    for threads in THREADS:
        with empty_plan_cache():
            medians, outputs = latencies(network, threads, turns)
        distances.append(distance(outputs, expected))
        if not distances[-1] <= NETWORKS[network].tolerance:
            sys.exit(f"{network} differs from {PEER} by {distances[-1]:.1e} on {threads} threads")
        yield beside(medians[OURS], medians[PEER], digits=1 if medians[PEER] > 1 else 3)
    yield f"{max(distances):.0e}"


@contextmanager
def empty_plan_cache() -> Iterator[None]:
    """For the processes that start meanwhile. It is on the disk where a user's would be."""
    with tempfile.TemporaryDirectory(dir=CACHE) as directory:
        os.environ["SPOKERT_CACHE_DIR"] = directory
        yield


def start_cells(network: str, starts: int) -> Iterator[str]:
    rounds = []
    for _ in range(starts):
        with empty_plan_cache():
            rounds.append([start_once(runtime, network) for runtime in (OURS, OURS, PEER)])
    for measure in (0, 1):
        *ours, peers = (
            statistics.median(start[measure] for start in way) for way in zip(*rounds, strict=True)
        )
        yield from (beside(each, peers) for each in ours)


def print_row(cells: Sequence[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help=", ".join(NETWORKS))
    parser.add_argument("--turns", type=int, default=7, help="of each runtime, for latency")
    parser.add_argument("--starts", type=int, default=3, help="for the first result and memory")
    arguments = parser.parse_args()
    if unknown := set(arguments.networks) - set(NETWORKS):
        parser.error(f"no network {sorted(unknown)}; there are {list(NETWORKS)}")

    print(f"Each cell is {OURS} / {PEER} {version(PEER)}.\n")
    heads = ["Network", *(f"Latency at {threads}, ms" for threads in THREADS), "Difference"]
    heads += [
        f"{measure}, {which} process, {unit}"
        for measure, unit in (("First result", "ms"), ("Peak", "MB"))
        for which in ("first", "second")
    ]
    print_row(heads)
    print_row(["---"] * len(heads))
    for network in arguments.networks or NETWORKS:
        cells = [*latency_cells(network, arguments.turns), *start_cells(network, arguments.starts)]
        print_row([network, *cells])


if __name__ == "__main__":
    main()

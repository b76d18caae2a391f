"""Runs all of spokert's checks that need an NVIDIA GPU, from a thin kit, in under eight minutes.

`./nox -s gpu_kit` writes the kit. On the GPU machine, start its copy of this file with a Python
that has PyTorch, onnx and spokert's other requirements. It needs no network.
"""

import argparse
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
KIT = SOURCE.parents[1]
# The checks run side by side. The benchmark then has the GPU to itself.
CHECK_SECONDS, ALL_SECONDS = 330, 460

Command = Sequence[str | Path]


def unpack(site: Path) -> None:
    """Put this Python's wheel, and the kit's pytest and hypothesis, into one directory."""
    tag = f"cp{sys.version_info.major}{sys.version_info.minor}"
    wheels = sorted((KIT / "wheels").rglob(f"spokert*-{tag}-{tag}-*.whl"))
    if len(wheels) != 1:
        sys.exit(f"the kit has {len(wheels)} wheels for {tag}; export one variant, for this Python")
    with zipfile.ZipFile(wheels[0]) as wheel:
        wheel.extractall(site)
    for path in (KIT / "archives").glob("*.tar.gz"):
        with tarfile.open(path) as archive:
            for member in archive:
                _, is_package, member.name = member.name.partition("/site-packages/")
                if is_package:
                    archive.extract(member, site, filter="data")
    # The wheel looks for NVIDIA's libraries beside itself.
    if (nvidia := find_spec("nvidia")) and nvidia.submodule_search_locations:
        (site / "nvidia").symlink_to(next(iter(nvidia.submodule_search_locations)))


def checks(out: Path, has_gpu: bool) -> dict[str, Command]:
    python, tests = sys.executable, SOURCE / "tests"
    pytest = (python, "-m", "pytest", "-q", "-p", "no:cacheprovider")
    stage = (KIT / "run", "--python", python, "--junit", out / "junit.xml")
    kernels = (
        tests / f"spokert/providers/test_{name}.py" for name in ("gpu_operators", "node_cases")
    )
    sanitizer = ("compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no")
    return {
        "test-stage": (*stage, *(["--require-device"] if has_gpu else [])),
        "node-cases": (python, tests / "gpu/node_cases.py", "CUDA" if has_gpu else "CPU"),
        "torch-extensions": (*pytest, tests / "torch_extensions/test_on_gpu.py"),
        # Without a GPU, it would rightly find no wheel.
        "pick": (python, KIT / "index/pick.py", "spokert" if has_gpu else "--help"),
        "compute-sanitizer": (*(sanitizer if has_gpu else ()), *pytest, *kernels, "-k", "cuda"),
    }


def run(name: str, command: Command, out: Path, env: Mapping[str, str], deadline: float) -> bool:
    """Whether it passed in time. Its output goes to a log of its own."""
    start = time.monotonic()
    with (out / f"{name}.log").open("w") as log:
        try:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=out, env=env, start_new_session=True
            )
            verdict = "failed" if process.wait(max(deadline - start, 0)) else "passed"
        except OSError as error:
            verdict = f"cannot start: {error}"
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            verdict = "ran out of time"
    print(f"{name}: {verdict}, after {time.monotonic() - start:.0f} s", flush=True)
    return verdict == "passed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-logs"), help="where the logs go")
    parser.add_argument("--rehearse", action="store_true", help="do what can be done with no GPU")
    arguments = parser.parse_args()
    start, out, has_gpu = time.monotonic(), arguments.out.resolve(), not arguments.rehearse
    if not (KIT / "run").exists():
        sys.exit("this is not a kit's copy; `./nox -s gpu_kit` writes one")
    # Without a GPU, most of the tests would skip, and so pass.
    sees_gpu = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    if has_gpu and subprocess.call([sys.executable, "-c", sees_gpu]):
        sys.exit("this Python has no PyTorch that sees a GPU; --rehearse runs the rest on the CPU")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as site, ThreadPoolExecutor(8) as pool:
        unpack(Path(site))
        env = {**os.environ, "PYTHONPATH": site}
        started = [
            pool.submit(run, name, command, out, env, start + CHECK_SECONDS)
            for name, command in checks(out, has_gpu).items()
        ]
        passed = [check.result() for check in started]
        smallest = ("--device=cpu", "--network=encoder", "--batch=1")
        benchmark = (sys.executable, SOURCE / "benchmarks/gpu.py", "--repeats=20")
        command = (*benchmark, *(() if has_gpu else smallest))
        passed.append(run("benchmark", command, out, env, start + ALL_SECONDS))
    for name in ("pick", "benchmark"):
        print((out / f"{name}.log").read_text(errors="replace")[-4000:])
    if not has_gpu:
        print("This was a rehearsal: nothing ran on a GPU, or under compute-sanitizer")
    print(f"The logs are in {out}")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()

"""Measure what `sibling-guard` adds to an import, and print a Markdown table.

python benchmarks/sibling_guard.py [--packages N]...
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

TIMED = "import time; t = time.perf_counter(); import demo; print(time.perf_counter() - t)"


def make_wheels(folder: Path) -> tuple[Path, Path]:
    """A wheel with an empty package, and the same with the guard."""
    plain = folder / "demo-1.0-py3-none-any.whl"
    with zipfile.ZipFile(plain, "w") as wheel:
        wheel.writestr("demo/__init__.py", "")
        wheel.writestr(
            "demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"
        )
        wheel.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr("demo-1.0.dist-info/RECORD", "")
    repair = ["wheelyard", "repair", plain, "--sibling-guard", "--out", folder / "guarded"]
    subprocess.run([sys.executable, "-m", *repair], check=True, capture_output=True)
    return plain, folder / "guarded" / plain.name


def import_time(wheel: Path, packages: int, *, bytecode: bool, runs: int) -> float:
    """The median in milliseconds, each run in a new process, beside `packages` other packages."""
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=True)
        site = next(Path(folder).glob("lib/*/site-packages"))
        for number in range(packages):
            (site / f"other{number}").mkdir()
            (site / f"other{number}-1.0.dist-info").mkdir()
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
        command = [f"{folder}/bin/python", "-I" if bytecode else "-IB", "-c", TIMED]
        return 1e3 * statistics.median(float(subprocess.check_output(command)) for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", type=int, action="append")
    parser.add_argument("--runs", type=int, default=21)
    arguments = parser.parse_args()
    print("| Other packages | Added to `import` | Where no bytecode can be cached |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        wheels = make_wheels(Path(folder))
        for packages in arguments.packages or (0, 300, 1000):
            cells = []
            for bytecode in (True, False):
                plain, guarded = (
                    import_time(each, packages, bytecode=bytecode, runs=arguments.runs)
                    for each in wheels
                )
                cells.append(f"{guarded - plain:.1f} ms")
            print(f"| {packages:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

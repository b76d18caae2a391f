"""Runs the install command, and Python, with a folder of builds that the test owns."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

INSTALL = ("-m", "spokert.torch_extensions.install")


@dataclass(frozen=True)
class Outcome:
    code: int
    output: str


def start(root: Path, *arguments: str, **environment: str) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, *arguments],
        env={**os.environ, "TORCH_EXTENSIONS_DIR": str(root), **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process: subprocess.Popen) -> Outcome:
    output, _ = process.communicate()
    return Outcome(process.returncode, output)


def run(root: Path, *arguments: str, **environment: str) -> Outcome:
    return finish(start(root, *arguments, **environment))

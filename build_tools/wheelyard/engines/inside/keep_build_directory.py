"""Run a backend's hook, and leave its temporary build directory in place if the build fails.

The first argument is the script that calls the hook. It needs only Python 3.9's standard library.
"""

from __future__ import annotations

import runpy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

_SIGNS = ("build.ninja", "CMakeCache.txt", "meson-private")


def _leave(directory: Any, failure: type[BaseException] | None, *_: object) -> None:
    top = Path(directory.name)
    if failure and any(any(top.glob(start + sign)) for sign in _SIGNS for start in ("", "*/")):
        directory._finalizer.detach()
    elif getattr(directory, "_delete", True):
        directory.cleanup()


if __name__ == "__main__":
    TemporaryDirectory.__exit__ = _leave  # type: ignore[method-assign]
    del sys.argv[0]
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    runpy.run_path(sys.argv[0], run_name="__main__")

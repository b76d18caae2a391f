"""Show a build's PyTorch one GPU for each architecture of the variant.

Python imports this file as it starts. It needs only the standard library of Python 3.9.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _capabilities() -> list[tuple[int, int]]:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    return [divmod(int(number), 10) for number in os.environ.get("WHEELYARD_GPUS", "").split()]


def _show_gpus(cuda: Any) -> None:
    from pathlib import Path
    from types import SimpleNamespace

    def capability(device: object = None) -> tuple[int, int]:
        # The shim of nvcc then knows that the project's architecture stands for all of them.
        Path(os.environ["WHEELYARD_GPUS_ASKED"]).touch()
        index = str(device).rpartition(":")[2]
        return _capabilities()[int(index) if index.isdigit() else 0]

    def properties(device: object = None) -> SimpleNamespace:
        major, minor = capability(device)
        name = f"NVIDIA sm_{major}{minor}"
        return SimpleNamespace(
            name=name, major=major, minor=minor, total_memory=2**34, multi_processor_count=64
        )

    cuda.is_available = lambda: bool(_capabilities())
    cuda.device_count = lambda: len(_capabilities())
    cuda.current_device = lambda: 0
    cuda.init = lambda: None
    cuda.get_device_capability = capability
    cuda.get_device_properties = properties
    cuda.get_device_name = lambda device=None: properties(device).name


class _AfterTorch:
    """A finder that lets the others find torch, and acts once that has been imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (other.find_spec(name, path) for other in later if hasattr(other, "find_spec"))
        spec = next(filter(None, found), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_show(module: ModuleType) -> None:
                execute(module)
                if hasattr(module, "cuda") and _capabilities():
                    _show_gpus(module.cuda)

            spec.loader.exec_module = execute_and_show  # type: ignore[method-assign]
        return spec


def _run_the_hidden_one() -> None:
    """The project, or the Python, may have a sitecustomize of its own."""
    from importlib.machinery import PathFinder

    own = __file__.rpartition("/")[0]
    later = sys.path[sys.path.index(own) + 1 :] if own in sys.path else []
    if (spec := PathFinder.find_spec(__name__, later)) and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _AfterTorch())
    _run_the_hidden_one()

"""Where the build for this PyTorch lies, and loading it."""

import importlib
import importlib.util
import os
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType

from spokert.errors import SpokertError
from spokert.providers.cache import cache_key

INSTALL = "python -m spokert.torch_extensions.install"
MODULE = "spokert_torch"
SOURCES = Path(__file__).with_name("sources")


class ExtensionUnavailableError(SpokertError, RuntimeError):
    """The PyTorch extensions are not built for this PyTorch, or cannot be."""


@cache
def import_torch() -> ModuleType:
    try:
        return importlib.import_module("torch")
    except ImportError as error:
        raise ExtensionUnavailableError(
            f"spokert.torch_extensions needs PyTorch ({error}). "
            f"Run `pip install torch`, and then `{INSTALL}`"
        ) from error


def library_path(*, cuda: bool) -> Path:
    """Its folder's name covers all that a build depends on, so a stale one is never found."""
    torch = import_torch()
    version = torch.version
    build = (version.git_version, version.cuda, version.debug, torch.compiled_with_cxx11_abi())
    key = cache_key(
        repr((*build, sysconfig.get_config_var("EXT_SUFFIX"))),
        *(path.read_bytes() for path in sorted(SOURCES.iterdir())),
    )
    folder = _root() / f"spokert-torch{torch.__version__}-{key[:16]}"
    return folder / ("cuda.so" if cuda else "cpu.so")


def _root() -> Path:
    """Where PyTorch keeps the extensions that it builds."""
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get("TORCH_EXTENSIONS_DIR") or f"{caches}/torch_extensions"
    return Path(root).expanduser().absolute()


@cache
def extension() -> ModuleType:
    for cuda in (True, False):
        path = library_path(cuda=cuda)
        if os.access(path, os.R_OK):
            return _load(path)
    raise ExtensionUnavailableError(
        f"spokert's extensions are not built for PyTorch {import_torch().__version__}, this Python "
        f"and this spokert: there is no build in {path.parent}. Run `{INSTALL}`"
    )


def _load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(MODULE, path)
    assert spec and spec.loader
    try:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise ExtensionUnavailableError(
            f"cannot load spokert's PyTorch extensions: {error}. Run `{INSTALL} --force`"
        ) from error
    return module

"""The TVM provider: Relax compiles each partition for this machine's CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from spokert.errors import ProviderUnavailableError
from spokert.options import ProviderOptions
from spokert.providers.tvm.settings import NAME, read_settings

if TYPE_CHECKING:
    from spokert.providers.tvm.provider import TvmProvider

_TVM = "tvm.relax.frontend.onnx", "apache-tvm==0.27.0.post1 apache-tvm-ffi==0.1.14.post0"


def create(options: ProviderOptions) -> "TvmProvider":
    settings = read_settings(options)
    _require(*_TVM)
    from spokert.providers.tvm.provider import TvmProvider

    return TvmProvider(settings)


def require_tuning() -> None:
    _require(*_TVM)
    _require("xgboost", "xgboost-cpu")


def _require(module: str, requirements: str) -> None:
    try:
        import_module(module)
    except Exception as error:  # Packages that do not match each other fail in many ways.
        raise ProviderUnavailableError(
            f"{NAME} cannot start: {module} does not load ({error}); "
            f"run: pip install {requirements}"
        ) from error

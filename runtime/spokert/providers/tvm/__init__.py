"""The TVM provider: Relax compiles each partition for this machine's CPU."""

from importlib import import_module

from spokert.errors import ProviderUnavailableError

NAME = "TvmExecutionProvider"

_REQUIREMENTS = "apache-tvm==0.27.0.post1 apache-tvm-ffi==0.1.14.post0"


def require_tvm() -> None:
    try:
        import_module("tvm.relax.frontend.onnx")
    except (ImportError, OSError, RuntimeError) as error:
        raise ProviderUnavailableError(
            f"{NAME} cannot start: TVM does not load ({error}); run: pip install {_REQUIREMENTS}"
        ) from error

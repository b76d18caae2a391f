"""Which providers this wheel has, and which of them a session asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

from spokert import _native
from spokert.errors import InvalidArgumentError, ProviderUnavailableError
from spokert.locations import NATIVE_FOLDER
from spokert.options import ProviderOptions, SessionOptions, as_text, registered_plugins
from spokert.plugins import PROVIDERS_GROUP, Plugin, distribution_of, entry_points, extend

if TYPE_CHECKING:
    from spokert.providers.protocol import Provider

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"
REFERENCE = "ReferenceExecutionProvider"

ProviderRequest: TypeAlias = str | tuple[str, ProviderOptions]


@dataclass(frozen=True)
class _Native:
    library: str | None
    """None for the provider that is built in."""
    wheels: str = "spokert"
    is_bit_exact: bool = False

    @property
    def installed(self) -> bool:
        return self.library is None or (NATIVE_FOLDER / self.library).exists()

    def load(self) -> _native.Provider:
        if self.library is None:
            return _native.Provider.cpu()
        return _native.Provider.load(str(NATIVE_FOLDER / self.library))


@dataclass(frozen=True)
class _InPython:
    module: str
    """It has `create(options)`, and is imported only then: makers' packages are slow to import."""
    wheels: str = "spokert"

    @property
    def installed(self) -> bool:
        return find_spec(self.module) is not None

    def create(self, options: ProviderOptions) -> "Provider":
        provider: Provider = import_module(self.module).create(options)
        return provider


# The fastest first.
_PROVIDERS: dict[str, _Native | _InPython] = {
    "TensorrtExecutionProvider": _InPython("spokert.providers.tensorrt", "spokert-tensorrt"),
    CUDA: _Native("libspokert_cuda.so", "spokert-cuda130, spokert-cuda129 or spokert-cuda116"),
    "ROCMExecutionProvider": _Native("libspokert_rocm.so", "spokert-rocm52"),
    "CANNExecutionProvider": _Native("libspokert_cann.so", "spokert-cann"),
    "TvmExecutionProvider": _InPython("spokert.providers.tvm", "spokert-tvm"),
    CPU: _Native(None),
    "FakeLowPExecutionProvider": _Native("libspokert_fakelowp.so", is_bit_exact=True),
    REFERENCE: _InPython("spokert.providers.reference"),
}


@dataclass(frozen=True)
class Selection:
    """The providers of one session, in order, with their options."""

    options: Mapping[str, ProviderOptions]
    is_default: bool
    plugins: Sequence[Plugin]
    """Those that were registered, and those of the installed providers among these."""

    @property
    def names(self) -> list[str]:
        return list(self.options)

    def providers(self) -> list["Provider"]:
        """What compiling a model needs."""
        return [self._create(name, own) for name, own in self.options.items()]

    def tables(self) -> list[tuple[_native.Provider, dict[str, str]]]:
        """What running a saved plan needs: the native providers, without the compiler."""
        return [
            (extend(self._table(name), self.plugins), as_text(own))
            for name, own in self.options.items()
            if not isinstance(_PROVIDERS.get(name), _InPython)
        ]

    def _create(self, name: str, options: ProviderOptions) -> "Provider":
        from spokert.providers.native import BitExactProvider, NativeProvider  # It imports onnx.

        entry = _PROVIDERS.get(name)
        if isinstance(entry, _InPython):
            return entry.create(options)
        kind = BitExactProvider if entry and entry.is_bit_exact else NativeProvider
        return kind(self._table(name), options)

    def _table(self, name: str) -> _native.Provider:
        entry = _PROVIDERS.get(name)
        return entry.load() if isinstance(entry, _Native) else _providers_of(self.plugins)[name]


def get_available_providers() -> list[str]:
    """Those of installed plugins, and of this wheel. One may still lack its driver or device."""
    return [*plugin_providers(), *(name for name, entry in _PROVIDERS.items() if entry.installed)]


def plugin_providers() -> list[str]:
    return sorted({entry.name for entry in entry_points(PROVIDERS_GROUP)} - _PROVIDERS.keys())


def absent_providers() -> dict[str, str]:
    """The providers that this wheel lacks, and the wheels that have each."""
    return {name: entry.wheels for name, entry in _PROVIDERS.items() if not entry.installed}


def select_providers(
    requests: Sequence[ProviderRequest] | None,
    options: Sequence[ProviderOptions] | None,
    session: SessionOptions,
) -> Selection:
    """Take InferenceSession's `providers` and `provider_options`, in onnxruntime's two forms."""
    is_default = requests is None
    if requests is None:
        if options is not None:
            raise InvalidArgumentError("provider_options needs providers")
        requests = (CPU, REFERENCE)
    if isinstance(requests, str) or not requests:
        raise InvalidArgumentError(f"providers must be a list of names, such as {[CPU]}")
    if options is None:
        pairs = [(request, {}) if isinstance(request, str) else request for request in requests]
    else:
        pairs = _pair_up(requests, options)
    if len(dict(pairs)) != len(pairs):
        raise InvalidArgumentError("providers lists a provider twice")
    selected = dict(pairs)
    plugins = registered_plugins(session)
    registered = _providers_of(plugins)
    for name in selected:
        if name in _PROVIDERS:
            _check_installed(name)
        elif name not in registered:
            plugins.append(_installed_plugin(name))
    if CPU in selected:
        selected[CPU] = {"intra_op_num_threads": session.intra_op_num_threads, **selected[CPU]}
    return Selection(selected, is_default, plugins)


def _pair_up(
    requests: Sequence[ProviderRequest], options: Sequence[ProviderOptions]
) -> list[tuple[str, ProviderOptions]]:
    names = [request for request in requests if isinstance(request, str)]
    if len(names) != len(requests):
        raise InvalidArgumentError("give options in providers or in provider_options, not in both")
    if not isinstance(options, Sequence) or len(options) != len(names):
        raise InvalidArgumentError("provider_options must list one dictionary for each provider")
    return list(zip(names, options, strict=True))


def _providers_of(plugins: Sequence[Plugin]) -> dict[str, _native.Provider]:
    tables: dict[str, _native.Provider] = {}
    for plugin in plugins:
        if table := plugin.table.provider:
            if table.name in tables or table.name in _PROVIDERS:
                raise InvalidArgumentError(
                    f"{plugin.path} calls its provider {table.name}, and that name is taken"
                )
            tables[table.name] = table
    return tables


def _installed_plugin(provider: str) -> Plugin:
    entries = [entry for entry in entry_points(PROVIDERS_GROUP) if entry.name == provider]
    if not entries:
        raise ProviderUnavailableError(
            f"spokert has no provider {provider!r}; this wheel has {get_available_providers()}"
        )
    owners = " and ".join(sorted(map(distribution_of, entries)))
    if len(entries) > 1:
        raise ProviderUnavailableError(f"{owners} each have a {provider}; keep only one of them")
    try:
        plugin = Plugin.of_entry_point(entries[0])
    except InvalidArgumentError as error:
        raise ProviderUnavailableError(f"{provider} cannot start: {error}") from error
    if provider not in _providers_of([plugin]):
        raise ProviderUnavailableError(f"{owners} declares {provider}, but {plugin.path} lacks it")
    return plugin


def _check_installed(name: str) -> None:
    entry = _PROVIDERS[name]
    if not entry.installed:
        raise ProviderUnavailableError(
            f"{name} is not in this wheel; uninstall it, and install {entry.wheels}"
        )

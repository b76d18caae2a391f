"""InferenceSession: compiles a model or opens a plan, and runs it."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from datetime import datetime
from typing import TYPE_CHECKING, Any

from spokert._native import ForeignTensor, Result
from spokert.config_entries import SHRINK_ARENAS
from spokert.dlpack import DeviceTensor, SessionDevice
from spokert.errors import InvalidArgumentError
from spokert.feeds import convert_input
from spokert.interface import ModelMetadata, NodeArg, describe
from spokert.io_binding import IOBinding
from spokert.logs import INHERITED, logging_at
from spokert.opening import open_source
from spokert.options import ProviderOptions, RunOptions, SessionOptions, as_text
from spokert.ort_value import OrtValue
from spokert.providers.registry import NUMBERED_DEVICES, REFERENCE
from spokert.providers.selection import ProviderRequest, Selection, select_providers
from spokert.values import OPAQUE, NativeArray, OpaqueValues, from_native, tagged

if TYPE_CHECKING:
    from spokert.compiler.frontend.source import ModelSource


class InferenceSession:
    """An ONNX model or a saved plan, ready to run. Several threads may run it at once.

    Each node goes to the first of `providers` that accepts it, and no other provider is used. The
    default is the CPU and then, with a warning, the Reference provider. A plan's nodes have their
    providers already, and `providers` must list those.

    `disabled_optimizers` and `enable_fallback` are onnxruntime's, and have no effect: spokert has
    none of its optimisers, and never moves a session to another provider after an error.
    """

    # Programs subclass this, and add attributes such as `_options`. A private name here is
    # therefore mangled, or starts with `_spokert_` if another module uses it.

    def __init__(
        self,
        path_or_bytes: "ModelSource",
        sess_options: SessionOptions | None = None,
        providers: Sequence[ProviderRequest] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        *,
        disabled_optimizers: Iterable[str] | None = None,
        enable_fallback: bool = True,
    ) -> None:
        options = sess_options or SessionOptions()
        if not isinstance(options, SessionOptions):
            raise InvalidArgumentError(
                f"sess_options must be a spokert.SessionOptions, not {options!r}; "
                "give providers by name, as providers=[...]"
            )
        self.__options = copy(options)
        self.__source = path_or_bytes
        # Programs read these two, although they are private in onnxruntime too.
        self._model_path = (
            os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        )
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self.__open(providers, provider_options)

    def __open(
        self,
        providers: Sequence[ProviderRequest] | None,
        provider_options: Sequence[ProviderOptions] | None,
    ) -> None:
        options = self.__options
        selection = self._spokert_select_providers(providers, provider_options, options)
        with logging_at(options.log_severity_level):
            opened = open_source(self.__source, selection, options)
        self._spokert_executor = opened.executor
        self._spokert_interface = opened.interface
        self.__providers = {
            name: as_text(selection.choices[name].options) for name in opened.providers
        }
        for name in NUMBERED_DEVICES & self.__providers.keys():
            self.__providers[name].setdefault("device_id", "0")
        # Only for programs, which read it from onnxruntime's sessions.
        self._providers = [name for name in self.__providers if name != REFERENCE]
        kind, index, stream = self._spokert_executor.device()
        self._spokert_device = SessionDevice((kind, index), stream) if kind else None
        self.__profile_prefix = options.profile_file_prefix if options.enable_profiling else None
        self.__profiling_start = time.time_ns() if options.enable_profiling else 0
        if options.enable_profiling:
            self._spokert_executor.start_profiling()

    def _spokert_select_providers(
        self,
        providers: Sequence[ProviderRequest] | None,
        provider_options: Sequence[ProviderOptions] | None,
        options: SessionOptions,
    ) -> Selection:
        return select_providers(providers, provider_options, options)

    def set_providers(
        self,
        providers: Sequence[ProviderRequest] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        """Open the model again with other providers. No run may be in progress."""
        self.__open(providers, provider_options)

    def disable_fallback(self) -> None:
        """Accepted for onnxruntime's sake. An error in a provider is always raised."""

    def enable_fallback(self) -> None:
        """Accepted for onnxruntime's sake. An error in a provider is always raised."""

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that every run must be given."""
        inputs, defaults = self._spokert_interface.inputs, self._spokert_interface.defaults
        return [describe(name, inputs[name]) for name in inputs if name not in defaults]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        inputs, defaults = self._spokert_interface.inputs, self._spokert_interface.defaults
        return [describe(name, inputs[name]) for name in inputs if name in defaults]

    def get_outputs(self) -> list[NodeArg]:
        return [describe(*output) for output in self._spokert_interface.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        _, _, metadata = self._spokert_executor.info()
        return ModelMetadata.from_json(metadata)

    def get_providers(self) -> list[str]:
        return list(self.__providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The options with which each provider runs, as text."""
        return {name: dict(options) for name, options in self.__providers.items()}

    def get_session_options(self) -> SessionOptions:
        """A copy of those with which the session opened."""
        return copy(self.__options)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        *,
        on_device: bool = False,
    ) -> list[Any]:
        """Compute the named outputs, or all of them. Native code runs without the GIL.

        An input may be a DLPack tensor on the session's GPU. With `on_device`, outputs stay there
        too, each as a `DeviceTensor`.
        """
        names = self.__output_names(output_names)
        with logging_at(self.__severity(run_options)), OpaqueValues():
            on_host, lent = self.__convert(input_feed)
            flag = tagged(run_options._terminate_flag) if run_options else None
            results = self._spokert_executor.run_on_device(
                on_host, names, lent, bool(on_device), flag
            )
            for is_device in self.__memories_to_release(run_options):
                self._spokert_executor.release_memory(is_device)
            return [self.__deliver(result, on_device) for result in results]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """The same as `run`, with each output as an OrtValue on the host."""
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Run on another thread, which then calls `callback(outputs, user_data, error)`.

        The error is a message, and is empty if the run succeeded.
        """
        names, feed = self.__output_names(output_names), dict(input_feed)

        def run_and_report() -> None:
            try:
                outputs, message = self.run(names, feed, run_options), ""
            except Exception as error:  # The caller waits for the callback, whatever happens.
                outputs, message = [], str(error) or repr(error)
            callback(outputs, user_data, message)

        threading.Thread(target=run_and_report, name="spokert run_async").start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Compute the bound outputs from the bound inputs. They are complete on return."""
        if iobinding._session is not self:
            raise InvalidArgumentError("the IOBinding belongs to another session")
        iobinding._run(run_options)

    def get_profiling_start_time_ns(self) -> int:
        """When profiling began, in nanoseconds since 1970, or 0 if it is off."""
        return self.__profiling_start

    def end_profiling(self) -> str:
        """Write the runs so far as a Chrome trace, and return its path, or "" if there is none."""
        if self.__profile_prefix is None:
            return ""
        path = f"{self.__profile_prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json"
        self._spokert_executor.end_profiling(os.fsencode(path))
        self.__profile_prefix = None
        return path

    def __output_names(self, output_names: Sequence[str] | None) -> list[str]:
        if isinstance(output_names, str):
            raise InvalidArgumentError(f"output_names must be a list, such as [{output_names!r}]")
        names = list(output_names or ())
        if not names:
            return [name for name, _ in self._spokert_interface.outputs]
        for name in names:
            if not isinstance(name, str):
                raise InvalidArgumentError(f"output_names must hold strings, not {name!r}")
        return names

    def __severity(self, run_options: RunOptions | None) -> int:
        if run_options is not None and not isinstance(run_options, RunOptions):
            raise InvalidArgumentError(
                f"run_options must be a spokert.RunOptions or None, not {run_options!r}"
            )
        own = run_options.log_severity_level if run_options else INHERITED
        return self.__options.log_severity_level if own == INHERITED else own

    def __memories_to_release(self, run_options: RunOptions | None) -> set[bool]:
        """Whose idle memory to free after a run: False stands for the host, and True for a GPU."""
        memories = set() if self.__options.enable_cpu_mem_arena else {False}
        if run_options and (arenas := run_options._entries.get(SHRINK_ARENAS)):
            memories.update(not arena.startswith("cpu") for arena in arenas.split(";") if arena)
        return memories

    def __convert(
        self, input_feed: Mapping[str, Any]
    ) -> tuple[dict[str, NativeArray], dict[str, ForeignTensor]]:
        """The inputs in host memory, and those on the device."""
        inputs = self._spokert_interface.inputs
        if not hasattr(input_feed, "items"):
            raise InvalidArgumentError(
                f"input_feed must be a dict of the inputs {list(inputs)}, "
                f"not a {type(input_feed).__name__}"
            )
        on_host = {
            name: declared.to_native(array.copy())
            for name, (declared, array) in self._spokert_interface.opaque_initializers.items()
        }
        lent = {}
        for name, value in input_feed.items():
            if name not in inputs:
                raise InvalidArgumentError(
                    f"the model has no input {name!r}; it has {list(inputs)}"
                )
            if isinstance(value, OrtValue):
                value = value._value
            tensor = convert_input(name, value, inputs[name], self._spokert_device)
            if isinstance(tensor, ForeignTensor):
                lent[name] = tensor
            else:
                on_host[name] = tensor
        return on_host, lent

    def __deliver(self, result: Result, on_device: bool) -> Any:
        if on_device and self._spokert_device and result.dtype != OPAQUE:
            return DeviceTensor(result, self._spokert_device.device)
        return from_native(result.array())

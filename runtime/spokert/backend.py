"""`onnx.backend` for spokert. The module itself is a backend, as `onnxruntime.backend` is."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from spokert.compiler.frontend.source import ModelSource
from spokert.compiler.ir.graph import type_of_array
from spokert.errors import InvalidArgumentError, SpokertError
from spokert.providers.registry import CPU, CUDA
from spokert.providers.selection import ProviderRequest, options_by_name
from spokert.session import InferenceSession

__all__ = ["is_compatible", "prepare", "run", "run_model", "run_node", "supports_device"]


class SpokertRep(BackendRep):
    """A prepared model."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs = [value.name for value in session.get_inputs()]
        self._outputs = namedtupledict("Outputs", [value.name for value in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Take a list, a dictionary or a lone array. The outputs go by position and by name."""
        return self._outputs(*self._session.run(None, _by_name(self._inputs, inputs)))


class SpokertBackend(Backend):
    """A device is `CPU`, `CUDA` or `CUDA:1`.

    The keywords `providers` and `sess_options` are InferenceSession's. Without `providers`, CPU
    means InferenceSession's default, and CUDA means that GPU and then the CPU provider.
    """

    @classmethod
    def is_compatible(cls, model: ModelSource, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except SpokertError:
            return False
        return True

    @classmethod
    def prepare(cls, model: ModelSource, device: str = "CPU", **kwargs: Any) -> SpokertRep:
        # Other keywords are ignored: onnx's runner passes its tolerances to every backend.
        providers = _providers(device, kwargs.get("providers"))
        return SpokertRep(InferenceSession(model, kwargs.get("sess_options"), providers))

    @classmethod
    def run_model(
        cls, model: ModelSource, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one operator, as of the keyword `opset_version` or else of the newest opset."""
        feed = _by_name([name for name in node.input if name], inputs)
        graph = helper.make_graph(
            [node],
            node.op_type,
            [helper.make_value_info(name, _type_of(value)) for name, value in feed.items()],
            _declare_outputs([name for name in node.output if name], outputs_info),
        )
        version = kwargs.get("opset_version", _newest_version(node.domain))
        opsets = {"": _newest_version(""), node.domain: version}
        imports = [helper.make_opsetid(*each) for each in opsets.items()]
        model = helper.make_model(graph, opset_imports=imports)
        return cls.run_model(model, feed, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether this wheel has the device's provider, and this machine the device."""
        return _starts(device)


@cache
def _starts(device: str) -> bool:
    try:
        SpokertBackend.run_node(helper.make_node("Relu", ["x"], ["y"]), np.zeros(1, "f"), device)
    except SpokertError:
        return False
    return True


def _providers(
    device: str, requests: Sequence[ProviderRequest] | None
) -> Sequence[ProviderRequest] | None:
    parts = re.fullmatch(r"CPU(?::0)?|(CUDA)(?::(\d+))?", device)
    if parts is None:
        raise InvalidArgumentError(f"spokert has no device {device!r}; use CPU, CUDA or CUDA:N")
    if not parts[1]:
        return requests
    options = options_by_name((CUDA, CPU) if requests is None else requests)
    if CUDA not in options:
        raise InvalidArgumentError(f"the device is {device}, so providers must list {CUDA}")
    if parts[2]:
        options[CUDA] = {**options[CUDA], "device_id": int(parts[2])}
    return list(options.items())


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise InvalidArgumentError(
            f"{len(values)} inputs were given; give one for each of {list(names)}"
        )
    return dict(zip(names, values, strict=True))


def _type_of(value: Any) -> onnx.TypeProto:
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(element, None))
    return type_of_array(np.asarray(value))


def _declare_outputs(
    names: Sequence[str], info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None
) -> list[onnx.ValueInfoProto]:
    if info is None:
        return [onnx.ValueInfoProto(name=name) for name in names]
    if len(info) != len(names):
        raise InvalidArgumentError(
            f"outputs_info has {len(info)} items; give one for each of {list(names)}"
        )
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in zip(names, info, strict=True)
    ]


def _newest_version(domain: str) -> int:
    versions = onnx.defs.C.schema_version_map()
    return int(versions.get("" if domain == "ai.onnx" else domain, (1, 1))[1])


is_compatible = SpokertBackend.is_compatible
prepare = SpokertBackend.prepare
run = run_model = SpokertBackend.run_model
run_node = SpokertBackend.run_node
supports_device = SpokertBackend.supports_device

"""Turns what a caller gives as an input into a tensor, with no copy where it can."""

from typing import Any

import numpy as np

from spokert._native import ForeignTensor
from spokert.dlpack import CPU, HOST_TYPES, SessionDevice
from spokert.errors import InvalidArgumentError
from spokert.values import OPAQUE, Array, NativeArray, ValueType, tagged


def convert_input(
    name: str, value: Any, declared: ValueType, device: SessionDevice | None
) -> NativeArray | ForeignTensor:
    """Lists and numbers take the declared type, but an array is never cast."""
    if type(value) is np.ndarray and value.dtype is declared.dtype and declared.code != OPAQUE:
        return tagged(value)  # The usual case, which a small model's time depends on.
    if isinstance(value, ForeignTensor):
        return value
    if declared.dtype is None:
        return declared.to_native(value)
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        value = _from_dlpack(name, value, device)
        if isinstance(value, ForeignTensor):
            return value
    if isinstance(value, np.ndarray | np.generic) and not _has_type(value.dtype, declared):
        raise InvalidArgumentError(
            f"input {name!r} has type {value.dtype}, but the model expects {declared.dtype}"
        )
    if value is None:
        raise InvalidArgumentError(f"input {name!r} is None, not a {declared.name}")
    try:
        return declared.to_native(np.asarray(value, declared.dtype))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgumentError(f"input {name!r} is not a {declared.name}: {error}") from None


def _has_type(dtype: np.dtype[Any], declared: ValueType) -> bool:
    return dtype == declared.dtype or (dtype.kind in "SU" and declared.name == "tensor(string)")


def _from_dlpack(name: str, tensor: Any, device: SessionDevice | None) -> Array | ForeignTensor:
    try:
        kind, index = (
            tensor.__dlpack_device__() if hasattr(tensor, "__dlpack_device__") else (CPU, 0)
        )
        if kind in HOST_TYPES:
            return np.from_dlpack(tensor)
        if device is not None:
            return device.borrow(tensor, (int(kind), index))
    except (BufferError, InvalidArgumentError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"input {name!r} cannot be read by DLPack: {error}") from None
    raise InvalidArgumentError(
        f"input {name!r} is in the memory of a device (DLPack type {int(kind)}), and none of the "
        "session's providers shares it; list that device's provider, or copy it to the host"
    )

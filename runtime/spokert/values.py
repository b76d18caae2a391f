"""The types of a graph's values, and how values cross into the executor and back."""

from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
NativeArray: TypeAlias = tuple[int, Array]
Shape: TypeAlias = tuple[int | str | None, ...]
"""A dynamic dimension is its name, or None."""

# SpkDtype and SPK_DYNAMIC, from spokert/types.h.
OPAQUE, ABSENT = -1, 0
DYNAMIC = -1
DTYPES: dict[int, np.dtype[Any]] = {
    1: np.dtype("float32"),
    2: np.dtype("uint8"),
    3: np.dtype("int8"),
    4: np.dtype("uint16"),
    5: np.dtype("int16"),
    6: np.dtype("int32"),
    7: np.dtype("int64"),
    9: np.dtype("bool"),
    10: np.dtype("float16"),
    11: np.dtype("float64"),
    12: np.dtype("uint32"),
    13: np.dtype("uint64"),
}
CODES = {dtype: code for code, dtype in DTYPES.items()}
# The types that NumPy has from ml_dtypes, by name: few plans need that module, so it loads late.
_NARROW_NAMES = dict(
    enumerate(
        (
            *("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
            *("uint4", "int4", "float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2"),
        ),
        start=16,
    )
)
_NARROW_CODES = {name: code for code, name in _NARROW_NAMES.items()}

_opaque_values: ContextVar[list[object]] = ContextVar("spokert_opaque_values")


@dataclass(frozen=True)
class ValueType:
    """What is known of a value before a run."""

    name: str
    """As ONNX writes it, such as `tensor(float)`."""
    dtype: np.dtype[Any] | None = None
    """None for anything but a tensor of a known type."""
    shape: Shape | None = None

    @cached_property
    def code(self) -> int:
        """The SpkDtype. Strings, sequences and whatever else the executor lacks are OPAQUE."""
        return OPAQUE if self.dtype is None else code_of(self.dtype)

    @property
    def native_shape(self) -> list[int] | None:
        if self.shape is None or self.code == OPAQUE:
            return None
        return [extent if isinstance(extent, int) else DYNAMIC for extent in self.shape]

    @cached_property
    def native_type(self) -> tuple[int, list[int] | None]:
        return self.code, self.native_shape

    def to_native(self, value: object) -> NativeArray:
        """Convert a value to this type, with no copy where it is already in shape."""
        if self.code != OPAQUE:
            return tagged(np.asarray(value, self.dtype))
        held = _opaque_values.get()
        held.append(value)
        return OPAQUE, np.array(len(held) - 1, np.int64)


def code_of(dtype: np.dtype[Any]) -> int:
    """The SpkDtype, which is OPAQUE if the executor lacks the type."""
    return CODES.get(dtype) or _NARROW_CODES.get(dtype.type.__name__, OPAQUE)


def dtype_of(code: int) -> np.dtype[Any]:
    if code in DTYPES:
        return DTYPES[code]
    scalar: type[np.generic] = getattr(import_module("ml_dtypes"), _NARROW_NAMES[code])
    return np.dtype(scalar)


def tagged(array: Array) -> NativeArray:
    flags = array.flags
    return code_of(array.dtype), array if flags.c_contiguous and flags.aligned else array.copy()


def from_native(native: NativeArray) -> Any:
    code, array = native
    if code == OPAQUE:
        return _opaque_values.get()[array.view(np.int64).item()]
    return array.view(dtype_of(code))


class OpaqueValues:
    """Keeps opaque values for the length of one run. The executor passes only their indices."""

    def __enter__(self) -> None:
        self._token = _opaque_values.set([])

    def __exit__(self, *exception: object) -> None:
        _opaque_values.reset(self._token)

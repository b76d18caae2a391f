"""The few calls of CUDA's driver API that running an engine takes."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p

from spokert.errors import ExecutionError
from spokert.providers.tensorrt.log import logger
from spokert.values import Array

_SIGNATURES: dict[str, tuple[type, ...]] = {
    "cuGetErrorName": (c_int, POINTER(c_char_p)),
    "cuInit": (c_uint,),
    "cuDriverGetVersion": (POINTER(c_int),),
    "cuDeviceGetCount": (POINTER(c_int),),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDeviceGetName": (c_char_p, c_int, c_int),
    "cuDeviceGetAttribute": (POINTER(c_int), c_int, c_int),
    "cuDevicePrimaryCtxRetain": (POINTER(c_void_p), c_int),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxPopCurrent_v2": (POINTER(c_void_p),),
    "cuStreamCreate": (POINTER(c_void_p), c_uint),
    "cuStreamSynchronize": (c_void_p,),
    "cuStreamDestroy_v2": (c_void_p,),
    "cuMemAlloc_v2": (POINTER(c_void_p), c_size_t),
    "cuMemFree_v2": (c_void_p,),
    "cuMemcpyHtoDAsync_v2": (c_void_p, c_void_p, c_size_t, c_void_p),
    "cuMemcpyDtoHAsync_v2": (c_void_p, c_void_p, c_size_t, c_void_p),
}
_COMPUTE_CAPABILITY = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
_STREAM_NON_BLOCKING = 1
_TENSOR_ALIGNMENT = 256


class Driver:
    def __init__(self) -> None:
        """Raises OSError without a driver, and AttributeError with one that lacks a function."""
        library = ctypes.CDLL("libcuda.so.1")
        self._functions = {name: library[name] for name in _SIGNATURES}
        for name, function in self._functions.items():
            function.argtypes = _SIGNATURES[name]

    def call(self, function: str, *arguments: object) -> None:
        if result := self._functions[function](*arguments):
            name = c_char_p()
            self._functions["cuGetErrorName"](result, byref(name))
            raise ExecutionError(
                f"{function} failed with {(name.value or b'%d' % result).decode()}"
            )

    def integer(self, function: str, *arguments: object) -> int:
        result = c_int()
        self.call(function, byref(result), *arguments)
        return result.value

    def handle(self, function: str, *arguments: object) -> int:
        result = c_void_p()
        self.call(function, byref(result), *arguments)
        return result.value or 0

    def release(self, function: str, *arguments: object) -> None:
        """Nobody can act on a failure to give something back, and it must not hide another."""
        try:
            self.call(function, *arguments)
        except ExecutionError as error:
            logger.warning("%s", str(error))


class Gpu:
    """A device's primary context, which TensorRT and the CUDA provider use as well."""

    def __init__(self, driver: Driver, ordinal: int) -> None:
        self.driver = driver
        device = driver.integer("cuDeviceGet", ordinal)
        name = ctypes.create_string_buffer(256)
        driver.call("cuDeviceGetName", name, len(name), device)
        major, minor = (
            driver.integer("cuDeviceGetAttribute", each, device) for each in _COMPUTE_CAPABILITY
        )
        self.model = f"{name.value.decode(errors='replace')} (sm_{major}{minor})"
        # Never released: that could reset it beneath the state that TensorRT keeps.
        self._context = driver.handle("cuDevicePrimaryCtxRetain", device)

    @contextmanager
    def current(self) -> Iterator[None]:
        """TensorRT works on the calling thread's context. The caller's own comes back after."""
        self.driver.call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self.driver.release("cuCtxPopCurrent_v2", byref(c_void_p()))


class Stream:
    """An array must live until `wait` has followed its copy."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.handle = driver.handle("cuStreamCreate", _STREAM_NON_BLOCKING)

    def upload(self, array: Array, address: int) -> None:
        self._copy("cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes)

    def download(self, address: int, array: Array) -> None:
        self._copy("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes)

    def wait(self) -> None:
        self._driver.call("cuStreamSynchronize", self.handle)

    def close(self) -> None:
        self._driver.release("cuStreamDestroy_v2", self.handle)

    def _copy(self, function: str, target: int, source: int, size: int) -> None:
        if size:
            self._driver.call(function, target, source, size, self.handle)


class Buffer:
    """Device memory for one tensor, which is kept from run to run and only grows."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._start = self._capacity = self.address = 0

    def reserve(self, size: int, alignment: int = _TENSOR_ALIGNMENT) -> int:
        """The address is never null: TensorRT wants one even for an empty tensor."""
        alignment = max(alignment, _TENSOR_ALIGNMENT)
        if size + alignment > self._capacity:
            self.close()
            self._start = self._driver.handle("cuMemAlloc_v2", size + alignment)
            self._capacity = size + alignment
        self.address = self._start + -self._start % alignment
        return self.address

    def close(self) -> None:
        if self._start:
            self._driver.release("cuMemFree_v2", self._start)
        self._start = self._capacity = self.address = 0

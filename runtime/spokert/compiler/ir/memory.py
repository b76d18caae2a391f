"""Keeps weights from being resident twice while a model is compiled."""

import mmap
from pathlib import Path

import numpy as np

from spokert.values import Array

# Less than this is not worth a system call.
_LARGE = 1 << 16
_CHUNK = 1 << 23


class MappedFile(mmap.mmap):
    """A read-only mapping, whose pages come back from the file whenever they are read."""


def map_file(path: Path) -> memoryview:
    with path.open("rb") as file:
        try:
            return memoryview(MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ))
        except (OSError, ValueError):  # It is empty, or a pipe.
            return memoryview(file.read())


def move(source: Array, target: Array) -> None:
    """Copy an array, evicting each part of it as soon as it has been read."""
    if source.nbytes < _LARGE:
        target[...] = source
        return
    # In the order of the source's memory, which a transposed view does not have.
    order = sorted(range(source.ndim), key=lambda i: (source.shape[i] == 1, -source.strides[i]))
    source, target = source.transpose(order), target.transpose(order)
    rows = max(1, len(source) * _CHUNK // source.nbytes)
    for start in range(0, len(source), rows):
        target[start : start + rows] = source[start : start + rows]
        evict(source[start : start + rows])


def evict(array: Array) -> None:
    """If the array is a view of a mapped file, give back its pages. It stays valid."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if not isinstance(owner, MappedFile) or array.nbytes < _LARGE:
        return
    offset = array.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data
    before = offset % mmap.PAGESIZE
    owner.madvise(mmap.MADV_DONTNEED, offset - before, before + array.nbytes)


def detach(array: Array) -> Array:
    """The array in pages of its own, which unlike the heap's go back to the system with it."""
    if array.nbytes < _LARGE or array.dtype.hasobject:
        return array
    pages = mmap.mmap(-1, array.nbytes, flags=mmap.MAP_PRIVATE)
    copy: Array = np.ndarray(array.shape, array.dtype, pages)
    move(array, copy)
    return copy

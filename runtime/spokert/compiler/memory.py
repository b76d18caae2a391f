"""Keeps weights from being resident twice while a model is compiled."""

import mmap

import numpy as np

from spokert.values import Array

# Less than this is not worth a system call.
_LARGE = 1 << 16


class MappedFile(mmap.mmap):
    """A read-only mapping, whose pages come back from the file whenever they are read."""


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
    copy[...] = array
    return copy

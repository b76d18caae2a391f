"""Memory for a plan. The executor gives its pages back as the providers copy the weights."""

import mmap
from contextlib import suppress


def fresh_pages(size: int) -> memoryview:
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    # Huge pages save most of the faults, where the kernel and this build of Python have them.
    with suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)

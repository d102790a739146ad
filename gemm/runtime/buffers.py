"""Aligned memory for packed weights and scratch."""

import contextlib
import ctypes
import math
import mmap
import threading
import weakref
from typing import Any

import numpy as np

ALIGNMENT = 128
_HUGE_PAGE = 2 << 20
_SLAB_BYTES, _LEAST_IN_SLAB = 32 * _HUGE_PAGE, 16 * mmap.PAGESIZE

# An array's data pointer follows its object header. Reading it there takes a tenth of the time of `ctypes.data`.
_DATA_OFFSET = object.__basicsize__
_data_pointers = ctypes.cast(_DATA_OFFSET, ctypes.POINTER(ctypes.c_size_t))  # indexed by an array's id, in words


def address(array: np.ndarray[Any, Any]) -> int:
    return _data_pointers[id(array) >> 3]


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    return allocate(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)


def allocate(nbytes: int) -> np.ndarray[Any, Any]:
    """Bytes with any contents. Large buffers get huge pages, which spare the TLB and the first touch."""
    if nbytes >= _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        pages, start = _huge_pages(nbytes)
        return np.frombuffer(pages, np.uint8, nbytes, start)
    return _aligned(np.empty(nbytes + ALIGNMENT, np.uint8), nbytes, ALIGNMENT)


def allocate_weights(nbytes: int) -> np.ndarray[Any, Any]:
    """As `allocate`, but small buffers share huge pages, so that the weights of a small model stream as fast."""
    if not (_LEAST_IN_SLAB <= nbytes < _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE")):
        return allocate(nbytes)
    length = nbytes + -nbytes % mmap.PAGESIZE
    if _slab.used + length > _SLAB_BYTES:
        (_slab.pages, _slab.start), _slab.used = _huge_pages(_SLAB_BYTES), 0
    start, _slab.used = _slab.start + _slab.used, _slab.used + length
    part = np.frombuffer(_slab.pages, np.uint8, nbytes, start)
    weakref.finalize(part, _give_back, _slab.pages, start, length).atexit = False
    return part


def copy_of_weights(data: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    copy = allocate_weights(data.nbytes)
    copy[:] = data
    return copy


class _Slab(threading.local):
    pages: mmap.mmap
    start = 0
    used = _SLAB_BYTES


_slab = _Slab()


def _give_back(pages: mmap.mmap, start: int, length: int) -> None:
    """So that a slab's last buffer does not hold the memory of all."""
    with contextlib.suppress(OSError):  # locked memory stays
        pages.madvise(mmap.MADV_DONTNEED, start, length)


def _huge_pages(nbytes: int) -> tuple[mmap.mmap, int]:
    """A mapping, and where in it the first huge page starts."""
    try:
        pages = mmap.mmap(-1, nbytes + 2 * _HUGE_PAGE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except OSError as error:
        raise MemoryError(f"cannot allocate {nbytes} bytes") from error
    start = -address(np.frombuffer(pages, np.uint8)) % _HUGE_PAGE
    with contextlib.suppress(OSError):  # a short tail is not worth clearing and holding a whole huge page
        pages.madvise(mmap.MADV_HUGEPAGE, start, (nbytes + _HUGE_PAGE // 2) & -_HUGE_PAGE)
    return pages, start


def _aligned(raw: np.ndarray[Any, Any], nbytes: int, alignment: int) -> np.ndarray[Any, Any]:
    start = -address(raw) % alignment
    return raw[start : start + nbytes]

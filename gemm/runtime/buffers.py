"""Aligned memory for packed weights and scratch."""

import contextlib
import ctypes
import math
import mmap
from typing import Any

import numpy as np

ALIGNMENT = 128
_HUGE_PAGE = 2 << 20

# An array's data pointer follows its object header. Reading it there takes a tenth of the time of `ctypes.data`.
_DATA_OFFSET = object.__basicsize__
_data_pointers = ctypes.cast(_DATA_OFFSET, ctypes.POINTER(ctypes.c_size_t))  # indexed by an array's id, in words


def address(array: np.ndarray[Any, Any]) -> int:
    return _data_pointers[id(array) >> 3]


def addresses(arrays: list[np.ndarray[Any, Any]]) -> list[int]:
    return [_data_pointers[id(array) >> 3] for array in arrays]


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    return allocate(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)


def allocate(nbytes: int) -> np.ndarray[Any, Any]:
    """Bytes with any contents. Large buffers get huge pages, which spare the TLB and the first touch."""
    if nbytes >= _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        try:
            pages = mmap.mmap(-1, nbytes + 2 * _HUGE_PAGE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        except OSError as error:
            raise MemoryError(f"cannot allocate {nbytes} bytes") from error
        raw = np.frombuffer(pages, np.uint8)
        with contextlib.suppress(OSError):  # a short tail is not worth clearing and holding a whole huge page
            pages.madvise(mmap.MADV_HUGEPAGE, -address(raw) % _HUGE_PAGE, (nbytes + _HUGE_PAGE // 2) & -_HUGE_PAGE)
        return _aligned(raw, nbytes, _HUGE_PAGE)
    return _aligned(np.empty(nbytes + ALIGNMENT, np.uint8), nbytes, ALIGNMENT)


def _aligned(raw: np.ndarray[Any, Any], nbytes: int, alignment: int) -> np.ndarray[Any, Any]:
    start = -address(raw) % alignment
    return raw[start : start + nbytes]

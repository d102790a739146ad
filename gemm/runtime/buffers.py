"""Aligned memory for packed weights and scratch."""

import contextlib
import ctypes
import mmap
from typing import Any

import numpy as np

ALIGNMENT = 128
_HUGE_PAGE = 2 << 20

# An array's data pointer follows its object header. Reading it there takes a tenth of the time of `ctypes.data`.
_DATA_OFFSET = object.__basicsize__
_pointer_at = ctypes.c_size_t.from_address


def address(array: np.ndarray[Any, Any]) -> int:
    return _pointer_at(id(array) + _DATA_OFFSET).value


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

"""What tests of every area share."""

import ctypes
import mmap
import os

import numpy as np
import pytest

_libc = ctypes.CDLL(None, use_errno=True)


def require(found, what):
    """Skip without an emulator, browser, server or optional package; in CI, fail."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")
    return found


def guarded_bytes(nbytes, at_end=True, align=1):
    """Bytes between two pages that fault, touching the one after them or the one before."""
    inner = -(-(nbytes + align) // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE), np.uint8)
    pages[:] = 0xA5
    for offset in (0, mmap.PAGESIZE + inner):
        assert _libc.mprotect(ctypes.c_void_p(pages.ctypes.data + offset), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + ((inner - nbytes) // align * align if at_end else 0)
    return pages[start : start + nbytes]


def guarded(array, at_end=True):
    """A copy of the array, against a guard page."""
    array = np.asarray(array)
    copy = guarded_bytes(array.nbytes, at_end).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy

"""Checking an array that an op is to write."""

import numpy as np

from gemm.spec.errors import BadTypeError, BadValueError

_OVERLAP_WORK = 10_000  # NumPy's exact test is exponential at worst; past this, overlap is assumed


def require_destination(field: str, out: np.ndarray, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if not isinstance(out, np.ndarray) or out.dtype != dtype:
        raise BadTypeError(field, f"must be a {dtype} array, not {getattr(out, 'dtype', type(out).__name__)}")
    if out.shape != shape:
        raise BadValueError(field, f"must have shape {list(shape)}, not {list(out.shape)}")
    flags = out.flags
    if not flags.writeable:
        raise BadValueError(field, "is read-only")
    if not flags.forc and _overlaps_itself(out):
        raise BadValueError(field, "overlaps itself")


def require_apart(field: str, out: np.ndarray, other_field: str, other: np.ndarray) -> None:
    try:
        overlaps = np.shares_memory(out, other, _OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        overlaps = True
    if overlaps:
        raise BadValueError(field, f"overlaps {other_field}")


def _overlaps_itself(array: np.ndarray) -> bool:
    """True unless each axis steps over all that the finer ones reach."""
    reach = array.itemsize
    for stride, size in sorted((abs(stride), size) for stride, size in zip(array.strides, array.shape, strict=True)):
        if size > 1 and stride < reach:
            return array.size > 0
        reach += stride * (size - 1)
    return False

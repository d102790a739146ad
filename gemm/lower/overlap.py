"""Whether arrays share memory."""

import numpy as np

from .tensors import TensorType

_OVERLAP_WORK = 10_000  # NumPy's exact test is exponential at worst; past this, overlap is assumed


def overlap(a: np.ndarray, b: np.ndarray) -> bool:
    try:
        return np.shares_memory(a, b, _OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(tensor: TensorType) -> bool:
    """True unless each axis steps over all that the finer ones reach."""
    reach = tensor.dtype.itemsize
    for stride, size in sorted((abs(stride), size) for stride, size in zip(tensor.strides, tensor.shape, strict=True)):
        if size > 1 and stride < reach:
            return tensor.size > 0
        reach += stride * (size - 1)
    return False


def same_axes(a: np.ndarray | TensorType, b: np.ndarray | TensorType) -> bool:
    """Whether, at one address, the two would be the same elements."""
    return a.dtype.itemsize == b.dtype.itemsize and _axes(a) == _axes(b)


def _axes(array: np.ndarray | TensorType) -> list[tuple[int, int, int]]:
    sizes_and_strides = zip(reversed(array.shape), reversed(array.strides), strict=True)
    return [(stride, size, axis) for axis, (size, stride) in enumerate(sizes_and_strides) if size > 1]

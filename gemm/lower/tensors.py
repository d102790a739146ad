"""What lowering knows of an array: all but its address and its values."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from gemm.spec import BadTypeError, BadValueError

Shape = tuple[int, ...]
Arrays = Mapping[str, np.ndarray]


class TensorType(NamedTuple):
    dtype: np.dtype
    shape: Shape
    strides: Shape  # in bytes
    streamable: bool = False  # aligned to its type and apart from every input, so it may be written past the cache

    @classmethod
    def of(cls, field: str, array: object) -> Self:
        if not isinstance(array, np.ndarray) or not array.dtype.isnative:
            raise BadTypeError(field, "must be a NumPy array in this machine's byte order")
        return cls(array.dtype, array.shape, array.strides)

    @classmethod
    def dense(cls, dtype: np.dtype | str, shape: Shape, streamable: bool = False) -> Self:
        dtype = np.dtype(dtype)
        strides = tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return cls(dtype, shape, strides, streamable)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, self.dense(self.dtype, self.shape).strides, strict=True)
        return not self.size or all(size == 1 or stride == dense for size, stride, dense in axes)

    @property
    def is_strided(self) -> bool:
        """Whether the values of a row are not adjacent."""
        return self.shape[-1] > 1 and self.strides[-1] != self.dtype.itemsize


Types = Mapping[str, TensorType]


class Stride(int):
    """A stride that remembers whose it is, so that a program can be fitted to other sizes, or written as C."""

    tensor: str
    axis: int

    def __new__(cls, nbytes: int, tensor: str, axis: int) -> Self:
        stride = super().__new__(cls, nbytes)
        stride.tensor, stride.axis = tensor, axis
        return stride


def broadcast_strides(name: str, tensor: TensorType, shape: Shape, axes: slice = slice(None)) -> Shape:
    """Of these axes of the tensor, along each axis of `shape`."""
    own = range(len(tensor.shape))[axes]
    missing = len(shape) - len(own)
    if missing < 0 or any(tensor.shape[axis] not in (1, full) for axis, full in zip(own, shape[missing:], strict=True)):
        raise BadValueError(name, f"has shape {list(tensor.shape)}, which does not broadcast to {list(shape)}")
    return (0,) * missing + tuple(
        Stride(tensor.strides[axis], name, axis) if tensor.shape[axis] != 1 else 0 for axis in own
    )

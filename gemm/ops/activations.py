"""A, with the quantization that a call gives it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gemm.runtime import Argument
from gemm.spec import Accumulate, Dequantize, Stage, checks
from gemm.spec.errors import BadTypeError, BadValueError

FLOAT32, INT8 = np.dtype(np.float32), np.dtype(np.int8)
_A_TYPES = (*checks.BYTE_TYPES, FLOAT32)


class Activations(NamedTuple):
    """`scale` and `zero_point` are each one value or one per row; None where the stage or the kernel supplies them."""

    a: np.ndarray
    scale: np.ndarray | None = None
    zero_point: np.ndarray | None = None

    @property
    def byte_type(self) -> np.dtype:
        return INT8 if self.a.dtype == FLOAT32 else self.a.dtype

    @property
    def finds_scale(self) -> bool:
        return self.a.dtype == FLOAT32 and self.scale is None

    def arguments(self) -> dict[str, Argument]:
        arguments = tensor_arguments("a", self.a)
        for name, values in (("a_scale", self.scale), ("a_zero_point", self.zero_point)):
            if values is not None:
                arguments |= tensor_arguments(name, np.broadcast_to(values, self.a.shape[:-1])[..., None])
        return arguments


def tensor_arguments(name: str, array: np.ndarray) -> dict[str, Argument]:
    """What `codegen.rows.Tensor` reads, for [M, columns], [batch, M, columns] or [multi, batch, M, columns]."""
    multi, batch, row, column = (0, 0, *array.strides)[-4:]
    return {name: array, f"{name}.multi": multi, f"{name}.batch": batch, f"{name}.row": row, f"{name}.column": column}


def is_strided(array: np.ndarray) -> bool:
    return array.shape[-1] > 1 and array.strides[-1] != array.itemsize


def require_a(a: np.ndarray, multi: int, k: int) -> None:
    if not isinstance(a, np.ndarray) or a.dtype not in _A_TYPES:
        raise BadTypeError("a", f"must be an int8, uint8 or float32 array, not {getattr(a, 'dtype', type(a).__name__)}")
    if not 2 <= a.ndim <= 4 or a.shape[-1] != k or (a.shape[0] if a.ndim == 4 else 1) != multi:
        shapes = f"[M, {k}], [batch, M, {k}] or " * (multi == 1) + f"[{multi}, batch, M, {k}]"
        raise BadValueError("a", f"must be {shapes} to match b, not {list(a.shape)}")


def for_call(
    a: np.ndarray, stage: Stage, per_row: bool, scale: ArrayLike | None, zero: ArrayLike | None
) -> Activations:
    """Only an output that is `per_row` takes a scale or a zero point from the call."""
    is_float = a.dtype == FLOAT32
    if is_float and (not per_row or isinstance(stage, Accumulate)):
        raise BadTypeError(
            "a", f"can be float32 only with Dequantize or an epilogue, not with {type(stage).__name__} alone"
        )
    if not per_row:
        if scale is not None or zero is not None:
            field = "a_zero_point" if scale is None else "a_scale"
            raise BadValueError(field, "can come with a call only with Accumulate, Dequantize or an epilogue")
        return Activations(a)
    if is_float and scale is None:
        if zero is not None:
            raise BadValueError("a_zero_point", "needs a_scale for a float32 A; leave both out to have them found")
        return Activations(a)
    if scale is None:
        scale = 1.0 if isinstance(stage, Accumulate) else stage.a_scale
        if scale is None:
            raise BadValueError(
                "a_scale", f"is needed for {a.dtype} A: give it to {Dequantize.__name__} or to the call"
            )
    if zero is None:
        zero = 0 if is_float else stage.a_zero_point
    low, high = checks.BYTE_RANGES[INT8 if is_float else a.dtype]
    return Activations(
        a,
        _one_or_per_row("a_scale", checks.scales("a_scale", scale), a),
        _one_or_per_row("a_zero_point", checks.integers("a_zero_point", zero, low, high), a),
    )


def _one_or_per_row(field: str, values: np.ndarray, a: np.ndarray) -> np.ndarray:
    if values.size == 1:
        return values.reshape(()) if values.ndim else values
    if values.shape == (rows := a.shape[:-1]):
        return values
    if values.shape == (*rows, 1):
        return values[..., 0]
    if values.shape != rows[-1:]:
        raise BadValueError(field, f"must be one value or one per row, {list(rows)}, not {list(values.shape)}")
    return values

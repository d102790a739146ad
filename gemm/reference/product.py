"""The quantized matrix product."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from gemm.spec.stages import FIXED_POINT_ROUNDINGS, Accumulate, Dequantize, Requantize, Stage, per_column

_PIECE = 1 << 21  # values widened at a time, so that memory stays near the size of the arrays themselves
_SUMS = 1 << 18  # finished at a time; each takes several temporaries
_SMALL_PRODUCT = 1 << 18  # below this BLAS starts no threads, and finding it takes longer than the product


def matmul(
    a: np.ndarray,
    b: np.ndarray,
    stage: Stage,
    bias: ArrayLike | None = None,
    a_scale: ArrayLike | None = None,
    a_zero_point: ArrayLike | None = None,
) -> np.ndarray:
    """What `MatMul(b, stage, bias)(a, a_scale=..., a_zero_point=...)` returns."""
    if a.dtype.kind == "f":
        a, a_scale, a_zero_point = quantize_rows(a.astype(np.float32, copy=False), a_scale, a_zero_point)
    k, n = b.shape[-2:]
    b = b.reshape(-1, k, n)
    multi = len(b)
    rows = a.reshape(multi, a.size // (multi * k), k)
    za = _per_row(stage.a_zero_point if a_zero_point is None else a_zero_point, a, multi)
    zb = stage.per_column("b_zero_point", multi, n)
    biases = per_column("bias", 0 if bias is None else bias, multi, n)
    c = np.empty((multi, rows.shape[1], n), stage.out_type(a.dtype))
    width = min(n, max(_PIECE // k, 1), _SUMS)
    height = max(min(_PIECE // k, _SUMS // width), 1)
    for index, left in np.ndindex(multi, -(-n // width)):
        columns = np.s_[index, left * width : (left + 1) * width]
        weights = b[index, :, columns[1]].astype(np.float64) - zb[columns]
        for top in range(0, rows.shape[1], height):
            these = np.s_[index, top : top + height]
            sums = _exact_product(rows[these].astype(np.float64) - za[these], weights) + biases[columns]
            if isinstance(stage, Accumulate):
                values = sums
            elif isinstance(stage, Dequantize):
                sa = _per_row(stage.a_scale if a_scale is None else a_scale, a, multi)[these].astype(np.float32)
                with np.errstate(over="ignore", invalid="ignore"):
                    values = sums.astype(np.float32) * sa * stage.per_column("b_scale", multi, n)[columns]
            else:
                values = np.clip(_scaled(sums, stage, (multi, n), columns) + stage.c_zero_point, *stage.clamp(a.dtype))
            c[(*these, columns[1])] = values
    return c.reshape(*a.shape[:-1], n)


def quantize_rows(
    a: np.ndarray, scale: ArrayLike | None = None, zero_point: ArrayLike | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A float32 A as int8, with each row's scale and zero point: those given, or those that span the row and zero.

    A row that holds a NaN or an infinity gets the scale NaN.
    """
    with np.errstate(all="ignore"):
        if scale is None:
            low = a.min(axis=-1, keepdims=True, initial=0) / np.float32(255)
            step = a.max(axis=-1, keepdims=True, initial=0) / np.float32(255) - low
            step = np.maximum(step, np.finfo(np.float32).smallest_normal)
            zero = np.nan_to_num(np.clip(np.rint(-low / step * np.float32(255)), 0, 255)) - 128
        else:
            step = _per_row(scale, a, 1).astype(np.float32).reshape(*a.shape[:-1], 1)
            zero = _per_row(0 if zero_point is None else zero_point, a, 1).reshape(step.shape)
        step = np.where(np.isfinite(a).all(axis=-1, keepdims=True), step, np.float32(np.nan))
        quantized = np.nan_to_num(np.clip(np.rint(a / step) + zero, -128, 127))
    return quantized.astype(np.int8), step, zero.astype(np.int32)


def _per_row(given: Any, a: np.ndarray, multi: int) -> np.ndarray:
    values = np.asarray(given)
    if values.ndim == a.ndim:
        values = values[..., 0]
    return np.broadcast_to(values, a.shape[:-1]).reshape(multi, -1, 1)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def _exact_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Every partial sum is a whole number below 2^53, so float64 is exact, in any order."""
    if a.size * b.shape[1] < _SMALL_PRODUCT:
        return (a @ b).astype(np.int64)
    with _blas().limit(limits=1):  # BLAS threads would spin on, and spoil the next timing
        return (a @ b).astype(np.int64)


def _scaled(x: np.ndarray, stage: Requantize, shape: tuple[int, int], columns: tuple[int, slice]) -> np.ndarray:
    if stage.rounding not in FIXED_POINT_ROUNDINGS:
        scale = per_column("scale", stage.real_scale(), *shape)[columns]
        y = x.astype(scale.dtype) * scale
        if stage.rounding == "onnx":
            return np.rint(y).astype(np.float64)
        return np.trunc(y) + np.sign(y) * (np.abs(y - np.trunc(y)) >= 0.5)
    multiplier, shift = (per_column("scale", v, *shape)[columns].astype(np.int64) for v in stage.fixed_point())
    right = np.maximum(-shift, 0)
    half = (1 << right) >> 1
    v = (x << np.maximum(shift, 0)).astype(np.int32).astype(np.int64)  # the left shift wraps, as in arm_gemm
    t = (v * multiplier + (0 if stage.rounding == "kleidiai" else 2**30)) >> 31
    if stage.rounding == "gemmlowp":
        t = t - ((t < 0) & (right > 0))
    return (t + half) >> right

"""B as arm_gemm pretransposes it, byte for byte. Our own kernels do not read this layout."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemm.spec import Problem
from gemm.spec.errors import BadTypeError, BadValueError

from ..plan.arm_gemm import packed_bytes
from ..plan.values import Tile, ceil_div

_INT32 = np.iinfo(np.int32)


def pack(
    b: ArrayLike, bias: ArrayLike | None, a_zero_point: ArrayLike, b_zero_point: ArrayLike, tile: Tile
) -> NDArray[np.uint8]:
    """An int32 term for each column, with the bias folded in, then panels [multi][N/W][K/U][W][U] padded with 0.

    W is the tile's `out_width` and U its `k_unroll`. `b` is [K, N] or [multi, K, N].
    """
    b = np.asarray(b)
    if b.dtype not in (np.int8, np.uint8):
        raise BadTypeError("b", f"must be int8 or uint8, not {b.dtype}")
    if b.ndim not in (2, 3) or not b.size:
        raise BadValueError("b", f"must be [K, N] or [multi, K, N] with no empty dimension, not {list(b.shape)}")
    width, unroll = tile.out_width, tile.k_unroll
    if min(width, unroll) < 1:
        raise BadValueError("tile", "must have a positive out_width and k_unroll")
    b = b if b.ndim == 3 else b[np.newaxis]
    multi, k, n = b.shape
    terms = _column_terms(b, bias, _zero_point(a_zero_point, "a_zero_point"), _zero_point(b_zero_point, "b_zero_point"))

    packed = np.zeros(packed_bytes(Problem(1, n, k, multi=multi), tile), np.uint8)
    packed[: terms.nbytes] = terms.reshape(-1).view(np.uint8)
    panels = packed[terms.nbytes :].reshape(multi, ceil_div(n, width), ceil_div(k, unroll), width, unroll)
    for column in range(min(width, n)):
        for depth in range(min(unroll, k)):
            values = b[:, depth::unroll, column::width].view(np.uint8).swapaxes(1, 2)
            panels[:, : values.shape[1], : values.shape[2], column, depth] = values
    return packed


def _column_terms(b: NDArray, bias: ArrayLike | None, a_zero_point: int, b_zero_point: int) -> NDArray[np.int32]:
    multi, k, n = b.shape
    terms = a_zero_point * (k * b_zero_point - b.sum(axis=1, dtype=np.int64))
    if bias is not None:
        bias = np.asarray(bias)
        if bias.dtype.kind not in "iu":
            raise BadTypeError("bias", f"must hold integers, not {bias.dtype}")
        if bias.shape not in ((n,), (1, n), (multi, n)):
            raise BadValueError("bias", f"must have shape [{n}] or [{multi}, {n}], not {list(bias.shape)}")
        if bias.min() < _INT32.min or bias.max() > _INT32.max:
            raise BadValueError("bias", "must fit in int32")
        terms += bias.astype(np.int64)
    if terms.min() < _INT32.min or terms.max() > _INT32.max:
        raise BadValueError.saying("b", "b, bias and the zero points give a column term that does not fit in int32")
    return terms.astype("<i4")


def _zero_point(given: ArrayLike, field: str) -> int:
    values = np.unique(np.asarray(given))
    if values.dtype.kind not in "iu":
        raise BadTypeError(field, f"must be an integer, not {values.dtype}")
    if values.size != 1:
        raise BadValueError(field, "must be one value: the arm_gemm layout has none per row or column")
    if not -128 <= int(values[0]) <= 255:
        raise BadValueError(field, f"must be between -128 and 255, not {values[0]}")
    return int(values[0])

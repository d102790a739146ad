"""Cutting an array up, so that the reference's temporaries stay small whatever the array's size."""

import itertools
from collections.abc import Iterator

import numpy as np

PIECE = 1 << 16  # values

Index = tuple[slice, ...]


def pieces(shape: tuple[int, ...], whole_axes: int = 0) -> Iterator[Index]:
    """Indices that cover `shape` and keep its rank. Each takes PIECE values at most, or the last `whole_axes`."""
    room, cuts = PIECE, []
    for from_end, size in enumerate(reversed(shape)):
        length = max(size if from_end < whole_axes else min(size, room), 1)
        cuts.append([slice(start, start + length) for start in range(0, size, length)])
        room //= length
    return itertools.product(*reversed(cuts))


def same_values(got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Where the bits are equal. Any NaN matches any NaN, since processors differ in which one they make."""
    if got.dtype.kind != "f":
        return np.asarray(got == expected)
    got, expected = np.broadcast_arrays(got, expected)
    same = np.empty(got.shape, bool)
    for index in pieces(got.shape):
        x, y = got[index], expected[index]
        same[index] = (x == y) & (np.signbit(x) == np.signbit(y)) | np.isnan(x) & np.isnan(y)
    return same

"""Cutting an array up, so that the reference's temporaries stay small whatever the array's size."""

import itertools
from collections.abc import Iterator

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

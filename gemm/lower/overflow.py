"""Whether any A could take a sum outside int32."""

import functools

import numpy as np

from gemm.pack.weights import PackedWeights, panels, sizes
from gemm.spec import BadValueError
from gemm.spec.checks import BYTE_RANGES, INT32_RANGE

_PIECE = 1 << 20  # weights widened at a time


class SumRange:
    """`zero_points` are those of packed B, and like `bias` are [multi, N]."""

    def __init__(self, weights: PackedWeights, zero_points: np.ndarray, bias: np.ndarray) -> None:
        self._weights, self._zero_points, self._bias = weights, zero_points, bias.astype(np.int64)
        widest_b = max(127 - int(zero_points.min()), int(zero_points.max()) + 128)
        self.reach = sizes(weights)[1] * 255 * widest_b + int(np.abs(self._bias).max())  # no sum is larger
        self.is_always_safe = self.reach <= INT32_RANGE[1]

    def require_int32(self, a_dtype: np.dtype, least_zero_point: int, greatest_zero_point: int) -> None:
        """The bounds are linear in A's zero point, so its two extremes decide."""
        if self.is_always_safe:
            return
        (low, high), (above, below) = BYTE_RANGES[a_dtype], self._one_sided_sums
        for zero_point in {least_zero_point, greatest_zero_point}:
            greatest = (high - zero_point) * above + (low - zero_point) * below + self._bias
            least = (low - zero_point) * above + (high - zero_point) * below + self._bias
            for reach, is_out in ((greatest, greatest > INT32_RANGE[1]), (least, least < INT32_RANGE[0])):
                if is_out.any():
                    where = tuple(np.argwhere(is_out)[0])
                    raise BadValueError.saying(
                        "b",
                        f"b and bias could overflow int32: with {a_dtype} A and a_zero_point {zero_point}, the sum of "
                        f"column {where[1]} could reach {reach[where]}. Split K, or use smaller weights or bias",
                    )

    @functools.cached_property
    def _one_sided_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the sum of the positive b − zero point, and of the negative."""
        packed, (multi, k, n) = panels(self._weights), sizes(self._weights)
        width = packed.shape[3]
        zero_points = np.pad(self._zero_points, ((0, 0), (0, -n % width))).astype(np.int16).reshape(-1, 1, width, 1)
        packed = packed.reshape(-1, *packed.shape[2:])
        sides = np.empty((2, len(packed), width), np.int64)
        step = max(_PIECE // packed[0].size, 1)
        for first in range(0, len(packed), step):
            these = slice(first, first + step)
            values = packed[these] - zero_points[these]
            sides[0, these] = np.maximum(values, 0).sum(axis=(1, 3))
            sides[1, these] = np.minimum(values, 0).sum(axis=(1, 3))
        above, below = sides.reshape(2, multi, -1)[..., :n]
        padding = -self._zero_points.astype(np.int64) * (packed[0].size // width - k)  # what the zeros past K added
        return above - np.maximum(padding, 0), below - np.minimum(padding, 0)

"""The product of a float A and weights with a scale for each group of K.

A row of A is divided by a power of two that brings its largest value near 1, and each `a_group` of it is rounded to
integers within ±127 with a scale `sa`. K is cut into spans, and a span into runs (see `Encoding`). For each run,
I = Σ a × (code − zero point) and S = Σ a are exact. The rest is float32, in order of K, and `fma` rounds once:

    where A's groups are at least as wide as B's        where B's are wider
    for each span:                                      for each span:
        part = 0                                            part = 0
        for each run:                                       for each run:
            part = fma(I, scale × multiplier, part)             part = fma(I × multiplier, sa, part)
            part = fma(S, offset, part)                     sum = fma(part, scale, sum)
        sum = fma(part, sa, sum)                            for each run:
                                                                sum = fma(S × sa, offset, sum)

`offset` includes its multiplier. C is sum × the row's power of two + bias.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gemm.spec.encoding import IQ4_NL_TABLE, LEAST_PEAK, Encoding

_PIECE = 1 << 20  # values worked on at a time


@dataclass(frozen=True)
class GroupedValues:
    """The inner form, unpacked. `codes` is int8 [N, groups, group]; each of `Encoding.parts` is [N, groups, count]."""

    encoding: Encoding
    codes: np.ndarray
    parts: dict[str, np.ndarray]

    def columns(self, chosen: slice | np.ndarray) -> "GroupedValues":
        return GroupedValues(self.encoding, self.codes[chosen], {name: x[chosen] for name, x in self.parts.items()})

    def integers(self) -> np.ndarray:
        """code − zero point, as float32 [N, groups, group]."""
        encoding = self.encoding
        codes = np.array(IQ4_NL_TABLE, np.int8)[self.codes] if encoding.table else self.codes
        return codes.astype(np.float32) - (
            self.part("zero_points") if encoding.zero_points == "group" else encoding.zero
        )

    def part(self, name: str) -> np.ndarray:
        """As float32. A multiplier that the format does not have is 1."""
        return self.parts.get(name, np.ones((*self.codes.shape[:2], 1))).astype(np.float32)

    def offsets(self) -> np.ndarray:
        if self.encoding.zero_points == "float":
            return -(self.part("scales") * self.part("zero_points"))
        return self.part("offsets") * self.part("offset_multipliers")

    def dequantize(self) -> np.ndarray:
        """float32 [N, K], with K padded to whole groups."""
        n, groups, _ = self.codes.shape
        scales = (self.part("scales") * self.part("multipliers"))[..., None]
        integers = self.integers().reshape(n, groups, scales.shape[2], -1)
        with np.errstate(over="ignore"):
            if self.encoding.zero_points == "float":
                return (scales * (integers - self.part("zero_points")[..., None])).reshape(n, -1)
            values = scales * integers
        return (values + self.offsets()[..., None] if self.encoding.offsets else values).reshape(n, -1)


def grouped_matmul(a: np.ndarray, b: GroupedValues, bias: ArrayLike | None = None) -> np.ndarray:
    """What `MatMul(weights, bias=bias)(a)` returns, for `b = weights.values()`."""
    n, groups, group = b.codes.shape
    rows = a.reshape(-1, a.shape[-1])
    c = np.empty((len(rows), n), np.float32)
    width = min(n, max(_PIECE // (groups * group), 1))
    height = max(_PIECE // max(groups * group, 16 * width), 1)
    with np.errstate(all="ignore"):
        for top in range(0, len(rows), height):
            codes, scales, powers = quantize_groups(rows[top : top + height], b.encoding.a_group, groups * group)
            for left in range(0, n, width):
                sums = _sums(codes, scales, b.columns(slice(left, left + width)))
                c[top : top + height, left : left + width] = sums * powers
        c += np.asarray(0 if bias is None else bias, np.float32).reshape(-1)
    return c.reshape(*a.shape[:-1], n)


def quantize_groups(a: np.ndarray, a_group: int, padded_k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[M, K] as codes [M, padded_k], each group's scale, and each row's power of two, all float32.

    The power is NaN for a row that holds a NaN or an infinity.
    """
    a_group = min(a_group, padded_k)
    padded = np.zeros((len(a), padded_k + -padded_k % a_group), np.float32)
    is_finite = np.isfinite(a).all(axis=1, keepdims=True)
    padded[:, : a.shape[1]] = np.where(is_finite, a, 0)
    exponents = np.clip(np.abs(padded).max(axis=1, keepdims=True).view(np.int32) >> 23, 1, 253)
    powers = (exponents << 23).view(np.float32)
    groups = (padded / powers).reshape(len(a), -1, a_group)
    peaks = np.maximum(np.abs(groups).max(axis=2), np.float32(LEAST_PEAK))
    codes = np.rint(groups * (np.float32(127) / peaks)[..., None]).reshape(len(a), -1)
    return codes[:, :padded_k], peaks / np.float32(127), np.where(is_finite, powers, np.float32(np.nan))


def fma(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """x × y + z in float32, rounded once.

    The product is exact in float64. An inexact sum is moved to its odd neighbour, which is never a tie in float32.
    """
    product = x.astype(np.float64) * y
    total = product + z
    of_z = total - product
    lost = (product - (total - of_z)) + (z - of_z)
    bits = total.view(np.int64)
    odd = (bits - ((lost < 0) != (total < 0))) | 1
    return np.where(np.abs(lost) > 0, odd, bits).view(np.float64).astype(np.float32)


def _sums(codes: np.ndarray, a_scales: np.ndarray, b: GroupedValues) -> np.ndarray:
    encoding, (m, k), n = b.encoding, codes.shape, len(b.codes)
    integers, run = b.integers().reshape(n, k), encoding.run

    def by_run(values: np.ndarray) -> np.ndarray:
        """From [N, groups, count] to [runs, N]."""
        return np.repeat(values.reshape(n, -1), encoding.group // values.shape[2] // run, axis=1).T

    scales, multipliers = by_run(b.part("scales")), by_run(b.part("multipliers"))
    offsets = by_run(b.offsets()) if encoding.has_offsets else None
    totals = codes.reshape(m, -1, run).sum(axis=2)
    sums = np.zeros((m, n), np.float32)
    for start in range(0, k, encoding.span):
        part, late = np.zeros_like(sums), []
        for at in range(start, min(start + encoding.span, k), run):
            # Whole numbers below 2^24 add up exactly in any order. `einsum` starts no BLAS threads.
            exact = np.einsum("mk,nk->mn", codes[:, at : at + run], integers[:, at : at + run])
            j, a_scale = at // run, a_scales[:, at // encoding.a_group, None]
            if encoding.group > encoding.a_group:
                part = fma(exact * multipliers[j], a_scale, part)
                late += [] if offsets is None else [(totals[:, j, None] * a_scale, offsets[j])]
            else:
                part = fma(exact, scales[j] * multipliers[j], part)
                part = part if offsets is None else fma(totals[:, j, None], offsets[j], part)
        sums = fma(part, scales[j] if encoding.group > encoding.a_group else a_scale, sums)
        for total, offset in late:
            sums = fma(total, offset, sums)
    return sums

"""Quantizing a float A row by row: each row's range, its scale and zero point, and its bytes.

The reference rounds the float32 quotient a / s. Division is slow, so 1 / s is held in two parts, h + l, and the
quotient is taken as fma(a, h, a·l). Before its one rounding that is within 3·2^-48 of a / s, relatively. So the two
give different bytes only if a / s is that near to the middle between n + ½ and the float beside it. With n below 256,
this middle's 25-bit significand is ±1 modulo 2^16, and so s's significand must be within 6 of a multiple of 2^16,
without being one. Rows with such a scale are divided, and so are those whose values could underflow or overflow.
"""

from collections.abc import Callable

from gemm.ir import F32, I8, I16, I32, Target, Value
from gemm.plan.scratch import RECORD_BYTES

from .rows import ROW_RECIPROCAL, ROW_RECIPROCAL_REST, ROW_SCALE, ROW_ZERO_POINT

ROUNDER = 1.5 * 2**23  # adding it leaves a small float's nearest integer, ties to even, in the low bits
_ROUNDER_BITS = 0x4B400000
_SMALLEST_NORMAL = 2.0**-126
_LARGEST_SCALE = 2.0**90  # beyond it, the second part of the reciprocal could lose bits
SATURATOR_REACH = 32000  # a value and a zero point must fit 16 bits together
DIVIDED_SCALE = 1 + 2**-22  # one of those whose rows are divided, for checks
_ROWS_AT_ONCE = 4

Converter = Callable[[Value], Value]


def has_fma(target: Target) -> bool:
    return target.arch in ("aarch64", "riscv64") or "fma" in target.features


def note_range(record: Value, load: Callable[[Value, int], Value], whole: Value, lanes: int, tail: int) -> None:
    """Leaves the least and the greatest of a row and zero in its record, for `note_scales`.

    As unsigned integers, negative floats grow as they fall; as signed ones, the others grow as they rise. Infinities
    and NaNs lie beyond both.
    """
    f = record.f

    def widen(bounds: list[Value], values: Value) -> list[Value]:
        return [bounds[0].intrinsic("umax", values.view(I32)), bounds[1].max(values.view(I32))]

    with f.loop(0, whole, lanes, carry=[f.constant(I32 * lanes, zero) for zero in (1 << 31, 0)]) as loop:
        loop.carry(*widen(loop.carried, load(loop.index, lanes)))
    low, high = widen(loop.results, load(whole, tail).part(0, lanes)) if tail else loop.results
    (record + ROW_RECIPROCAL).store(low.reduce("umax"))
    (record + ROW_RECIPROCAL_REST).store(high.reduce("smax"))


def note_scales(records: Value, rows: Value, finds_scale: bool, shift: int) -> None:
    """Puts the reciprocal in place of each row's range, or 0 if the row must be divided. `shift` moves zero points."""
    f = records.f
    with f.loop(0, rows, _ROWS_AT_ONCE, nonempty=True) as loop:
        places = [records + ((loop.index + i).min(rows - 1) * RECORD_BYTES + ROW_ZERO_POINT) for i in range(4)]
        zero_point, *floats = _transposed([place.load(I32 * 4) for place in places])
        scale, low, high = (field.view(F32) for field in floats)
        poison = (low - low) + (high - high)  # zero, or NaN if some value is not finite
        if finds_scale:
            least = low / 255  # divided first, since high − low can overflow
            scale = (high / 255 - least).max(_SMALLEST_NORMAL)
            steps_below_zero = (-least / scale * 255).clamp(0, 255) + ROUNDER
            zero_point = (steps_below_zero.view(I32) & 255) + (shift - 128)
        fields = [scale + poison, *_reciprocal(scale, (-low).max(high))]
        for place, record in zip(places, _transposed([zero_point, *(x.view(I32) for x in fields)]), strict=True):
            place.store(record)


def _reciprocal(scale: Value, largest: Value) -> tuple[Value, Value]:
    if not has_fma(scale.f.target):
        return scale.like(0), scale.like(0)
    first, low_bits = 1 / scale, scale.view(I32) << 16 >> 16
    rest = (-scale).intrinsic("fma", first, 1) * first
    is_safe = (low_bits > 6) | (low_bits < -6) | low_bits.eq(0)
    is_safe &= (scale >= _SMALLEST_NORMAL) & (scale < _LARGEST_SCALE) & (largest * first < SATURATOR_REACH)
    return is_safe.select(first, 0), rest


def _transposed(rows: list[Value]) -> list[Value]:
    pairs = [x.shuffle(order, y) for x, y in (rows[:2], rows[2:]) for order in ((0, 4, 1, 5), (2, 6, 3, 7))]
    return [x.shuffle(order, y) for x, y in (pairs[::2], pairs[1::2]) for order in ((0, 1, 4, 5), (2, 3, 6, 7))]


def must_divide(record: Value) -> Value:
    return (record + ROW_RECIPROCAL).load(I32).eq(0)


def dividing(record: Value, shift: int) -> Converter:
    """From any row's floats to int8, moved by `shift`."""
    scale, zero_point = (record + ROW_SCALE).load(F32), (record + ROW_ZERO_POINT).load(I32)
    low, high = (shift - 128 - zero_point).to(F32), (shift + 127 - zero_point).to(F32)
    return lambda raw: ((raw / scale).clamp(low, high) + ROUNDER).view(I32).to(I8) + zero_point.to(I8)


def multiplying(record: Value, shift: int, lanes: int) -> Converter:
    """The same bytes, `lanes` at a time, for a row that need not be divided."""
    first, rest = ((record + field).load(F32).splat(lanes) for field in (ROW_RECIPROCAL, ROW_RECIPROCAL_REST))
    to_bytes = saturator((record + ROW_ZERO_POINT).load(I32), lanes, signed=not shift, from_rounder=True)
    return lambda raw: to_bytes((raw.intrinsic("fma", first, raw * rest) + ROUNDER).view(I32))


def saturator(zero_point: Value, lanes: int, signed: bool, from_rounder: bool) -> Converter:
    """From int32 values within SATURATOR_REACH, or the bits of their sums with ROUNDER, to bytes."""
    if zero_point.f.target.arch == "aarch64":  # it takes the low halves of two registers in one step
        offset, low = zero_point.to(I16).splat(lanes), -128 * signed
        return lambda x: (_low_halves(x) + offset).max(low).min(low + 255).to(I8)
    # x86 saturates best to signed bytes.
    offset = (zero_point - (_ROUNDER_BITS * from_rounder + 128 * (not signed))).splat(lanes)
    return lambda x: (x + offset).max(-128).min(127).to(I8) ^ (0 if signed else -128)


def _low_halves(x: Value) -> Value:
    """As a shuffle, which with SVE too is one `uzp1` for two registers."""
    front, back = (x.part(first, x.type.lanes // 2).view(I16) for first in (0, x.type.lanes // 2))
    return front.shuffle(range(0, 2 * x.type.lanes, 2), back)

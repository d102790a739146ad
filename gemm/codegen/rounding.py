"""The five rounding rules: from int32 sums to a scaled and clamped byte."""

from collections.abc import Callable

from gemm.ir import F32, F64, I8, I32, I64, Args, Type, Value, join
from gemm.isa.arm import neon_registers

from .quantize import ROUNDER, saturator

Column = Callable[[str, Type], Value]  # reads the per-column array of that name, at the columns in hand
_JUST_BELOW_HALF = 0.49999999999999994  # 0.5 would carry this very number up to 1

COLUMN_ARRAYS: dict[str, dict[str, Type]] = {
    "onnx": {"scale": F32},
    "litert_reference": {"scale": F64},
    **{rule: {"multiplier": I32, "left": I32, "right": I32} for rule in ("gemmlowp", "kleidiai", "litert")},
}


def requantizer(args: Args, rounding: str, lanes: int, saturates: str) -> Callable[[Value, Column], Value]:
    """`saturates` is as in `OutputSpec`."""
    zero_point = args.integer("c_zero_point", I32)
    kind = COLUMN_ARRAYS[rounding].get("scale", I32)
    if saturates:
        to_bytes = saturator(zero_point, lanes, saturates == "int8", from_rounder=rounding == "onnx")
    else:
        # Clamping before the zero point is added keeps that sum from overflowing.
        low, high = ((args.integer(name, I32) - zero_point).to(kind).splat(lanes) for name in ("out_min", "out_max"))
        offset = zero_point.to(I8).splat(lanes)

    def requantize(x: Value, column: Column) -> Value:
        y = _fixed_point(x, column, rounding, not saturates) if kind == I32 else x.to(kind) * column("scale", kind)
        if not saturates:
            y = y.clamp(low, high)
        if rounding == "onnx":
            y = (y + ROUNDER).view(I32)
        elif rounding == "litert_reference" and y.f.target.arch == "aarch64":
            y = y.intrinsic("round").to(I64).to(I32)
        elif rounding == "litert_reference":
            y = (y + y.like(_JUST_BELOW_HALF).intrinsic("copysign", y)).to(I32)
        return to_bytes(y) if saturates else y.to(I8) + offset

    return requantize


def _fixed_point(x: Value, column: Column, rounding: str, shifts_left: bool) -> Value:
    right = column("right", I32)
    t = _high_half(
        x << column("left", I32) if shifts_left else x, column("multiplier", I32), rounds=rounding != "kleidiai"
    )
    if rounding == "gemmlowp":  # ties go away from zero
        t = t + ((t & -right) >> 31)
    if t.f.target.arch == "aarch64":
        return _neon("srshl", t, -right)
    # (t + half) >> right, without the overflow: the last bit shifted out says whether to round up.
    return (t >> right) + ((t << 1).lshr(right) & 1)


def _neon(instruction: str, x: Value, y: Value) -> Value:
    pairs = zip(neon_registers(x), neon_registers(y), strict=True)
    return join([left.intrinsic(f"aarch64.neon.{instruction}", right) for left, right in pairs])


def _high_half(v: Value, multiplier: Value, rounds: bool) -> Value:
    """(v · multiplier + 2^30) >> 31, or without the 2^30. The multiplier is not negative, so nothing saturates."""
    f, nudge, lanes = v.f, 2**30 * rounds, v.type.lanes
    if f.target.arch == "aarch64":
        return _neon("sqrdmulh" if rounds else "sqdmulh", v, multiplier)
    if f.target.arch == "x86_64":  # its widening multiply reads every other lane in place
        x, m = v.view(I64), multiplier.view(I64)
        even = (((x << 32) >> 32) * ((m << 32) >> 32) + nudge).lshr(31).view(I32)
        odd = (((x >> 32) * (m >> 32) + nudge) << 1).view(I32)
        return even.shuffle((lane + lanes * (lane % 2) for lane in range(lanes)), odd)
    return ((v.to(I64) * multiplier.to(I64) + nudge) >> 31).to(I32)

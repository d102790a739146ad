"""float32 functions on vectors, with no call to a library.

Every CPU gives the same bits: one without a fused multiply-add rounds as if it had one. Only `qfloat` differs.
The polynomials are minimax fits, lowest power first.
"""

import math
from collections.abc import Sequence

from . import qfloat
from .target import Target
from .types import F16, F32, F64, I16, I32, I64
from .value import Value

_SIGN = 0x80000000
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = 0x4B400000
_LN2_HIGH = 0.693359375  # nine bits, so that its product with an exponent is exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_EXP_IS_ZERO, _EXP_IS_INFINITE = -105.0, 89.0
_EXP_IS_LARGEST = 88.7  # of finite results

_EXP = (0.49999994, 0.166665211, 0.041668389, 0.0083687352, 0.00138145592)  # (eʳ − 1 − r) / r², |r| ≤ ln 2 / 2
_ATANH = (0.666667759, 0.399775386, 0.298718542)  # (2 atanh s − 2s) / s³ in s², |s| ≤ 0.172
_SIN = (-0.166666552, 0.008332178, -0.000195172994)  # (sin x − x) / x³ in x², |x| ≤ π/4
_COS = (-0.5, 0.0416666232, -0.00138867635, 2.43904506e-05)  # (cos x − 1) / x² in x²
_EXP2 = (1.0, 0.693147, 0.24022242, 0.055507336, 0.009671516, 0.0013264735)  # 2ʳ, |r| ≤ 1/2
# log₂ Φ(−a), where Φ is the normal distribution function. Past a = 6, where a Φ(−a) < 10⁻⁸, it only keeps falling.
_LOG_TAIL = (
    -1.0, -1.1511164, -0.45911044, -0.052780073, 0.007448905, -0.0004129073, -7.919142e-05, 1.8207293e-05,
    -1.1648063e-06,
)  # fmt: skip
_TAIL_IS_ZERO = 10.9  # there the polynomial is −127


def fma(x: Value, y: Value, z: Value | None) -> Value:
    """x × y + z, rounded once. None is zero."""
    if z is None:
        return x * y
    target = x.f.target
    if target.has_qfloat:
        return x * y + z
    if target.arch != "x86_64" or not {"fma", "avx512f"}.isdisjoint(target.features):
        return x.intrinsic("fma", y, z)
    # LLVM would call the C library. This is the reference's way: an exact product, and a sum rounded to odd.
    product, wide_z = x.to(F64) * y.to(F64), z.to(F64)
    total = product + wide_z
    of_z = total - product
    lost = (product - (total - of_z)) + (wide_z - of_z)
    bits = total.view(I64)
    odd = (bits - (bits ^ lost.view(I64)).lshr(63)) | 1
    return (lost.intrinsic("fabs") > 0).select(odd, bits).view(F64).to(F32)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _at_least(x: Value, low: float) -> Value:
    """NaN stays NaN."""
    return x.intrinsic("maximum", low) if x.f.target.arch == "aarch64" else x.like(low).max(x)


def _rounds_natively(target: Target) -> bool:
    return target.arch == "aarch64" or not {"avx2", "avx512f"}.isdisjoint(target.features)


def to_whole(x: Value, direction: str) -> Value:
    """`direction` is floor, ceil or roundeven."""
    if _rounds_natively(x.f.target):
        return x.intrinsic(direction)
    if x.f.target.has_qfloat:
        return qfloat.to_whole(x, direction)
    size = x.intrinsic("fabs")
    whole = (size + 2.0**23 - 2.0**23).intrinsic("copysign", x)
    if direction == "floor":
        whole = (whole > x).select(whole - 1, whole)
    elif direction == "ceil":
        whole = (whole < x).select(whole + 1, whole)
    return (size < 2.0**23).select(whole.intrinsic("copysign", x), x)


def _nearest(x: Value, bias: int) -> tuple[Value, Value]:
    """The nearest whole number; and an int32 whose low 22 bits hold that number plus `bias`."""
    if x.f.target.has_qfloat:
        whole = qfloat.nearest_integer(x)
        return whole.to(F32), whole + (_ROUNDER_BITS + bias)
    shifted = x + (_ROUNDER + bias)
    return shifted - (_ROUNDER + bias), shifted.view(I32)


def reciprocal_root(x: Value) -> Value:
    return qfloat.reciprocal_root(x) if x.f.target.has_qfloat else 1 / x.intrinsic("sqrt")


def exp(x: Value) -> Value:
    x = x.like(_EXP_IS_LARGEST if x.f.target.has_qfloat else _EXP_IS_INFINITE).min(_at_least(x, _EXP_IS_ZERO))
    twos, bits = _nearest(x * (1 / math.log(2)), 0)
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    near_one = rest * rest * polynomial(rest, _EXP) + rest + 1
    # Two factors, since 2 to the whole power is out of range for results that are denormal or near the largest.
    biased = bits - (_ROUNDER_BITS - 2 * 127)
    half = biased >> 1
    return near_one * (half << 23).view(F32) * (biased - half << 23).view(F32)


def log(x: Value) -> Value:
    denormal = x < 2.0**-126
    bits = denormal.select(x * 2.0**23, x).view(I32)
    exponent = bits - x.like(math.sqrt(0.5)).view(I32) >> 23
    excess = (bits - (exponent << 23)).view(F32) - 1  # from √½ − 1 to √2 − 1
    twos = exponent.to(F32) - denormal.select(x.like(23.0), 0.0)
    ratio = excess / (excess + 2)
    square, half_square = ratio * ratio, excess * excess * 0.5
    small = ratio * (half_square + square * polynomial(square, _ATANH)) + twos * _LN2_LOW
    result = twos * _LN2_HIGH + (excess - (half_square - small))
    result = (x < math.inf).select(result, x)
    return (x > 0).select(result, x.eq(0).select(x.like(-math.inf), math.nan))


def _fused_polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, x.like(coefficient))
    return total


def _power_of_two(x: Value) -> tuple[Value, Value]:
    """Two factors of 2ˣ, for x from −127 to 128. The second is 0 at one end and infinite at the other."""
    whole, bits = _nearest(x, 127)
    return _fused_polynomial(x - whole, _EXP2), (bits << 23).view(F32)


def _gated(x: Value, twos: Value) -> Value:
    """x / (1 + 2^twos)"""
    near_one, whole = _power_of_two(twos.clamp(-127, 125 if x.f.target.has_qfloat else 128))
    return _at_least(x, _EXP_IS_ZERO) / fma(near_one, whole, x.like(1.0))


def silu(x: Value) -> Value:
    return _gated(x, x * (-1 / math.log(2)))


def gelu(x: Value) -> Value:
    """x Φ(x) is max(x, 0) − |x| Φ(−|x|)."""
    size = x.intrinsic("fabs")
    size = size.intrinsic("minnum", _TAIL_IS_ZERO) if x.f.target.arch == "aarch64" else size.min(_TAIL_IS_ZERO)
    near_one, whole = _power_of_two(_fused_polynomial(size, _LOG_TAIL))
    return fma(-(size * near_one), whole, _at_least(x, -0.0))


def gelu_tanh(x: Value) -> Value:
    """x (1 + tanh u) / 2 is x / (1 + exp(−2u))."""
    slope = -2 * math.sqrt(2 / math.pi) / math.log(2)
    return _gated(x, x * fma(x * x, x.like(slope * 0.044715), x.like(slope)))


def cos_sin(phase: Value) -> tuple[Value, Value]:
    """Of an int32 angle in units of 2⁻³² turns."""
    centred = phase + (1 << 29)  # its top two bits count the nearest quarter turn
    x = (phase << 2).to(F32) * (2 * math.pi / 2**34)  # what is left, within ±π/4
    square = x * x
    sin = x * square * polynomial(square, _SIN) + x
    cos = square * polynomial(square, _COS) + 1
    swapped = centred << 1 < 0
    cos, sin = swapped.select(sin, cos), swapped.select(cos, sin)
    return _with_sign_of(centred + (1 << 30), cos), _with_sign_of(centred, sin)


def _with_sign_of(integer: Value, x: Value) -> Value:
    return (x.view(I32) ^ (integer & _SIGN)).view(F32)


def _converts_halves(target: Target) -> bool:
    return target.arch == "aarch64" or not {"f16c", "avx512f"}.isdisjoint(target.features)


def from_half(bits: Value) -> Value:
    """float32 from float16, which is held as int16."""
    if _converts_halves(bits.f.target):
        return bits.view(F16).to(F32)
    wide = bits.to(I32)
    size = (wide & 0x7FFF) << 13
    if bits.f.target.has_qfloat:
        denormal = size.eq(0).select(size, qfloat.times_power_of_two(size.to(F32), -37).view(I32))
        rebiased = (size < 1 << 23).select(denormal, size + (112 << 23))
    else:
        rebiased = (size.view(F32) * 2.0**112).view(I32)
    return _with_sign_of(wide, (size < 0x7C00 << 13).select(rebiased, size | 0x7F800000).view(F32))


def as_float(x: Value) -> Value:
    return from_half(x) if x.type.element == I16 else x.to(F32)


def to_half(x: Value) -> Value:
    """To nearest, ties to even."""
    if _converts_halves(x.f.target):
        return x.to(F16).view(I16)
    size = x.intrinsic("fabs")
    bits = size.view(I32)
    normal = bits + (0xFFF - (112 << 23)) + (bits >> 13 & 1) >> 13
    if x.f.target.has_qfloat:
        denormal = qfloat.nearest_integer(qfloat.times_power_of_two(size.min(2.0**-14), 24))
    else:
        denormal = (size + 0.5).view(I32) - x.like(0.5).view(I32)  # the sum's last bit is worth 2⁻²⁴
    beyond = size.ne(size).select(bits.like(0x7E00), 0x7C00)
    half = (size < 65536.0).select((size < 2.0**-14).select(denormal, normal), beyond)
    return (half | x.view(I32) >> 16 & 0x8000).to(I16)

"""Float operations for Hexagon's vector unit, whose sums and products are in Qualcomm's qfloat format.

Those are near IEEE's, but not rounded as IEEE's are, and have no infinity or NaN. So nothing here relies on how a sum
rounds: whole numbers and float16 are found with conversions, comparisons and integers, which are exact. There is no
vector division or square root either, so these start from an estimate in the bits and take Newton's steps.
"""

from typing import TYPE_CHECKING

from .types import F32, I32

if TYPE_CHECKING:
    from .value import Value

_SIZE = 0x7FFFFFFF
_EXPONENT_ONE = 1 << 23
_LARGEST_DIVISOR = 252 * _EXPONENT_ONE  # the bits of 2^125, whose reciprocal is still normal
_NEWTON_STEPS = 3  # each doubles the right bits, of which an estimate has at least three


def reciprocal(x: "Value") -> "Value":
    size = (x.view(I32) & _SIZE).min(_LARGEST_DIVISOR)
    estimate = (0x7EF311C7 - size).view(F32)
    for _ in range(_NEWTON_STEPS):
        estimate = estimate * (2 - size.view(F32) * estimate)
    return estimate.intrinsic("copysign", x)


def reciprocal_root(x: "Value") -> "Value":
    estimate = (0x5F3759DF - (x.view(I32) >> 1)).view(F32)
    for _ in range(_NEWTON_STEPS):
        estimate = estimate * (1.5 - x * estimate * estimate * 0.5)
    return estimate


def times_power_of_two(size: "Value", power: int) -> "Value":
    """Exactly, for a float that is not negative and stays normal. Zero becomes a tiny number, or nonsense."""
    return (size.view(I32) + power * _EXPONENT_ONE).view(F32)


def nearest_integer(x: "Value") -> "Value":
    """int32, with ties to even, for a float below 2^30 in size."""
    doubled = times_power_of_two(x.intrinsic("fabs"), 1)
    halves = doubled.to(I32)
    rounded_up = halves + 1 >> 1
    is_tie = halves.to(F32).view(I32).eq(doubled.view(I32)) & (halves & 1).eq(1)
    size = is_tie.select(rounded_up & -2, rounded_up)
    return (x.view(I32) < 0).select(-size, size)


def to_whole(x: "Value", direction: str) -> "Value":
    """`direction` is floor, ceil or roundeven."""
    is_small = x.intrinsic("fabs") < 2.0**23
    small = is_small.select(x, 0.0)
    whole = nearest_integer(small) if direction == "roundeven" else small.to(I32)
    if direction == "floor":
        whole = (whole.to(F32) > small).select(whole - 1, whole)
    elif direction == "ceil":
        whole = (whole.to(F32) < small).select(whole + 1, whole)
    return is_small.select(whole.to(F32).intrinsic("copysign", x), x)

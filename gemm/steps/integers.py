"""The steps on 32-bit integers. Each has a result for every input, and wraps."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gemm.ir import F64, I1, I32, Value

from .opdef import WORD, OpDef


def _unsigned(x: np.ndarray) -> np.ndarray:
    return x.astype(np.uint32).astype(np.int64)


def _signed(x: np.ndarray) -> np.ndarray:
    return x.astype(np.int32).astype(np.int64)


def _count(b: np.ndarray) -> np.ndarray:
    """A shift count is unsigned, and 32 or more shifts every bit out."""
    return np.minimum(_unsigned(b), 32)


def _toward_zero(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A division by zero gives 0."""
    return np.sign(a) * np.sign(b) * (np.abs(a) // np.maximum(np.abs(b), 1))


def _quotient(a: Value, b: Value, signed: bool) -> Value:
    """b is not 0, and the quotient fits."""
    arch = a.f.target.arch
    if arch == "riscv64":
        return a.binary("sdiv" if signed else "udiv", b)
    if arch == "hexagon":  # it has no divider
        if not signed:
            return long_division(a, b)
        size = long_division((a < 0).select(-a, a), (b < 0).select(-b, b))
        return ((a ^ b) < 0).select(-size, size)
    # A float64 quotient of 32-bit integers is never rounded across an integer.
    return (a.to(F64, signed) / b.to(F64, signed)).to(I32, signed)


def long_division(a: Value, b: Value) -> Value:
    """Unsigned. The dividend's bits move into the remainder, and the quotient's take their place."""
    with a.f.loop(0, a.type.bits, carry=[a.like(0), a], nonempty=True) as loop:
        remainder, bits = loop.carried
        remainder = remainder << 1 | bits.lshr(a.type.bits - 1)
        fits = remainder.compare("uge", b)
        loop.carry(fits.select(remainder - b, remainder), fits.select(bits << 1 | 1, bits << 1))
    return loop.results[1]


def _divide(a: Value, b: Value, signed: bool) -> Value:
    by_zero = b.eq(0)
    undefined = by_zero | a.eq(-(2**31)) & b.eq(-1) if signed else by_zero
    return by_zero.select(a.like(0), _quotient(a, undefined.select(b.like(1), b), signed))


def _binary(name: str, title: str, reference: Callable[..., Any], generate: Callable[..., Any], cost: int = 1) -> OpDef:
    return OpDef(name, title, {"lhs": WORD, "rhs": WORD}, reference, generate, cost=cost)


def _wrapping(name: str, title: str, operation: Callable[[Any, Any], Any]) -> OpDef:
    return _binary(name, title, lambda a, b: operation(_signed(a), _signed(b)), operation)


def _division(name: str, title: str, signed: bool) -> OpDef:
    widen = _signed if signed else _unsigned
    return _binary(name, title, lambda a, b: _toward_zero(widen(a), widen(b)), lambda a, b: _divide(a, b, signed), 4)


INTEGER_OPS = (
    _wrapping("addi", "Add integers", operator.add),
    _wrapping("subi", "Subtract integers", operator.sub),
    _wrapping("muli", "Multiply integers", operator.mul),
    _wrapping("andi", "And", operator.and_),
    _wrapping("ori", "Or", operator.or_),
    _wrapping("xori", "Exclusive or", operator.xor),
    _division("divsi", "Divide, signed", signed=True),
    _division("divui", "Divide, unsigned", signed=False),
    _binary(
        "shli", "Shift left", lambda a, b: _signed(a) << _count(b), lambda a, b: b.compare("ult", 32).select(a << b, 0)
    ),
    _binary(
        "shrsi", "Shift right, signed", lambda a, b: _signed(a) >> _count(b), lambda a, b: a >> b.intrinsic("umin", 31)
    ),
    _binary(
        "shrui",
        "Shift right, unsigned",
        lambda a, b: _unsigned(a) >> _count(b),
        lambda a, b: b.compare("ult", 32).select(a.lshr(b), 0),
    ),
    OpDef(
        "ctlz",
        "Leading zeros",
        {"lhs": WORD},
        lambda a: 32 - np.frexp(_unsigned(a))[1],
        lambda a: a.f.call(a.type, "llvm.ctlz", a, a.f.constant(I1, 0)),
    ),
)

"""One elementwise step on vectors. Every integer type is held as int32, and float16 as its bits in int16."""

import operator
from collections.abc import Callable, Sequence

import numpy as np

from gemm.ir import F32, F64, I1, I16, I32, Value
from gemm.spec.steps import Step

from . import vector_math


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


def _dequantize(q: Value, scale: Value, zero_point: Value) -> Value:
    return (q - zero_point).to(F32) * scale


def _quantize(x: Value, scale: Value, zero_point: Value, low: int, high: int) -> Value:
    steps = vector_math.to_whole(x / scale, "roundeven")
    return (steps.eq(steps).select(steps, 0.0) + zero_point.to(F32)).max(low).min(high).to(I32)


def as_float(x: Value) -> Value:
    return vector_math.from_half(x) if x.type.element == I16 else x.to(F32)


_OPS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("addf", "addi"), operator.add),
    **dict.fromkeys(("subf", "subi"), operator.sub),
    **dict.fromkeys(("mulf", "muli"), operator.mul),
    "divf": operator.truediv,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "divsi": lambda a, b: _divide(a, b, signed=True),
    "divui": lambda a, b: _divide(a, b, signed=False),
    "shli": lambda a, b: b.compare("ult", 32).select(a << b, 0),
    "shrui": lambda a, b: b.compare("ult", 32).select(a.lshr(b), 0),
    "shrsi": lambda a, b: a >> b.intrinsic("umin", 31),
    "ctlz": lambda a: a.f.call(a.type, "llvm.ctlz", a, a.f.constant(I1, 0)),
    "absf": lambda x: x.intrinsic("fabs"),
    "negf": operator.neg,
    "ceilf": lambda x: vector_math.to_whole(x, "ceil"),
    "floorf": lambda x: vector_math.to_whole(x, "floor"),
    "expf": vector_math.exp,
    "logf": vector_math.log,
    "rsqrtf": lambda x: 1 / x.intrinsic("sqrt"),
    "relu": lambda x: (x <= 0).select(x.like(0), x),
    "silu": vector_math.silu,
    "gelu": vector_math.gelu,
    "gelu_tanh": vector_math.gelu_tanh,
    "dequantize": _dequantize,
}


def apply(step: Step, operands: Sequence[Value]) -> Value:
    if step.op == "quantize":
        limits = np.iinfo(step.dtype or "int8")
        return _quantize(operands[0], operands[1], operands[2], *(step.clamp or (limits.min, limits.max)))
    if step.op == "cast":
        x = as_float(operands[0])
        return vector_math.to_half(x) if step.dtype == "float16" else x
    return _OPS[step.op](*operands)

"""Elementwise ops on their own."""

import functools
from typing import Any

import numpy as np

from gemm.spec.epilogue import operand_array, parse_step
from gemm.spec.errors import BadValueError
from gemm.spec.steps import OPERANDS, ROPES

from .steps import OUT, BoundLoop, LoneStep, require_array

OPS = tuple(op for op in OPERANDS if op not in ROPES)


def elementwise(
    op: str,
    lhs: Any,
    rhs: Any = None,
    out: np.ndarray | None = None,
    *,
    scale: Any = None,
    zero_point: Any = None,
    dtype: Any = None,
    threads: int | None = None,
) -> np.ndarray:
    """Apply `op` to each element, and return the result. Operands broadcast, and `out` may be one of them.

    quantize and dequantize take `scale` and `zero_point`; quantize and cast take `dtype`, or use `out`'s.
    """
    step, inputs = _prepare(op, out, dtype, lhs=lhs, rhs=rhs, scale=scale, zero_point=zero_point)
    return step(inputs, out, threads)


def bind_elementwise(
    op: str,
    lhs: Any,
    rhs: Any = None,
    *,
    out: np.ndarray,
    scale: Any = None,
    zero_point: Any = None,
    threads: int | None = None,
) -> BoundLoop:
    """Check once. Each call of the result reads the arrays' current contents and fills `out`."""
    require_array("out", out)
    step, inputs = _prepare(op, out, None, lhs=lhs, rhs=rhs, scale=scale, zero_point=zero_point)
    return step.bind(inputs, out, threads)


def _prepare(op: str, out: np.ndarray | None, dtype: Any, **operands: Any) -> tuple[LoneStep, dict[str, np.ndarray]]:
    if not isinstance(op, str) or op not in OPS:
        raise BadValueError("op", f"must be one of {', '.join(OPS)}, not {op!r}")
    if out is not None:
        require_array("out", out)
        if dtype is None and op in ("quantize", "cast"):
            dtype = out.dtype
    inputs, wanted = {}, OPERANDS[op]
    for name, given in operands.items():
        if given is None and name == "zero_point" and name in wanted:
            given = 0
        if (given is None) == (name in wanted):
            raise BadValueError(
                name, f"is required for {op}" if given is None else f"is not taken: {op} takes no {name}"
            )
        if given is not None:
            inputs[name] = operand_array(name, given, wanted[name])
    return _step(op, dtype), inputs


@functools.lru_cache(maxsize=128)
def _step(op: str, dtype: Any) -> LoneStep:
    step, _ = parse_step({"op": op, "dtype": dtype} | {name: name for name in OPERANDS[op]}, None, OUT)
    return LoneStep(step)

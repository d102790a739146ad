"""Elementwise ops on their own."""

import functools
from typing import Any

import numpy as np

from gemm.spec.errors import BadValueError
from gemm.steps import OPS, operand_array, parse_step

from .steps import OUT, BoundLoop, LoneStep, require_array

ELEMENTWISE_OPS = tuple(name for name, op in OPS.items() if not op.per_head)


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
    if not isinstance(op, str) or op not in ELEMENTWISE_OPS:
        raise BadValueError("op", f"must be one of {', '.join(ELEMENTWISE_OPS)}, not {op!r}")
    if out is not None:
        require_array("out", out)
        if dtype is None and len(OPS[op].results) > 1:
            dtype = out.dtype
    inputs, wanted = {}, OPS[op].operands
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
    step, _ = parse_step({"op": op, "dtype": dtype} | {name: name for name in OPS[op].operands}, None, OUT)
    return LoneStep(step)

"""Elementwise ops on their own."""

import functools
from typing import Any

import numpy as np

from gemm.spec.epilogue import operand_array, parse_step
from gemm.spec.errors import BadTypeError, BadValueError
from gemm.spec.steps import OPERANDS, ROPES, result_type

from .loop import BoundLoop, Loop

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
    loop, inputs = _prepare(op, out, dtype, lhs=lhs, rhs=rhs, scale=scale, zero_point=zero_point)
    if out is None:
        out = np.empty(common_shape(inputs), _result_type(loop, *[array.dtype for array in inputs.values()]))
    loop(inputs, {"out": out}, threads)
    return out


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
    check_array("out", out)
    loop, inputs = _prepare(op, out, None, lhs=lhs, rhs=rhs, scale=scale, zero_point=zero_point)
    return loop.bind(inputs, {"out": out}, threads)


def check_array(name: str, given: object) -> None:
    if not isinstance(given, np.ndarray):
        raise BadTypeError(name, f"must be a NumPy array, not {type(given).__name__}")


def _prepare(op: str, out: np.ndarray | None, dtype: Any, **operands: Any) -> tuple[Loop, dict[str, np.ndarray]]:
    if not isinstance(op, str) or op not in OPS:
        raise BadValueError("op", f"must be one of {', '.join(OPS)}, not {op!r}")
    if out is not None:
        check_array("out", out)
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
    return _loop(op, dtype), inputs


@functools.lru_cache(maxsize=128)
def _loop(op: str, dtype: Any) -> Loop:
    step, _ = parse_step({"op": op, "dtype": dtype} | {name: name for name in OPERANDS[op]}, None, "out")
    return Loop([step])


@functools.lru_cache(maxsize=128)
def _result_type(loop: Loop, *operand_types: np.dtype) -> np.dtype:
    return np.dtype(result_type(loop.steps[0], [dtype.name for dtype in operand_types]))


def common_shape(inputs: dict[str, np.ndarray]) -> tuple[int, ...]:
    shape = inputs["lhs"].shape
    for name, array in inputs.items():
        if array.ndim and array.shape != shape:
            try:
                shape = np.broadcast_shapes(shape, array.shape)
            except ValueError:
                raise BadValueError(
                    name, f"has shape {list(array.shape)}, which does not broadcast with {list(shape)}"
                ) from None
    return shape

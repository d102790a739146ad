"""A call that differs from an earlier one only in its values and addresses, with only those left to check."""

from typing import Any, NamedTuple

import numpy as np

from gemm.plan import Plan
from gemm.runtime import Job
from gemm.spec import checks
from gemm.spec.errors import BadValueError

from .destination import require_apart


def form_of_call(a: Any, out: Any, scale: Any, zero_point: Any) -> tuple[Any, ...] | None:
    """All that the other checks and the job depend on. None for arguments that NumPy has yet to convert."""
    try:
        return (
            a.shape, a.strides, a.dtype, type(a),
            None if out is None else (out.shape, out.strides, out.dtype, type(out)),
            None if scale is None else () if type(scale) is float else scale.shape,
            None if zero_point is None else () if type(zero_point) is int else zero_point.shape,
        )  # fmt: skip
    except AttributeError:
        return None


class Shortcut(NamedTuple):
    job: Job
    plan: Plan
    out_shape: tuple[int, ...]
    out_dtype: np.dtype
    zero_point_range: tuple[int, int]
    default_scale: np.ndarray | None
    default_zero_point: np.ndarray | None

    def __call__(self, a: np.ndarray, out: np.ndarray | None, scale: Any, zero_point: Any) -> np.ndarray:
        job, _, out_shape, out_dtype, (low, high), default_scale, default_zero_point = self
        scale = default_scale if scale is None else checks.scales("a_scale", scale)
        zero_point = (
            default_zero_point if zero_point is None else checks.integers("a_zero_point", zero_point, low, high)
        )
        if out is None:
            out = np.empty(out_shape, out_dtype)
        elif out.flags.writeable:
            require_apart("out", out, "a", a)
        else:
            raise BadValueError("out", "is read-only")
        job.run_with((("a", a), ("out0.c", out), ("a_scale", scale), ("a_zero_point", zero_point)))
        return out

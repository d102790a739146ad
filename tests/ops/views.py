"""Random arrays in awkward places."""

import numpy as np

from gemm.reference import same_values
from gemm.steps.floats import FLOAT_OPS
from gemm.steps.integers import INTEGER_OPS
from tests.support import guarded, guarded_bytes

FLOAT_EDGES = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45, -1e-40, 3.4028235e38, 0.5, -0.5, 1.5, 2.5, -2.5, 2.0**23 + 1]
INTEGER_EDGES = [0, 1, -1, 2, 7, 31, 32, 33, 255, 256, -32, 2**31 - 1, -(2**31)]


def random_values(random, shape, dtype, edges=True):
    if np.dtype(dtype).kind == "f":
        values, special = random.normal(0, 4, shape), FLOAT_EDGES
    else:
        values, special = random.integers(-(2**31), 2**31, shape) >> random.integers(0, 32, shape), INTEGER_EDGES
    if edges:
        values = np.where(random.random(shape) < 0.2, random.choice(special, shape), values)
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(dtype)


def scattered(random, values):
    """The same values against a guard page: dense, unaligned, or with gaps and axes in any order and direction."""
    at_end, form = bool(random.integers(2)), random.integers(4)
    if form < 2 or values.size == 0:
        return guarded(values, at_end)
    if form == 2:
        view = guarded_bytes(values.nbytes + 1, at_end=False)[1:].view(values.dtype).reshape(values.shape)
    else:
        order, steps = random.permutation(values.ndim), random.choice([1, 1, 2, -1, -3], values.ndim)
        stored = [(values.shape[axis] - 1) * abs(step) + 1 for axis, step in zip(order, steps, strict=True)]
        room = guarded(np.zeros(stored, values.dtype), at_end)
        view = room[(..., *(slice(None, None, step) for step in steps))].transpose(np.argsort(order))
    view[...] = values
    return view


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    wrong = ~same_values(got, expected)
    assert not wrong.any(), f"got {got[wrong][:4]}, expected {expected[wrong][:4]}"


def _ops(definitions, operands):
    return tuple(op.name for op in definitions if len(op.operands) == operands)


FLOAT_UNARY, FLOAT_BINARY, INTEGER_BINARY = _ops(FLOAT_OPS, 1), _ops(FLOAT_OPS, 2), _ops(INTEGER_OPS, 2)

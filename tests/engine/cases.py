"""Random products, for comparing kernels with the reference."""

import contextlib
import functools
from unittest import mock

import numpy as np

import gemm
from gemm import reference
from gemm.lower import expected_values
from gemm.ops import product_of, program_of
from gemm.runtime import buffers, invocation
from gemm.spec import ROUNDINGS
from tests.support import guarded, guarded_bytes

STAGES = ("accumulate", "dequantize", *ROUNDINGS)


def full_range(rng, shape, dtype):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape, dtype=dtype)


def extremes(rng, shape, dtype):
    limits = np.iinfo(dtype)
    return rng.choice(np.array([limits.min, limits.max], dtype), shape, p=[0.8, 0.2] if limits.min else [0.2, 0.8])


def random_stage(rng, name, a_dtype, b_dtype, n, k, b_zero_points="layer"):
    middle = 128 * (np.dtype(b_dtype) == np.uint8)
    zero_points = {
        "a_zero_point": int(full_range(rng, (), a_dtype)),
        "b_zero_point": middle
        if b_zero_points == "none"
        else full_range(rng, n if b_zero_points == "column" else (), b_dtype),
    }
    if name == "accumulate":
        return gemm.Accumulate(**zero_points)
    scales = {"a_scale": rng.uniform(0.01, 0.1), "b_scale": rng.uniform(0.01, 0.1, n)}
    if name == "dequantize":
        return gemm.Dequantize(**zero_points, **scales)
    c_zero_point = int(full_range(rng, (), a_dtype)) // 2
    return gemm.Requantize(**zero_points, **scales, c_scale=k**0.5, c_zero_point=c_zero_point, rounding=name)


@contextlib.contextmanager
def guard_pages(at_end=True):
    """Packed B, the per-column arrays and scratch each get their own pages, between two that fault."""
    allocate = functools.partial(guarded_bytes, at_end=at_end)
    with (
        mock.patch.multiple(buffers, allocate=allocate, allocate_weights=allocate),
        mock.patch.object(invocation, "BRIEF_WORK", 0),
    ):
        invocation.scratch.nbytes = 0
        yield
    invocation.scratch.nbytes = 0


def assert_matches_reference(a, b, stage, bias=None, *, plan=None, threads=1, at_end=True, **call):
    expected = reference.matmul(a, b, stage, bias, **call)
    with guard_pages(at_end):
        op = gemm.MatMul(guarded(b, at_end), stage, bias, threads, plan=plan)
        got = op(guarded(a, at_end), guarded(np.full_like(expected, 77), at_end), **call)
    np.testing.assert_array_equal(got, expected, strict=True)
    return op


def reference_of(op, a, **keywords):
    """What a call of a MatMul or a Graph must give."""
    if isinstance(op, gemm.MatMul):
        return product_of(op).reference(product_of(op).arrays(a, **keywords))
    program = program_of(op, a)
    return expected_values(program.nodes, {**program.constants, **a}, program.types, op.outputs)

"""A's scale and zero point, given with each call or found from a float32 A."""

import itertools
from unittest import mock

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.isa import kernels
from gemm.runtime import cache
from tests.engine.cases import assert_matches_reference, full_range

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RNG = np.random.default_rng(4)
B, B_SCALE = full_range(RNG, (70, 19), np.int8), RNG.uniform(0.5, 2, 19).astype(np.float32)
STAGE = gemm.Dequantize(b_zero_point=2, b_scale=B_SCALE)
METHODS = list({(kernel.isa.name, kernel.method.name): kernel.name for kernel in kernels(host())}.values())


def test_each_call_has_its_own_quantization_and_compiles_nothing():
    op, a = gemm.MatMul(B, STAGE), full_range(RNG, (2, 5, 70), np.uint8)
    op(a, a_scale=1.0)
    with mock.patch.object(cache, "object_code", side_effect=AssertionError):
        for shape in [(), (5,), (2, 5), (2, 5, 1), ()]:
            scale, zero_point = RNG.uniform(0.5, 2, shape).astype(np.float32), full_range(RNG, shape, np.uint8)
            s, z = (np.reshape(values, (*shape[:2], 1)) for values in (scale, zero_point))
            sums = (a.astype(np.int32) - z) @ (B.astype(np.int32) - 2)
            expected = sums.astype(np.float32) * s * B_SCALE
            np.testing.assert_array_equal(op(a, a_scale=scale, a_zero_point=zero_point), expected, strict=True)


@pytest.mark.parametrize("kernel", METHODS)
def test_a_float_a_is_quantized_row_by_row(kernel):
    a = (RNG.normal(size=(12, 70)) * 10.0 ** RNG.integers(-6, 6, (12, 1))).astype(np.float32)
    a[0], a[1], a[2], a[3] = 0, np.abs(a[1]), -np.abs(a[2]), 1e-44
    a[4, :2], a[5, 69], a[6, 3] = (3e38, -3e38), np.nan, -np.inf
    plan = {"kernel": kernel, "k_block": 32, "n_block": 16, "m_block": 8}
    c = assert_matches_reference(a, B, STAGE, plan=plan)(a)
    assert not c[0].any()
    assert np.isnan(c[5:7]).all()
    exact = a[7:] @ ((B.astype(np.float64) - 2) * B_SCALE)
    assert (np.linalg.norm(c[7:] - exact, axis=1) < 0.02 * np.linalg.norm(exact, axis=1)).all()


def test_a_float_a_can_take_the_callers_scale():
    a = np.array([[0.25, 0.75, -0.25, 1000, -1000]], np.float32)
    op = gemm.MatMul(np.eye(5, dtype=np.int8), gemm.Dequantize(b_scale=1))
    assert op(a, a_scale=0.5, a_zero_point=10).tolist() == [[0, 1, 0, 58.5, -69]]
    assert_matches_reference(RNG.normal(size=(3, 70)).astype(np.float32), B, STAGE, a_scale=[0.01, 0.02, 0.1])


def test_every_quotient_near_a_tie_rounds_as_a_division_would():
    """Scales whose significands end near a multiple of 2^16 are those that a reciprocal gets wrong."""
    rng = np.random.default_rng(0)
    significands = (np.arange(128)[:, None] << 16) + np.arange(-8, 9)
    bits = np.concatenate([significands.ravel() + (120 << 23), rng.integers(1, 245 << 23, 500)])
    scales = bits.astype(np.int32).view(np.float32)
    ties = ((np.arange(255, dtype=np.float32) + 0.5) * scales[:, None]).view(np.int32)
    op = gemm.MatMul(np.eye(255, dtype=np.int8), gemm.Dequantize(b_scale=1))
    for step, (sign, zero_point) in itertools.product((-1, 0, 1), ((1, -128), (-1, 127))):
        a = sign * np.maximum(ties + step, 0).view(np.float32)
        expected = np.clip(np.rint(a / scales[:, None]), -128 - zero_point, 127 - zero_point) * scales[:, None]
        np.testing.assert_array_equal(op(a, a_scale=scales, a_zero_point=zero_point), expected)


def test_values_far_beyond_the_callers_scale_saturate():
    a = np.float32([[1.0, -1.0] * 16]) * np.float32([[300], [16000], [33000], [65536], [5e6], [1e30]])
    op = gemm.MatMul(np.eye(32, dtype=np.int8), gemm.Dequantize(b_scale=1))
    for scale in np.float32([1, 1e-20]):
        np.testing.assert_array_equal(op(a, a_scale=scale), np.float32([[127, -128] * 16] * 6) * scale)


def test_a_repeated_call_still_checks_its_values_and_its_out():
    op, memory = gemm.MatMul(B, STAGE), np.zeros(1000, np.float32)
    a, out = memory[:175].view(np.int8).reshape(10, 70), memory[500:690].reshape(10, 19)
    good = {"a_scale": np.ones(10, np.float32), "a_zero_point": np.zeros(10, np.int32)}
    op(a, out, **good)
    for field, value in [("a_scale", np.nan), ("a_scale", 0), ("a_scale", np.inf), ("a_zero_point", 128)]:
        bad = good[field].copy()
        bad[4] = value
        with pytest.raises(ValueError, match=field):
            op(a, out, **good | {field: bad})
    with pytest.raises(TypeError, match="a_zero_point"):
        op(a, out, **good | {"a_zero_point": np.zeros(10)})
    with pytest.raises(ValueError, match="out overlaps a"):
        op(a, memory[100:290].reshape(10, 19), **good)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        op(a, out, **good)


def test_a_repeated_call_reads_new_scales_of_any_type_and_stride():
    op, a = gemm.MatMul(B, STAGE), full_range(RNG, (6, 70), np.int8)
    for scale in (np.ones(6, np.float32), np.arange(1.0, 13)[::2], np.arange(7, 1, -1)):
        expected = (a.astype(np.int32) @ (B.astype(np.int32) - 2)).astype(np.float32) * np.float32(scale)[:, None]
        np.testing.assert_array_equal(op(a, a_scale=scale), expected * B_SCALE)


@pytest.mark.parametrize(
    ("scale", "fits"), [(1e-45, True), (7e-46, False), (3.4028235e38, True), (3.4028236e38, False)]
)
def test_a_scale_must_be_positive_and_finite_as_a_float32(scale, fits):
    if fits:
        assert 0 < gemm.Dequantize(a_scale=scale, b_scale=1).a_scale < np.inf
    else:
        with pytest.raises(ValueError, match="a_scale"):
            gemm.Dequantize(a_scale=scale, b_scale=1)

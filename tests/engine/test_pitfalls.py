"""Faults that users of other libraries met, each with the right value."""

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.isa import kernels

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def dot(a, b, a_dtype=np.int8, b_dtype=np.int8, plan=None, **zero_points):
    op = gemm.MatMul(np.array(b, b_dtype)[:, None], gemm.Accumulate(**zero_points), plan=plan)
    return op(np.array([a], a_dtype)).item()


def requantized(sums, **keywords):
    stage = gemm.Requantize(**keywords)
    return gemm.MatMul(np.zeros((1, len(sums)), np.int8), stage, bias=sums)(np.zeros((1, 1), np.int8))[0].tolist()


@pytest.mark.parametrize("kernel", [kernel.name for kernel in kernels(host())])
def test_pairs_of_products_do_not_saturate_at_any_position(kernel):
    plan = {"kernel": kernel}
    for at in range(0, 31):
        assert dot(np.roll([255, 255] + [0] * 30, at), np.roll([127, 127] + [0] * 30, at), np.uint8, plan=plan) == 64770
        assert dot(*[np.roll([127, 127] + [0] * 30, at)] * 2, plan=plan) == 32258
        assert dot(*[np.roll(([-128] + [0] * 7) * 2 + [0] * 16, at)] * 2, plan=plan) == 32768


def test_zero_points_are_subtracted():
    assert dot([130], [3], np.uint8, np.uint8, a_zero_point=128, b_zero_point=1) == 4


@pytest.mark.parametrize("rounding", gemm.spec.ROUNDINGS)
def test_a_scale_of_one_or_more_works(rounding):
    assert requantized([10, 10], a_scale=1, b_scale=[1.0, 2.5], c_scale=1, rounding=rounding) == [10, 25]


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        ("gemmlowp", [2, 3, -3]),
        ("litert", [2, 3, -2]),
        ("kleidiai", [1, 3, -2]),
        ("litert_reference", [1, 3, -3]),
        ("onnx", [1, 2, -2]),
    ],
)
def test_each_rule_rounds_its_own_way(rounding, expected):
    assert requantized([5, 10, -10], multiplier=2**30, shift=-1, rounding=rounding) == expected
    assert requantized([5, 10, -10], a_scale=0.5, b_scale=0.5, c_scale=1, rounding=rounding) == expected


@pytest.mark.parametrize(
    ("safe_k", "a", "a_dtype", "b", "zero_points", "product"),
    [
        (131071, -128, np.int8, -128, {}, 16384),
        (65793, 255, np.uint8, -128, {}, -32640),
        (33025, 255, np.uint8, 127, {"b_zero_point": -128}, 65025),
    ],
)
def test_the_longest_safe_k_is_exact_and_one_more_is_refused(safe_k, a, a_dtype, b, zero_points, product):
    assert dot([a] * safe_k, [b] * safe_k, a_dtype, **zero_points) == safe_k * product
    with pytest.raises(ValueError, match=r"could overflow int32.*column 0"):
        dot([0] * (safe_k + 1), [b] * (safe_k + 1), a_dtype, **zero_points)


def test_overflow_depends_on_the_weights_the_type_of_a_and_the_call():
    assert dot([1] * 200_000, [1] * 200_000) == 200_000
    op = gemm.MatMul(np.full((70_000, 1), -128, np.int8), gemm.Accumulate())
    ones = np.ones((2, 70_000), np.int8)
    assert op(ones).tolist() == [[-8_960_000]] * 2
    for call in (lambda: op(ones.view(np.uint8)), lambda: op(ones, a_zero_point=[0, -128])):
        with pytest.raises(ValueError, match="overflow"):
            call()


def test_a_bias_that_could_overflow_is_refused_not_clipped():
    b, a = np.ones((1, 1), np.int8), np.full((1, 1), 127, np.int8)
    with pytest.raises(ValueError, match="bias must be from"):
        gemm.MatMul(b, gemm.Accumulate(), bias=[10**10])
    assert gemm.MatMul(b, gemm.Accumulate(), bias=[2**31 - 128])(a).item() == 2**31 - 1
    with pytest.raises(ValueError, match="overflow"):
        gemm.MatMul(b, gemm.Accumulate(), bias=[2**31 - 127])(a)

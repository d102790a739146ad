"""Every kernel that this host can run, against the reference, between guard pages."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gemm
from gemm.cpu import host
from gemm.isa import find_kernel, kernels
from tests.engine.cases import STAGES, assert_matches_reference, extremes, full_range, random_stage

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # a dropped kernel is a failure here

KERNELS = [kernel.name for kernel in kernels(host())]
BYTES = st.sampled_from([np.int8, np.uint8])


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32), m=st.integers(1, 40), n=st.integers(1, 150), k=st.integers(1, 150),
    batch=st.integers(1, 3), multi=st.integers(1, 2), a_dtype=BYTES, b_dtype=BYTES, stage=st.sampled_from(STAGES),
    b_zero_points=st.sampled_from(["none", "layer", "column"]), values=st.sampled_from([full_range, extremes]),
    at_end=st.booleans(),
    plan=st.fixed_dictionaries({
        "kernel": st.sampled_from(KERNELS), "k_block": st.integers(1, 160), "n_block": st.integers(1, 160),
        "m_block": st.integers(1, 50), "threads": st.integers(1, 4), "order": st.sampled_from(["rows", "columns"]),
        "pack_a": st.booleans(), "prefetch": st.sampled_from([0, 512]),
    }),
)  # fmt: skip
def test_any_product_under_any_plan(
    seed, m, n, k, batch, multi, a_dtype, b_dtype, stage, b_zero_points, values, at_end, plan
):
    rng = np.random.default_rng(seed)
    a, b = values(rng, (multi, batch, m, k), a_dtype), values(rng, (multi, k, n), b_dtype)
    stage = random_stage(rng, stage, a_dtype, b_dtype, n, k, b_zero_points)
    assert_matches_reference(a, b, stage, rng.integers(-9999, 9999, (multi, n)), plan=plan, at_end=at_end)


@pytest.mark.parametrize("name", KERNELS)
def test_every_row_tail_and_block_gives_the_same_bytes(name):
    rng, kernel = np.random.default_rng(1), find_kernel(name, host())
    height, width, k_step = kernel.out_height, kernel.out_width, kernel.isa.layout.k_step
    b = full_range(rng, (3 * k_step, 2 * width + 3), np.int8)
    a_dtype = np.int8 if kernel.method.a_signed else np.uint8
    for m in {*range(1, min(height, 8) + 2), height - 1, 2 * height + 1} - {0}:
        blocks = {"k_block": k_step * (1 + m % 3), "n_block": width * (1 + m % 2), "m_block": height * (1 + m % 2)}
        plan = {"kernel": name, "pack_a": False, **blocks}
        assert_matches_reference(full_range(rng, (m, len(b)), a_dtype), b, gemm.Accumulate(a_zero_point=3), plan=plan)


@pytest.mark.parametrize("name", KERNELS)
def test_no_pair_of_extreme_values_saturates(name):
    for a_value, b_value in [(255, 127), (255, -128), (0, -128)]:
        a, b = np.full((7, 1024), a_value, np.uint8), np.full((1024, 35), b_value, np.int8)
        assert (gemm.MatMul(b, gemm.Accumulate(), plan={"kernel": name})(a) == 1024 * a_value * b_value).all()
    for a_value, b_value in [(127, 127), (-128, -128), (-128, 127)]:
        a, b = np.full((7, 1024), a_value, np.int8), np.full((1024, 35), b_value, np.int8)
        assert (gemm.MatMul(b, gemm.Accumulate(), plan={"kernel": name})(a) == 1024 * a_value * b_value).all()


@pytest.mark.parametrize("rounding", ["gemmlowp", "kleidiai", "litert", "litert_reference", "onnx"])
def test_rounding_over_all_of_int32_and_every_shift(rounding):
    rng, n = np.random.default_rng(2), 63 * 64
    shift = np.resize(np.arange(-31, 32), n)
    multiplier = rng.choice([2**30, 2**31 - 1, 2**30 + 1, 1, 0, 1518500250], n)
    near_ties = (rng.integers(-255, 256, n) << np.maximum(-shift, 0)).clip(-(2**31) + 1, 2**31 - 2) + rng.integers(
        -1, 2, n
    )
    stage = gemm.Requantize(multiplier=multiplier, shift=shift, c_zero_point=-7, rounding=rounding)
    for sums in (near_ties, full_range(rng, n, np.int32), extremes(rng, n, np.int32)):
        assert_matches_reference(np.zeros((1, 1), np.int8), np.zeros((1, n), np.int8), stage, sums)

"""Tiles that go from their registers to C, and requantizing that saturates in place of clamping."""

import numpy as np
import pytest

import gemm
from gemm import reference
from gemm.codegen import direct
from gemm.cpu import host
from gemm.isa import best, catalog
from gemm.ops import product_of
from gemm.runtime import WrongResultError
from gemm.spec import ROUNDINGS
from tests.engine.cases import assert_matches_reference, full_range, random_stage, reference_of
from tests.isa.sets import forms, label, one_of_each

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SETS = [best(host()), *(isa.lowered_for(host()) for _, isa in forms() if isa.name in ("neon_i8mm", "avx_vnni"))]
KERNELS = [kernel for kernel in one_of_each(SETS, lambda method: method.name) if kernel.method.finishes_tiles]
N, K = 131, 37


@pytest.fixture(params=KERNELS, ids=label)
def plan(request, monkeypatch):
    """For two blocks of rows and of columns, the last of each with a part of a tile."""
    kernel = request.param
    monkeypatch.setattr(catalog, "_supported", lambda cpu: (kernel.isa,))
    yield {"kernel": kernel.name, "k_block": K, "m_block": 2 * kernel.out_height, "n_block": 2 * kernel.out_width}
    catalog.dropped.clear()


def spec_of(op, a, **call):
    product = product_of(op)
    return product.calls.lower(product.arrays(a, **call), {}).launches[0].spec


def test_whole_tiles_and_the_edges_beside_them_are_exact(plan):
    rng = np.random.default_rng(0)
    a, b = full_range(rng, (2, plan["m_block"] - 1, K), np.uint8), full_range(rng, (K, N), np.int8)
    stage, bias = random_stage(rng, "onnx", np.uint8, np.int8, N, K, "column"), rng.integers(-999, 999, N)
    op = assert_matches_reference(a, b, stage, bias, plan=plan)
    assert spec_of(op, a).direct
    uneven = np.zeros((2, a.shape[1] + 1, N), np.uint8)
    op(a, uneven[:, 1:])
    np.testing.assert_array_equal(uneven[:, 1:], reference.matmul(a, b, stage, bias))
    assert not uneven[:, 0].any()


def test_an_epilogue_runs_on_tiles_whether_or_not_its_rows_are_even(plan):
    rng, steps = np.random.default_rng(1), [{"op": "addf", "rhs": "residual"}]
    a, stage = rng.standard_normal((2, plan["m_block"] - 1, K), np.float32), gemm.Dequantize(b_scale=0.01)
    op = gemm.MatMul(full_range(rng, (K, N), np.int8), stage, rng.random(N, np.float32), 1, plan=plan, epilogue=steps)
    for shape in ((2, a.shape[1], N), (a.shape[1], N)):
        inputs = {"residual": rng.standard_normal(shape, np.float32)}
        assert spec_of(op, a, inputs=inputs).direct
        np.testing.assert_array_equal(op(a, inputs=inputs), reference_of(op, a, inputs=inputs))


@pytest.mark.parametrize("plan", KERNELS[:1], ids=label, indirect=True)
def test_the_first_use_check_runs_the_direct_code(plan, monkeypatch):
    real = direct.output_stage
    monkeypatch.setattr(direct, "output_stage", lambda *given, adds_column_terms: real(*given))
    op = gemm.MatMul(np.ones((K + 1, N), np.int8), gemm.Accumulate(), plan=plan)
    with pytest.warns(RuntimeWarning), pytest.raises(WrongResultError):
        op(np.ones((5, K + 1), np.int8))


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_saturating_is_chosen_only_where_it_clamps_rightly(rounding):
    """One weight of −128 takes the sums from −32,640 to 0 or from 0 to 32,640."""
    dtype = np.uint8 if ROUNDINGS.index(rounding) % 2 else np.int8
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    a, b = np.arange(low, high + 1).astype(dtype)[:, None], np.full((1, 16), -128, np.int8)
    for scale, limits, saturates in ((0.98, {}, True), (1.01, {}, False), (0.98, {"out_max": high - 1}, False)):
        for za, zc in ((low, low), (high, high), (low + 99, low + 99)):
            scales = {"a_scale": 1, "b_scale": scale / 2.0 ** np.arange(16), "c_scale": 1}
            stage = gemm.Requantize(a_zero_point=za, c_zero_point=zc, rounding=rounding, **scales, **limits)
            op = assert_matches_reference(a, b, stage)
        assert bool(spec_of(op, a).outputs[0].saturates) == saturates


def test_a_small_scale_given_with_a_left_shift_keeps_its_shift():
    a, b = np.arange(-128, 128, dtype=np.int8)[:, None], np.full((1, 16), 3, np.int8)
    assert_matches_reference(a, b, gemm.Requantize(multiplier=2**20, shift=9))

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemm.plan.arm_gemm import RULES, Blocking, blocking
from gemm.plan.values import Tile
from gemm.spec import Problem

TILE, L1, L2 = Tile(4, 16, 4), 32 << 10, 256 << 10


def test_the_shipped_rule_takes_the_whole_k_and_n_from_l2():
    # Room: 235929 - 3001 × 20 = 175909 bytes, or 58 columns, so 3 tiles; 21 blocks of 48.
    expected = Blocking(3001, 48, (8, 2, 21, 3), 3 * (4 * 1000 + 1008 * 3004))
    assert blocking("arm_gemm", Problem(30, 1000, 3001, 2, 3), TILE, L1, L2) == expected


def test_the_l1_rule_evens_out_both_blocks():
    # Half of L1 holds 1024 of K: 3 blocks of 1001, rounded up. L2 then holds 13 tiles: 5 blocks of 200, rounded up.
    result = blocking("arm_gemm_l1", Problem(30, 1000, 3001), TILE, L1, L2)
    assert (result.k_block, result.n_block, result.window) == (1004, 208, (8, 1, 5, 1))


@pytest.mark.parametrize(("k", "wraps"), [(11796, False), (11797, True), (16384, True), (32768, True)])
def test_where_arm_gemm_wraps_there_is_a_warning_and_a_usable_block(k, wraps):
    result = blocking("arm_gemm", Problem(1, 4096, k), TILE, L1, L2)
    assert (result.n_block, bool(result.warnings)) == (16, wraps)


def test_an_l2_too_large_for_32_bits_is_warned_of():
    result = blocking("arm_gemm", Problem(1, 4096, 4096), TILE, L1, 512 << 20)
    assert result.n_block == 4096
    assert "32-bit" in result.warnings[0]


sizes = st.integers(1, 1 << 20)


@given(st.sampled_from(RULES), sizes, sizes, st.builds(Tile, *[st.integers(1, 64)] * 3), sizes, sizes)
def test_blocks_are_whole_tiles_and_cover_the_problem(rule, n, k, tile, l1_bytes, l2_bytes):
    result = blocking(rule, Problem(5, n, k), tile, l1_bytes, l2_bytes)
    assert result.n_block % tile.out_width == 0
    assert (result.window[2] - 1) * result.n_block < n <= result.window[2] * result.n_block
    assert 0 < result.k_block < k + tile.k_unroll


def test_an_unknown_rule_is_refused():
    with pytest.raises(ValueError, match=r"^rule"):
        blocking("model", Problem(1, 1, 1), TILE, L1, L2)

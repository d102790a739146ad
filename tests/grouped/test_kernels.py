"""Every format on every instruction set that runs here, to the bit and behind guard pages."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemm.cpu import host
from gemm.isa import available, kernels
from gemm.spec import Encoding
from tests.grouped.cases import NAMES, assert_matches_reference, hard_rows, source_of

# Each has arithmetic of its own on some set. The best set takes the other formats too.
DISTINCT = ("Q5_1", "IQ4_NL", "Q4_K", "Q6_K", "nbits8-128z")


def cases():
    """The formats take turns at a set's kernels, so that each kernel is run and few are compiled."""
    for rank, isa in enumerate(available(host(), Encoding.named("Q4_0"))):
        for turn, name in enumerate(DISTINCT if rank else NAMES):
            own = [kernel for kernel in kernels(host(), Encoding.named(name)) if kernel.isa.name == isa.name]
            yield pytest.param(name, kernel := own[turn % len(own)], id=f"{name}-{kernel.name}")


@pytest.mark.parametrize(("name", "kernel"), list(cases()))
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32 - 1))
def test_any_sizes_and_blocks_give_the_reference(name, kernel, seed):
    rng, encoding = np.random.default_rng(seed), Encoding.named(name)
    m, n = rng.integers(1, 3 * kernel.out_height + 9), 16 * rng.integers(0, 6) + 5
    k = rng.integers(1, 2 * encoding.span + 70)
    k += -k % encoding.group * (not name.startswith("nbits"))
    blocks = {field: int(rng.integers(1, size + 1)) for field, size in (("m_block", m), ("n_block", n), ("k_block", k))}
    plan = {"kernel": kernel.name, "order": str(rng.choice(["rows", "columns"])), "threads": 1 + seed % 2, **blocks}
    a, bias = hard_rows(rng, m, k), rng.standard_normal(n, np.float32)
    assert_matches_reference(a, source_of(name, int(k), int(n), rng), bias, plan=plan, at_end=seed % 3 != 1)


def test_every_tail_of_k():
    rng = np.random.default_rng(0)
    for k in range(1, 50):
        assert_matches_reference(hard_rows(rng, 1, k), source_of("nbits4-16z", k, 5, rng))


@pytest.mark.parametrize("n", [1, 15, 16])
def test_tails_of_n(n):
    rng = np.random.default_rng(n)
    assert_matches_reference(hard_rows(rng, 1, 64), source_of("Q4_0", 64, n, rng))

"""Each Arm method, on formats that take its different paths. Another CPU runs them lowered to plain IR."""

import numpy as np
import pytest

from gemm.cpu import host
from gemm.isa import available, best
from gemm.spec import Encoding
from tests.grouped.cases import assert_matches_reference, hard_rows, source_of

FORMATS = ("nbits4-32z", "IQ4_NL", "Q5_K", "nbits8-128z:a128", "Q6_K")
LOWERED = {"neon": "Q8_0", "neon_dot": "nbits4-32z", "neon_i8mm": "nbits4-16z"}


def assert_exact(name, kernel):
    rng, k = np.random.default_rng(0), 2 * Encoding.named(name).span
    plan = {"kernel": kernel.name, "k_block": k // 2, "threads": 1}
    a = hard_rows(rng, max(2 * kernel.out_height - 1, 9), k)
    assert_matches_reference(a, source_of(name, k, kernel.out_width + 5, rng), plan=plan)


@pytest.mark.skipif(host().arch != "aarch64", reason="test_kernels.py has the other CPUs' own kernels")
@pytest.mark.parametrize("name", FORMATS)
def test_the_best_set_is_arms_and_exact(name):
    isa = best(host(), Encoding.named(name))
    assert isa.name != "portable"
    others = [each for each in available(host(), Encoding.named(name)) if each.name == "neon_i8mm" != isa.name]
    for kernel in (*isa.kernels, *(each.kernels[1 + FORMATS.index(name) % 2] for each in others)):
        assert_exact(name, kernel)


@pytest.mark.skipif(host().arch == "aarch64", reason="it runs the real instructions")
@pytest.mark.parametrize(("isa", "name"), LOWERED.items())
def test_lowered_arm_methods_are_exact(monkeypatch, isa, name):
    monkeypatch.setenv("GEMMTUNE_ISA", f"{isa}-lowered")
    assert_exact(name, best(host(), Encoding.named(name)).kernels[1])

"""The layouts and steps of the instruction sets that this host lacks, run in plain IR against the reference."""

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.isa import catalog
from tests.engine.cases import full_range
from tests.isa.sets import assert_exact, forms, label, one_of_each

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOWERED = [isa.lowered_for(host()) for _, isa in forms() if not host().features >= isa.needs]


@pytest.mark.parametrize("kernel", one_of_each(LOWERED, lambda method: method.name), ids=label)
def test_a_lowered_kernel_is_exact(kernel):
    assert_exact(kernel)


@pytest.mark.parametrize("name", catalog.MODULES)
def test_any_set_can_be_forced_in_its_lowering(name, monkeypatch):
    monkeypatch.setenv("GEMMTUNE_ISA", f"{name}-lowered")
    b = full_range(np.random.default_rng(0), (70, 37), np.uint8)
    op = gemm.MatMul(b, gemm.Accumulate())
    assert op.plan.kernel.startswith(f"{name}-lowered")
    np.testing.assert_array_equal(op.weights.unpack(), b)

"""On Arm, the real code of the methods that other cores pick, as far as this one can run them."""

import pytest

from gemm.cpu import host
from tests.isa.sets import assert_exact, forms, label, one_of_each

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def runs_here(cpu, isa):
    has_same_length = "sve" not in isa.needs or cpu.vector_bits == host().vector_bits
    return cpu.arch == "aarch64" and host().features >= isa.needs and isa.name != "sme" and has_same_length


RUNNABLE = [isa for cpu, isa in forms() if runs_here(cpu, isa)]


def schedule(method):
    return method.name, getattr(method, "around", method).in_order


@pytest.mark.parametrize("kernel", one_of_each(RUNNABLE, schedule), ids=label)
def test_another_cores_kernel_is_exact(kernel):
    assert_exact(kernel)

"""Whose fault an error is."""

import pytest

import gemm
from gemmtune.errors import from_exception


def test_a_refusal_of_the_engine_is_a_422_that_names_its_field():
    with pytest.raises(ValueError) as raised:
        gemm.Requantize(a_scale=-1.0)
    error = from_exception(raised.value)
    assert (error.status, error.errors[0]["field"]) == (422, "a_scale")


@pytest.mark.parametrize("bug", [ValueError("m must be positive"), TypeError("a: not a number")])
def test_any_other_error_is_our_own_fault_whatever_it_says(bug):
    assert from_exception(bug).status == 500

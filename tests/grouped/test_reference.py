"""The reference against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

from gemm.pack import sources
from gemm.reference import grouped_matmul
from gemm.reference.grouped import fma
from gemm.spec import Encoding
from tests.grouped.cases import NAMES


def rounded(exact):
    """To the nearest float32, ties to even."""
    near = np.float32(float(exact))
    around = (np.nextafter(near, np.float32(-np.inf)), near, np.nextafter(near, np.float32(np.inf)))
    return min(around, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(np.int32) & 1))


def test_fma_rounds_once():
    """(1 + u)(1 − u) 2^-24 falls just short of half a step of z, and a sum in float64 would make it a tie."""
    rng = np.random.default_rng(0)
    u, signs = rng.integers(1, 9, 200) * 2.0**-23, rng.choice([-1, 1], (2, 200))
    traps = np.array([(1 + u) * signs[0], (1 - u) * 2.0**-24, rng.uniform(1, 2, 200) * signs[1]], np.float32)
    x, y, z = np.hstack([traps, rng.standard_normal((3, 200), np.float32)])
    expected = [
        rounded(Fraction(float(p)) * Fraction(float(q)) + Fraction(float(r))) for p, q, r in zip(x, y, z, strict=True)
    ]
    np.testing.assert_array_equal(fma(x, y, z), expected)
    assert ((x.astype(float) * y + z).astype(np.float32) != expected).any()


@pytest.mark.parametrize("name", NAMES)
def test_only_the_rounding_of_a_is_lost_however_large_or_small_a_row_is(name):
    rng, encoding = np.random.default_rng(0), Encoding.named(name)
    values = sources.random(encoding, 512, 40, rng).values()
    a = (rng.standard_normal((6, 512)) * np.array([[1e-41], [1e-36], [1e-6], [1], [1e7], [1e35]])).astype(np.float32)
    exact = a.astype(float) @ values.dequantize().T
    errors = np.linalg.norm(grouped_matmul(a, values) - exact, axis=1) / np.linalg.norm(exact, axis=1)
    assert errors.max() < 0.013


@pytest.mark.parametrize("name", NAMES)
def test_an_a_of_whole_codes_loses_only_the_rounding_of_float_sums(name):
    rng = np.random.default_rng(0)
    values, a = sources.random(Encoding.named(name), 512, 9, rng).values(), rng.integers(-127, 128, (3, 512))
    a[:, ::32] = 127
    b = values.dequantize().T.astype(float)
    assert (abs(grouped_matmul(a.astype(np.float32), values) - a @ b) <= 3e-7 * (abs(a) @ abs(b))).all()


def test_a_row_that_is_not_finite_gives_nan_and_spares_the_others():
    values, a = sources.random(Encoding.named("Q4_0"), 64, 3, np.random.default_rng(0)).values(), np.zeros((3, 64), "f")
    a[0, 63], a[1, 0] = np.nan, -np.inf
    np.testing.assert_array_equal(grouped_matmul(a, values, [1, 2, 3]), [[np.nan] * 3, [np.nan] * 3, [1, 2, 3]])

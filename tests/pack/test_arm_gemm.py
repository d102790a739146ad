import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemm.pack.arm_gemm import pack
from gemm.plan.values import Tile

B = np.array([[1, 2, 3], [4, 5, 6], [7, 8, -9]], np.int8)
TILE = Tile(4, 2, 2)


def test_terms_come_first_then_panels_padded_with_zero():
    packed = pack(B, [100, 200, 300], 2, 5, TILE)
    assert packed[:12].view("<i4").tolist() == [30 - 24 + 100, 30 - 30 + 200, 30 - 0 + 300]
    assert packed[12:].view(np.int8).tolist() == [1, 4, 2, 5, 7, 0, 8, 0, 3, 6, 0, 0, -9, 0, 0, 0]


sizes = st.integers(1, 20)


@given(st.integers(1, 3), sizes, sizes, sizes, sizes, st.sampled_from([np.int8, np.uint8]))
def test_the_buffer_gives_the_product_back(multi, k, n, width, unroll, dtype):
    rng = np.random.default_rng(k * n)
    b = rng.integers(0, 256, (multi, n, k), np.uint8).view(dtype).swapaxes(1, 2)
    a, bias = rng.integers(0, 256, k), rng.integers(-999, 999, (multi, n))
    packed = pack(b, bias, 7, 3, Tile(4, width, unroll))

    terms = packed[: 4 * multi * n].view("<i4").reshape(multi, n)
    panels = packed[4 * multi * n :].view(dtype).reshape(multi, -(-n // width), -(-k // unroll), width, unroll)
    padded_a = np.pad(a, (0, -k % unroll), constant_values=99).reshape(-1, unroll)
    sums = np.einsum("ku,mpkwu->mpw", padded_a, panels).reshape(multi, -1)[:, :n]
    np.testing.assert_array_equal(sums + terms - 3 * a.sum(), (a - 7) @ (b.astype(int) - 3) + bias)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"b": B.astype(np.int16)}, "b must"),
        ({"b": B[0]}, "b must"),
        ({"b": B[:0]}, "b must"),
        ({"bias": [1, 2]}, "bias"),
        ({"bias": [0.5, 1, 2]}, "bias"),
        ({"bias": [10**10, 0, 0]}, "bias"),
        ({"bias": [2**31 - 1] * 3}, "b, bias"),
        ({"a_zero_point": 256}, "a_zero_point"),
        ({"a_zero_point": 1.5}, "a_zero_point"),
        ({"b_zero_point": [1, 2, 3]}, "b_zero_point"),
        ({"tile": Tile(4, 0, 4)}, "tile"),
    ],
)
def test_bad_input_names_its_field(change, field):
    with pytest.raises((ValueError, TypeError), match=f"^{field}"):
        pack(**{"b": B, "bias": None, "a_zero_point": 2, "b_zero_point": 5, "tile": TILE} | change)

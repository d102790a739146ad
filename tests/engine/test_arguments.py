"""Arrays of every layout work, and bad arguments are refused by name."""

import gc
import weakref

import numpy as np
import pytest

import gemm
from gemm import reference
from tests.engine.cases import full_range
from tests.support import guarded_bytes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RNG = np.random.default_rng(3)
A, B = full_range(RNG, (2, 9, 37), np.int8), full_range(RNG, (37, 21), np.int8)
STAGE = gemm.Accumulate(a_zero_point=5, b_zero_point=-3)
EXPECTED = (A.astype(np.int32) - 5) @ (B.astype(np.int32) + 3)
SCALES = {"a_scale": 1, "b_scale": 1, "c_scale": 1}


def unaligned(array):
    copy = guarded_bytes(array.nbytes + 1)[:-1].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


LAYOUTS = {
    "transposed": np.asfortranarray,
    "every other": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "padded rows": lambda x: np.concatenate([x, x], axis=-1)[..., : x.shape[-1]],
    "rows of a taller array": lambda x: np.concatenate([x, x], axis=-2)[..., : x.shape[-2], :],
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "unaligned": unaligned,
}


@pytest.mark.parametrize("lay_out", LAYOUTS.values(), ids=LAYOUTS)
def test_any_strides_work_and_a_bound_op_reads_the_array_itself(lay_out):
    a, b, c = lay_out(np.zeros_like(A)), lay_out(B.copy()), lay_out(np.zeros_like(EXPECTED))
    b.flags.writeable = False
    run = gemm.MatMul(b, STAGE).bind(a, c)
    a[...] = A
    run()
    np.testing.assert_array_equal(c, EXPECTED)


def test_read_only_and_broadcast_inputs_work():
    a = np.broadcast_to(A[0, 0], A.shape)
    np.testing.assert_array_equal(gemm.MatMul(B, STAGE)(a), np.broadcast_to(EXPECTED[0, 0], EXPECTED.shape))


def test_a_large_transposed_b_is_packed_right():
    b = full_range(RNG, (70, 100), np.uint8).T
    np.testing.assert_array_equal(gemm.MatMul(b, gemm.Accumulate()).weights.unpack(), b, strict=True)


def test_the_op_keeps_copies_of_what_it_was_built_from():
    b, bias, scale = B.copy(), np.arange(21, dtype=np.int32), np.ones(21, np.float32)
    op = gemm.MatMul(b, gemm.Dequantize(a_zero_point=5, b_zero_point=-3, a_scale=1, b_scale=scale), bias)
    b[:], bias[:], scale[:] = 0, 0, 9
    np.testing.assert_array_equal(op(A), EXPECTED + np.arange(21))


def test_a_call_does_not_keep_its_arrays_and_a_binding_keeps_all():
    op, a = gemm.MatMul(B, STAGE), A.copy()
    c = op(a)
    kept = [weakref.ref(a), weakref.ref(c)]
    out = np.zeros_like(EXPECTED)
    run = op.bind(A.copy(), out)
    del a, c
    assert [array() for array in kept] == [None, None]
    del op
    gc.collect()
    run()
    np.testing.assert_array_equal(out, EXPECTED)


def test_one_op_serves_both_types_of_a_and_every_rank():
    stage = gemm.Requantize(a_zero_point=7, c_zero_point=9, a_scale=1, b_scale=1, c_scale=999)
    op = gemm.MatMul(B, stage)
    for a in (A, A.view(np.uint8), A[0], A[None]):
        np.testing.assert_array_equal(op(a), reference.matmul(a, B, stage), strict=True)
    assert op(A[0, :0]).shape == (0, 21)


@pytest.mark.parametrize("bad", [0, -1.0, np.nan, np.inf, 1e-60, 1e60])
@pytest.mark.parametrize("field", ["a_scale", "c_scale"])
def test_a_scale_must_be_positive_and_finite(field, bad):
    with pytest.raises(ValueError, match=f"^{field} must be positive"):
        gemm.Requantize(**SCALES | {field: bad})


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e60])
def test_a_weights_scale_must_be_finite(bad):
    with pytest.raises(ValueError, match=r"^b_scale must be finite"):
        gemm.Dequantize(b_scale=[1, bad])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gemm.MatMul(B.astype(np.int16), STAGE), "^b must be an int8"),
        (lambda: gemm.MatMul(B.tolist(), STAGE), "^b must be an int8"),
        (lambda: gemm.MatMul(B[0], STAGE), r"^b must be \[K, N\]"),
        (lambda: gemm.MatMul(B[:0], STAGE), "^b must be"),
        (lambda: gemm.MatMul(np.broadcast_to(B[0], (2**22 + 1, 21)), STAGE), "^b has K"),
        (lambda: gemm.MatMul(B, None), "^stage"),
        (lambda: gemm.MatMul(B, STAGE, bias=np.zeros(20, np.int32)), "^bias must be one value or one per column"),
        (lambda: gemm.MatMul(B, STAGE, bias=np.zeros(21)), "^bias must hold integers"),
        (lambda: gemm.MatMul(B, STAGE, bias=[10**30] * 21), "^bias must be from"),
        (lambda: gemm.MatMul(B, STAGE, threads=0), "^threads"),
        (lambda: gemm.MatMul(B, STAGE, threads=True), "^threads"),
        (lambda: gemm.MatMul(B, STAGE, plan={"nblock": 4}), r"^plan\.nblock"),
        (lambda: gemm.MatMul(B, STAGE, plan={"k_block": 0}), r"^plan\.k_block"),
        (lambda: gemm.MatMul(B, STAGE, plan={"kernel": "hal_9000"}), "^kernel 'hal_9000'"),
        (lambda: gemm.MatMul(B, gemm.Accumulate(b_zero_point=128)), "^b_zero_point must be from -128 to 127"),
        (lambda: gemm.MatMul(B, gemm.Accumulate(b_zero_point=[1, 2])), "^b_zero_point must be one value"),
        (lambda: gemm.MatMul(B, gemm.Dequantize(b_scale=[1, 2])), "^b_scale must be one value"),
        (lambda: gemm.MatMul(B, gemm.Dequantize(b_scale=1))(A), "^a_scale is needed"),
        (lambda: gemm.MatMul(B, gemm.Accumulate(a_zero_point=128))(A), "^a_zero_point must be from -128 to 127"),
        (lambda: gemm.MatMul(B, gemm.Requantize(a_zero_point=128, **SCALES))(A), "^a_zero_point must be from"),
        (lambda: gemm.MatMul(B, gemm.Requantize(c_zero_point=200, **SCALES))(A), "^c_zero_point must be from"),
        (lambda: gemm.MatMul(B, gemm.Requantize(**SCALES))(A, a_scale=1), "^a_scale can come with a call only"),
        (lambda: gemm.MatMul(B, STAGE)(A.astype(np.float32)), "^a can be float32 only"),
        (lambda: gemm.MatMul(B, STAGE)(A.astype(np.int32)), "^a must be an int8"),
        (lambda: gemm.MatMul(B, STAGE)(A[..., 1:]), r"^a must be \[M, 37\]"),
        (lambda: gemm.MatMul(np.stack([B, B]), STAGE)(A), r"^a must be \[2, batch, M, 37\]"),
        (lambda: gemm.MatMul(B, STAGE)(A, a_zero_point=[1, 2, 3]), "^a_zero_point must be one value or one per row"),
        (lambda: gemm.MatMul(B, STAGE)(A, EXPECTED[0].copy()), "^out must have shape"),
        (lambda: gemm.MatMul(B, STAGE)(A, EXPECTED.astype(np.int64)), "^out must be an? int32"),
        (lambda: gemm.MatMul(B, STAGE).bind(A, np.broadcast_to(EXPECTED, EXPECTED.shape)), "^c is read-only"),
        (lambda: gemm.Requantize(a_scale=1, b_scale=1), "^c_scale is required"),
        (lambda: gemm.Requantize(multiplier=1), "^shift is required"),
        (lambda: gemm.Requantize(multiplier=-1, shift=0), "^multiplier"),
        (lambda: gemm.Requantize(multiplier=1, shift=32), "^shift"),
        (lambda: gemm.Requantize(multiplier=[1, 2], shift=[1, 2, 3]), "^shift"),
        (lambda: gemm.Requantize(multiplier=1, shift=0, **SCALES), "^a_scale cannot be given with multiplier"),
        (lambda: gemm.Requantize(rounding="up", **SCALES), "^rounding"),
        (lambda: gemm.Requantize(out_min=5, out_max=4, **SCALES), "^out_min"),
        (lambda: gemm.Requantize(out_dtype="int16", **SCALES), "^out_dtype"),
        (lambda: gemm.Accumulate(a_zero_point=0.5), "^a_zero_point must hold integers"),
        (lambda: gemm.Accumulate(zero_point=1), "zero_point"),
    ],
)
def test_bad_arguments_name_their_field(make, message):
    with pytest.raises((ValueError, TypeError), match=message) as refused:
        make()
    assert message == "zero_point" or str(refused.value).startswith(refused.value.field)  # the first is Python's own


def test_an_overlapping_out_is_refused_and_nothing_is_written():
    op, buffer = gemm.MatMul(B, gemm.Requantize(**SCALES)), np.ones((9, 58), np.int8)
    with pytest.raises(ValueError, match=r"^out overlaps a"):
        op(buffer[:, :37], buffer[:, 36:57])
    with pytest.raises(ValueError, match=r"^out overlaps itself"):
        op(A[0], np.lib.stride_tricks.as_strided(buffer, (9, 21), (20, 1)))
    assert (buffer == 1).all()
    np.testing.assert_array_equal(op(buffer[:, :37], buffer[:, 37:]), op(np.ones((9, 37), np.int8)))

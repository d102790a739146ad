import dataclasses
import gc
import weakref

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.ops import steps as lone_steps
from gemm.runtime import WrongResultError
from gemm.steps import OPS, Step, step_agrees
from tests.ops.views import (
    FLOAT_BINARY,
    FLOAT_EDGES,
    FLOAT_UNARY,
    INTEGER_BINARY,
    INTEGER_EDGES,
    assert_same,
    random_values,
    scattered,
)
from tests.support import guarded

PLAIN_OPS = (*FLOAT_BINARY, *INTEGER_BINARY, *FLOAT_UNARY, "ctlz")
INT_MIN = -(2**31)


@pytest.fixture(params=["best", "portable"])
def any_isa(request, monkeypatch):
    """The portable code rounds and converts float16 without the instructions for it."""
    if request.param != "best":
        monkeypatch.setenv("GEMMTUNE_ISA", request.param)


def agrees(op, got, *operands):
    return step_agrees(Step(op, (), ""), got, operands)


@pytest.mark.parametrize("op", PLAIN_OPS)
def test_every_pairing_of_edge_values_and_any_bits(op, any_isa):
    dtype, count = OPS[op].operands["lhs"][0], len(OPS[op].operands)
    edges = np.array(FLOAT_EDGES if dtype == "float32" else INTEGER_EDGES, dtype)
    random = np.random.default_rng(1)
    operands = [
        np.concatenate(
            [grid.ravel(), random_values(random, 5001, dtype), random.integers(0, 256, 80000, "u1").view(dtype)]
        )
        for grid in np.meshgrid(*[edges] * count)
    ]
    assert agrees(op, gemm.elementwise(op, *operands), *operands)


@pytest.mark.parametrize(
    ("op", "lhs", "rhs", "expected"),
    [
        ("divsi", [7, -7, 0, INT_MIN, -7], [0, 0, 0, -1, 2], [0, 0, 0, INT_MIN, -3]),
        ("divui", [7, -1, -1], [0, 2, -1], [0, 2**31 - 1, 1]),
        ("shli", [1, 1, 1, 1], [31, 32, 257, -1], [INT_MIN, 0, 0, 0]),
        ("shrui", [-1, -1, -1], [31, 32, -1], [1, 0, 0]),
        ("shrsi", [-8, -8, 8, 8], [2, 32, 32, -1], [-2, -1, 0, 0]),
        ("xori", [6], [3], [5]),
        ("ctlz", [0, 1, -1], None, [32, 31, 0]),
    ],
)
def test_results_that_c_leaves_undefined(op, lhs, rhs, expected):
    assert gemm.elementwise(op, lhs * 13, rhs and rhs * 13).tolist() == expected * 13


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("relu", [0, 0, 2, np.inf]),
        ("sigmoid", [0, 0.26894142, 0.88079708, 1]),
        ("tanh", [-1, -0.76159416, 0.96402758, 1]),
        ("silu", [0, -0.26894142, 1.76159416, np.inf]),
        ("gelu", [0, -0.15865525, 1.95449974, np.inf]),
        ("gelu_tanh", [0, -0.15880801, 1.95459769, np.inf]),
    ],
)
def test_activations(op, expected):
    np.testing.assert_allclose(gemm.elementwise(op, [-np.inf, -1, 2, np.inf]), expected, rtol=1e-6)


def test_quantize_rounds_ties_to_even_and_clamps(any_isa):
    x = [0.25, 0.75, -0.25, 1.25, 1e30, -np.inf, np.nan]
    assert gemm.elementwise("quantize", x, scale=0.5, zero_point=1).tolist() == [1, 3, 1, 3, 127, -128, 1]
    assert gemm.elementwise("quantize", x, scale=0.5, dtype=np.uint8).tolist() == [0, 2, 0, 2, 255, 0, 0]


def test_dequantize_by_column_and_by_row():
    q = np.array([[0, 255], [128, 130]], np.uint8)
    got = gemm.elementwise("dequantize", q, scale=[0.5, 2], zero_point=[[128], [130]])
    assert got.tolist() == [[-64, 254], [-1, 0]]


def test_every_float16_converts_and_every_tie_rounds(any_isa):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        assert_same(gemm.elementwise("cast", halves), halves.astype(np.float32))
        ties = np.append((halves[:-1].astype(np.float32) + halves[1:]) / 2, np.float32([65520, 1e10]))
        near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        assert_same(gemm.elementwise("cast", near, dtype="float16"), near.astype(np.float16))


@pytest.mark.parametrize("seed", range(120))
def test_any_views_between_guard_pages(seed):
    random = np.random.default_rng(seed)
    op = random.choice(["subf", "shrsi"])
    shape = (*random.integers(1, 5, random.integers(0, 4)), random.choice([0, 1, 7, 37, 300, 1100, 9001]))
    shapes = [[size if random.random() < 0.75 else 1 for size in shape[random.integers(2) :]] for _ in range(2)]
    lhs, rhs = (scattered(random, random_values(random, each, OPS[op].operands["lhs"][0])) for each in shapes)
    out = scattered(random, np.zeros(shape, lhs.dtype))
    assert gemm.elementwise(op, lhs, rhs, out, threads=int(random.integers(1, 4))) is out
    assert agrees(op, out, lhs, rhs)


def test_a_view_is_offset_once_and_its_gaps_are_left_alone():
    memory = np.arange(400, dtype=np.float32).reshape(10, 40)
    expected = memory.copy()
    expected[2:9:2, 3:30] += expected[1, 5:32]
    gemm.elementwise("addf", memory[2:9:2, 3:30], memory[1, 5:32], out=memory[2:9:2, 3:30])
    assert_same(memory, expected)


@pytest.mark.parametrize("offset", [0, 1, 7])
def test_an_output_larger_than_the_cache(offset, monkeypatch):
    monkeypatch.setattr(lone_steps, "host", lambda: dataclasses.replace(host(), l2_bytes=1024, l3_bytes=0))
    x = guarded(random_values(np.random.default_rng(0), (5, 30011), "float32"))
    room = guarded(np.zeros((5, 30020), np.float32))
    gemm.bind_elementwise("negf", x, out=room[:, offset : offset + 30011], threads=2)()
    assert_same(room, np.pad(-x, ((0, 0), (offset, 9 - offset))))


@pytest.mark.parametrize("size", [100, 300_000])
def test_a_bound_op_reads_current_contents_and_owns_its_arrays(size):
    lhs, out = np.zeros(size, np.int32), np.zeros(size, np.int32)
    run = gemm.bind_elementwise("muli", lhs, np.full(size, 3, np.int32), out=out, threads=2)
    gc.collect()
    lhs[:] = np.arange(size)
    run()
    assert_same(out, lhs * 3)


def test_a_call_keeps_no_array_alive():
    x = np.ones((3, 11), np.float32)
    gone = weakref.ref(x)
    gemm.elementwise("absf", x)
    del x
    assert gone() is None


def test_unsigned_operands_give_an_unsigned_result():
    assert_same(gemm.elementwise("divui", np.uint32([2**32 - 2]), 2**31), np.uint32([1]))


def test_wrong_code_is_refused_before_first_use(monkeypatch):
    monkeypatch.setitem(OPS, "xori", dataclasses.replace(OPS["xori"], generate=lambda a, b: a | b))
    steps = [{"name": "c", "op": "xori", "lhs": "a", "rhs": "b"}, {"name": "d", "op": "xori", "lhs": "c", "rhs": "a"}]
    a, out = np.ones(8, np.int32), np.zeros(8, np.int32)
    with pytest.raises(WrongResultError):
        gemm.Graph(steps)({"a": a, "b": a}, {"d": out})
    assert not out.any()


X = np.ones((4, 6), np.float32)


@pytest.mark.parametrize(
    ("arguments", "keywords", "field"),
    [
        (("powf", X, X), {}, "op"),
        (("addf", X), {}, "rhs"),
        (("negf", X, X), {}, "rhs"),
        (("addf", X, X.astype(np.float64)), {}, "rhs"),
        (("addf", X.astype(">f4"), X), {}, "lhs"),
        (("addi", [1], 0.5), {}, "rhs"),
        (("addi", [1], 2**32), {}, "rhs"),
        (("addf", X, "one"), {}, "rhs"),
        (("addf", X, [[1], [1, 2]]), {}, "rhs"),
        (("addf", X, X[:, :5]), {}, "rhs"),
        (("addf", X, X, X[:2].copy()), {}, "lhs"),
        (("addf", X, X, X.astype(np.int32)), {}, "out"),
        (("addf", X, X, [0.0]), {}, "out"),
        (("negf", X[:, :5], None, X[:, 1:]), {}, "out overlaps lhs"),
        (("addf", X, X[0], X), {}, "out overlaps rhs"),
        (("negf", X, None, np.broadcast_to(X.copy(), X.shape)), {}, "out is read-only"),
        (("negf", X, None, np.lib.stride_tricks.as_strided(X.copy(), strides=(4, 4))), {}, "out overlaps itself"),
        (("negf", X), {"threads": 0}, "threads"),
        (("negf", X), {"dtype": "int8"}, "dtype"),
        (("quantize", X), {}, "scale"),
        (("quantize", X), {"scale": 0}, "scale"),
        (("quantize", X), {"scale": 1, "zero_point": 128}, "zero_point"),
        (("quantize", X), {"scale": 1, "dtype": "int16"}, "dtype"),
        (("dequantize", [1]), {"scale": np.nan}, "scale"),
    ],
)
def test_bad_input_names_its_field(arguments, keywords, field):
    with pytest.raises((TypeError, ValueError), match=field):
        gemm.elementwise(*arguments, **keywords)
    assert (X == 1).all()

"""Grouped weights go wherever int8 weights go."""

import pickle

import numpy as np
import pytest

import gemm
from gemm import GroupedWeights, MatMul
from gemm.cpu import host
from gemm.isa import best, grouped
from gemm.reference import grouped_matmul
from gemm.spec import Encoding, InputError
from tests.grouped.cases import hard_rows

K, N = 64, 32
WEIGHTS = GroupedWeights.random(Encoding.named("Q4_0"), K, N)
A = np.random.default_rng(0).standard_normal((1, K), np.float32)
BIAS = np.arange(N)


def expected(a=A, weights=WEIGHTS, bias=None):
    return grouped_matmul(a, weights.values(), bias)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_may_be_half_batched_and_strided(dtype):
    a = hard_rows(np.random.default_rng(0), 10, 2 * K, dtype).reshape(2, 5, -1)
    a = a[..., :K] if dtype == np.float16 else a[..., ::-2]
    np.testing.assert_array_equal(MatMul(WEIGHTS)(a), expected(a), strict=True)


def test_an_op_is_bound_pickled_and_given_a_new_bias():
    op, a, c = MatMul(WEIGHTS), np.zeros_like(A), np.empty((1, N), np.float32)
    run = pickle.loads(pickle.dumps(op)).with_bias(BIAS).bind(a, c)
    a[:] = A
    run()
    np.testing.assert_array_equal(c, expected(bias=BIAS))
    assert op.weights is op.with_bias(1.5).weights is WEIGHTS
    assert op(A[:0]).shape == (0, N)


def test_an_epilogue_turns_the_biased_product():
    op = MatMul(WEIGHTS, bias=BIAS, epilogue=[{"op": "rope", "head_dim": 16}, {"op": "mulf", "rhs": 0.5}])
    turned = gemm.Rope()(expected(bias=BIAS).reshape(1, 2, 16), np.array([7]))
    np.testing.assert_array_equal(op(A, positions=[7]), turned.reshape(1, N) * np.float32(0.5))


def test_a_graph_stacks_the_products_of_one_encoding():
    weights = {"q": WEIGHTS, "k": GroupedWeights.random(WEIGHTS.encoding, K, 16)}
    weights["v"] = GroupedWeights.random(Encoding.named("Q8_0"), K, 16)
    graph = gemm.Graph([{"name": name, "op": MatMul(w), "a": "x"} for name, w in weights.items()])
    results = graph({"x": A})
    for name, w in weights.items():
        np.testing.assert_array_equal(results[name], expected(weights=w))
    assert len(graph.bind({"x": A}).log.lines) == 2


@pytest.mark.parametrize("cold", [False, True])
def test_a_tuned_plan_is_taken_up(cold):
    op = MatMul(WEIGHTS, threads=1)
    space = {"kernel": op.plan_for(1).kernel, "k_block": 32}
    result = op.tune(m=1, budget_s=0.2, space=space, cold=cold, store=False)
    np.testing.assert_array_equal(op(A), expected())
    assert op.plan.k_block == result.best.plan.k_block == 32


def test_a_set_without_kernels_of_its_own_gives_way_and_says_so(monkeypatch):
    own = best(host()).name
    if own == "portable":
        pytest.skip("no set comes after the portable one")
    monkeypatch.setattr(grouped, "METHODS", {"portable": grouped.METHODS["portable"]})
    weights = GroupedWeights.random(Encoding.named("nbits4-16h"), K, N)  # no other test has looked up its kernels
    plan = MatMul(weights).plan_for(1)
    assert plan.kernel.startswith("portable")
    assert plan.warnings == (f"{own} has no kernels for weights with group scales, so those of portable run.",)


@pytest.mark.parametrize(
    ("call", "field", "message"),
    [
        (lambda: MatMul(WEIGHTS, gemm.Accumulate()), "stage", "left out for Q4_0"),
        (lambda: MatMul(WEIGHTS, gemm.Dequantize(b_scale=2)), "stage", "left out"),
        (lambda: MatMul(WEIGHTS, BIAS), "stage", "bias="),
        (lambda: MatMul(np.ones((K, N), np.int8)), "stage", "must be Accumulate"),
        (lambda: MatMul(WEIGHTS, bias=BIAS[1:]), "bias", "one per column"),
        (lambda: MatMul(WEIGHTS, plan={"kernel": "portable_pairs_4x8"}), "kernel", "for Q4_0 weights"),
        (lambda: MatMul(WEIGHTS)(A.astype(np.int8)), "a", "float32 or float16 array for Q4_0"),
        (lambda: MatMul(WEIGHTS)(A[:, 1:]), "a", r"\[M, 64\]"),
        (lambda: MatMul(WEIGHTS)(A, a_scale=1), "a_scale", "each group"),
        (lambda: MatMul(WEIGHTS).tune(a_dtype="int8"), "a_dtype", "one of float32, float16"),
    ],
)
def test_what_belongs_to_int8_weights_is_refused(call, field, message):
    with pytest.raises(InputError, match=message) as refusal:
        call()
    assert refusal.value.field == field

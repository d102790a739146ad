"""What one lowering and one cache of calls give every op."""

import copy
import gc
import pickle
import signal
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gemm
from gemm import reference
from gemm.cpu import preset
from gemm.lower import At, Layer, ProductNode, StepNode, TensorType, calls, lower
from gemm.ops import product_of
from gemm.runtime import invocation
from gemm.spec import ROUNDINGS, Encoding
from gemm.steps import Step
from tests.engine.cases import full_range, reference_of
from tests.support import guarded

RNG = np.random.default_rng(0)
B = full_range(RNG, (40, 48), np.int8)
X = RNG.standard_normal((9, 40), np.float32)
STAGE = gemm.Dequantize(b_scale=0.01)
STEPS = [{"op": "rope", "head_dim": 16}, {"op": "addf", "rhs": "residual"}]


def test_a_program_needs_no_array_and_no_such_cpu():
    layer = Layer((768, 3072), Encoding(), STAGE)
    nodes = [ProductNode("h", layer, {"a": "x"}, threads=4), StepNode(Step("gelu", ("h",), "y"))]
    (launch,) = lower(nodes, {"x": TensorType.dense("float32", (128, 768))}, preset("graviton3")).launches
    assert "i8mm" in launch.plan.kernel
    assert (launch.workload.name, launch.workload.a_dtype, launch.threads) == ("gelu+dequantize", "float32", 4)
    assert {value.tensor for value in launch.arguments.values() if isinstance(value, At)} == {"x", "y"}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda op: pickle.loads(pickle.dumps(op))])
def test_an_op_that_has_been_used_can_be_copied(duplicate):
    product, heads = gemm.MatMul(B, STAGE, bias=np.ones(48)), X.reshape(9, 5, 8)
    product.tune(9, 1e-6, space={"k_block": 16}, a_dtype="float32", store=False)
    graph = gemm.Graph([{"name": "h", "op": product, "a": "x"}, {"name": "y", "op": "relu", "lhs": "h"}])
    for op, call in (
        (product, lambda op: op(X)),
        (gemm.MatMul(B, STAGE, epilogue=STEPS[:1]), lambda op: op(X)),
        (gemm.Rope(), lambda op: op(heads, range(9))),
        (graph, lambda op: op({"x": X})["y"]),
    ):
        expected = call(op)
        np.testing.assert_array_equal(call(duplicate(op)), expected)
    assert duplicate(product).plan_for(9).source == "tuned"


@pytest.mark.parametrize("batch", [(), (3,)])
def test_a_new_m_is_not_lowered_again_and_gives_the_same(batch, monkeypatch):
    op = gemm.MatMul(B, STAGE, threads=2, plan={"kernel": gemm.MatMul(B, STAGE).plan.kernel}, epilogue=STEPS)
    lowered, compile_ = [], calls.Calls.compile
    monkeypatch.setattr(calls.Calls, "compile", lambda *given: lowered.append(m) or compile_(*given))
    sizes = (50, 1, 2, 7, 16, 47, 49, 97, 1000, 40, 48, 3)  # the last are also another axis's size
    for m in sizes:
        a, residual = full_range(RNG, (*batch, m, 40), np.int8), RNG.standard_normal((*batch, m, 48), np.float32)
        keywords = {"a_scale": guarded(RNG.random(m, np.float32) + 1), "inputs": {"residual": guarded(residual)}}
        got = op(guarded(a), guarded(np.zeros_like(residual)), **keywords)
        np.testing.assert_array_equal(got, reference_of(op, a, **keywords))
        assert op.plan == op.plan_for(m, *batch)
    assert set(lowered) <= {50, 1, 40, 48, 3}


def test_a_known_form_is_still_checked():
    op, a, residual = (
        gemm.MatMul(B, STAGE, epilogue=STEPS[1:]),
        np.ones((9, 40), np.int8),
        np.ones((10, 48), np.float32),
    )
    out, frozen = np.zeros((9, 48), np.float32), np.zeros((9, 48), np.float32)
    frozen.flags.writeable = False
    good = {
        "a": a,
        "out": out,
        "a_scale": np.ones(9, np.float32),
        "a_zero_point": 0,
        "inputs": {"residual": residual[:9]},
    }
    for bad, message in (
        ({"a_scale": np.zeros(9, np.float32)}, "a_scale must be positive"),
        ({"a_zero_point": 128}, "a_zero_point must be from"),
        ({"out": frozen}, "out is read-only"),
        ({"out": residual[1:]}, "out overlaps residual"),
        ({"a": a[:8], "a_scale": np.ones(8, np.float32)}, "does not broadcast"),
    ):
        op(**good)
        with pytest.raises(ValueError, match=message):
            op(**good | bad)


def test_a_float16_a_gives_what_its_float32_values_give():
    op, halves = gemm.MatMul(B, STAGE), X.astype(np.float16)
    np.testing.assert_array_equal(op(guarded(halves)), op(halves.astype(np.float32)), strict=True)


def test_a_float_bias_adds_the_same_to_every_row_and_an_integer_one_warns():
    x, bias = X * np.geomspace(1, 100, 9, dtype=np.float32)[:, None], RNG.standard_normal(48, np.float32)
    op, expected = gemm.MatMul(B, STAGE, bias), gemm.MatMul(B, STAGE)(x) + bias
    np.testing.assert_array_equal(op(x), expected)
    np.testing.assert_array_equal(gemm.Graph([{"name": "y", "op": op, "a": "x"}])({"x": x})["y"], expected)
    np.testing.assert_array_equal(gemm.MatMul(B, STAGE, bias, epilogue=[{"op": "relu"}])(x), expected.clip(0))
    both = gemm.MatMul(np.stack([B, B]), STAGE, np.stack([bias, -bias]))(np.stack([x, x])[:, None])
    np.testing.assert_array_equal(both[:, 0], [expected, gemm.MatMul(B, STAGE)(x) - bias])
    with pytest.warns(UserWarning, match="Give a float bias"):
        gemm.MatMul(B, STAGE, np.full(48, 1000))(x)


def test_a_weights_scale_may_be_zero_or_negative():
    b, a = np.int8([[1, 3], [2, 4]]), np.int8([[2, 1]])
    for scales, expected in (([0.5, 0], [[2, 0]]), ([0.5, -0.25], [[2, -2.5]])):
        assert gemm.MatMul(b, gemm.Dequantize(a_scale=1.0, b_scale=scales))(a).tolist() == expected
    a, scales = full_range(RNG, (9, 40), np.int8), RNG.uniform(-1, 1, 48) * (np.arange(48) % 5 > 0)
    exact = (a.astype(float) @ B * scales / 500).clip(-128, 127)
    for rounding in ROUNDINGS:
        stage = gemm.Requantize(a_scale=1, b_scale=scales, c_scale=500, rounding=rounding)
        np.testing.assert_array_equal(got := gemm.MatMul(B, stage)(a), reference.matmul(a, B, stage))
        assert np.abs(got - exact).max() < 0.51


def test_ranges_of_the_windows_run_on_the_callers_threads():
    op = gemm.MatMul(B, STAGE, plan={"n_block": 16, "m_block": 4})
    x = RNG.standard_normal((70, 40), np.float32)
    graph = gemm.Graph([{"name": "h", "op": op, "a": "x"}, {"name": "y", "op": "relu", "lhs": "h"}])
    c, bound_graph = np.zeros((70, 48), np.float32), graph.bind({"x": x}, fuse=False)
    for run in (op.bind(x, c), bound_graph):
        assert run.windows[0] > 1
        with ThreadPoolExecutor(3) as threads:
            for launch, window in enumerate(run.windows):
                list(threads.map(run.run_range, range(window), range(1, window + 1), [launch] * window))
        with pytest.raises(ValueError, match=r"^end must be from"):
            run.run_range(0, run.windows[0] + 1)
    np.testing.assert_array_equal(c, op(x))
    np.testing.assert_array_equal(bound_graph.outputs["y"], c.clip(0))


def test_ctrl_c_ends_a_long_call_between_two_slices(monkeypatch):
    monkeypatch.setattr(invocation, "_FIRST_SLICE_WORK", 1000)
    monkeypatch.setattr(invocation, "_SLICE_S", 0)
    monkeypatch.setattr(invocation, "BRIEF_WORK", 0)
    a, c = full_range(RNG, (200, 40), np.int8), np.zeros((200, 48), np.int32)
    run = gemm.MatMul(B, gemm.Accumulate(), threads=1, plan={"m_block": 8}).bind(a, c)
    launch = invocation.Invocation._launch
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            invocation.Invocation, "_launch", lambda *given: (launch(*given), signal.default_int_handler(2, None))
        )
        run()
    assert c[0].any() and not c[-1].any()
    run()
    np.testing.assert_array_equal(c, a.astype(np.int32) @ B)


def test_the_quickest_call_keeps_what_it_reads_alive():
    a = full_range(RNG, (4, 40), np.int8)
    product = product_of(gemm.MatMul(B, gemm.Accumulate(), threads=1))
    run, alive = product.bind(product.arrays(a)).runs[0], weakref.ref(a)
    del a, product
    gc.collect()
    assert alive() is not None
    run()

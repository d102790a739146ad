"""op.tune on real kernels. Pins decide the winner, so that no test depends on a timing."""

import json

import numpy as np
import pytest

import gemm
from gemm import reference
from gemm.ops import Workbench, product_of
from gemm.tune import calibration, exchange, records
from gemm.tune.cold import ColdWeights
from gemm.tune.final import Final

RNG = np.random.default_rng(0)
B = RNG.integers(-128, 128, (200, 300), dtype=np.int8)
STAGE = gemm.Requantize(a_zero_point=3, a_scale=0.02, b_scale=0.01, c_scale=0.5)


@pytest.fixture(autouse=True)
def no_records():
    yield
    for record in records.list_records(trials=False):
        records.delete(record["id"])


def new_op(**options):
    return gemm.MatMul(B, STAGE, **{"threads": 1} | options)


def workload_of(op, m):
    return product_of(op).workload(m, 1, np.dtype(np.int8))


def stored(op, m, k_block, **options):
    """A winner with this k block, whatever the timings say."""
    result = op.tune(m=m, budget_s=1e-6, space={"k_block": k_block}, store=False, **options)
    return records.save(result)


@pytest.fixture
def conclusive(monkeypatch):
    """For tests of what becomes of a winner, which a busy machine must not leave undecided."""
    monkeypatch.setattr(Final, "conclusive", True)


def the_models(op, m, **changes):
    """A space of one plan."""
    plan = op.plan_for(m).to_dict()
    return {name: value for name, value in plan.items() if name not in ("source", "warnings")} | changes


def test_the_winner_serves_this_op_and_later_ones(conclusive):
    op, a = new_op(), RNG.integers(-128, 128, (40, 200), dtype=np.int8)
    op(a)
    assert op.plan.source == "model"
    result = op.tune(m=40, budget_s=0.5)
    assert np.array_equal(op(a), reference.matmul(a, B, STAGE))
    assert (op.plan, op.plan.source) == (result.best.plan, "tuned")
    assert not [trial for trial in result.trials if trial.status in ("wrong", "failed") or trial.plan.threads > 1]
    assert (new_op().plan_for(40), new_op().plan_for(40).source) == (result.best.plan, "tuned")
    assert new_op(plan={"n_block": 64}).plan_for(40).source == "caller"
    assert new_op(plan={"rule": "arm_gemm"}).plan_for(40).source == "arm_gemm"
    assert new_op(threads=2).plan_for(40).source == "model"
    assert "threads 1, not 2" in records.misses(workload_of(new_op(threads=2), 40))[0]
    assert gemm.MatMul(B, gemm.Accumulate(), threads=1).plan_for(40).warnings == ("tuned for requantize(gemmlowp)",)
    [record] = exchange.import_json(exchange.to_json([json.loads(json.dumps(result.to_dict()))]))
    assert record["id"] == result.record_id


def test_an_op_picks_among_its_plans_by_m():
    op, seen = new_op(), []
    results = op.tune(m=[1, 16, 128], budget_s=0.3, space={"k_block": 64}, store=False, progress=seen.append)
    assert [op.plan_for(m) for m in (1, 16, 128)] == [result.best.plan for result in results]
    assert op.plan_for(20).warnings == ("tuned for M=16",)
    assert op.plan_for(100).k_block == 64
    assert op.plan_for(48).source == "model"
    assert [progress.fraction for progress in seen] == sorted(progress.fraction for progress in seen)
    assert records.list_records() == []


@pytest.mark.parametrize(
    ("b", "stage", "options"),
    [
        (B.view(np.uint8), gemm.Accumulate(a_zero_point=200, b_zero_point=7), {}),
        (np.stack([B, B[::-1]]), STAGE, {"batch": 3, "cold": True}),
        (B, gemm.Dequantize(b_scale=0.01), {}),
        (B, gemm.Dequantize(b_scale=0.01), {"a_dtype": np.float32}),
    ],
)
def test_every_kind_of_op_is_checked_and_timed(b, stage, options):
    op = gemm.MatMul(b, stage, threads=1)
    result = op.tune(m=7, budget_s=0.05, space=the_models(op, 7), **options)
    assert result.trials[0].status == "winner"
    assert result.weights == ("cold" if options.get("cold") else "warm")
    assert op.plan_for(7, options.get("batch", 1)).source == "tuned"


def test_an_epilogue_stays_in_place_and_blocks_hold_whole_heads():
    epilogue = [{"op": "rope", "head_dim": 60}, {"op": "addf", "rhs": "residual"}]
    op = new_op(epilogue=epilogue)
    space = the_models(op, 9, n_block=[16, 300])
    result = op.tune(m=9, budget_s=0.3, space=space, cold=True)
    assert "rope(60)+addf" in result.workload
    assert all(trial.median_s or trial.status == "skipped" for trial in result.trials)
    assert all(trial.plan.n_block % 60 == 0 for trial in result.trials)
    records.save(result)
    assert new_op(epilogue=epilogue).plan_for(9).warnings == ("tuned with cold weights",)


def test_a_plan_cannot_pass_on_the_output_of_another():
    op = new_op()
    bench = Workbench(product_of(op), workload_of(op, 40))
    runner = bench.prepare(op.plan)
    runner.run()
    assert runner.is_exact()
    bench.c[0, 0, -1, -1] ^= 1
    assert not runner.is_exact()
    runner.run()
    assert not bench.prepare(op.plan).is_exact()


def test_cold_calls_read_another_copy_each_time():
    op, a, c = new_op(), np.ones((1, 200), np.int8), np.zeros((1, 300), np.int8)
    product = product_of(op)
    binding = product.bind(product.arrays(a) | {product.result: c})
    run, copies, (invocation,) = ColdWeights().rotate(binding), set(), binding.invocations
    for _ in range(10):
        run()
        copies.add(invocation.slots[invocation.slot("out0.b")])
    assert len(copies) == 10
    assert np.array_equal(c, reference.matmul(a, B, STAGE))


def test_ctrl_c_keeps_the_best_so_far_and_is_raised_again(conclusive):
    op = new_op()

    def interrupt(progress):
        if progress.best and progress.phase == "search":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        op.tune(m=[8, 64], budget_s=100, progress=interrupt)
    assert op.plan_for(8).source == "tuned"
    assert [(record["problem"]["m"], record["cancelled"]) for record in records.list_records()] == [(8, True)]


def test_a_tuning_too_short_to_show_anything_is_not_stored_and_displaces_no_winner():
    op = new_op()
    assert op.tune(m=8, budget_s=1e-6).record_id is None
    assert (op.plan_for(8).source, records.list_records()) == ("model", [])
    earlier = stored(new_op(), 8, 64)
    result = op.tune(m=8, budget_s=1e-6)
    assert (result.record_id, result.best.plan.k_block, records.list_records()) == (None, 64, [earlier])
    assert "the earlier winner stays" in result.verdict


def test_a_pinned_winner_that_did_not_beat_the_stored_one_does_not_replace_it(conclusive):
    earlier, op = stored(new_op(), 8, 64), new_op()
    assert op.tune(m=8, budget_s=1e-6, space={"k_block": 128}).record_id is None
    assert (op.plan_for(8).k_block, records.list_records()) == (128, [earlier])


def test_each_type_of_a_and_each_warmth_has_its_own_winner_and_others_take_the_nearest():
    def op():
        return gemm.MatMul(B, gemm.Dequantize(b_scale=0.01), threads=1)

    def plan_with(dtype):
        (caller := op())(np.ones((8, 200), dtype), a_scale=None if dtype == np.float32 else 1.0)
        return caller.plan.k_block, caller.plan.source, caller.plan.warnings

    stored(op(), 8, 64, cold=True)
    assert plan_with(np.float32) == (64, "tuned", ("tuned for int8 A", "tuned with cold weights"))
    stored(op(), 8, 128)
    stored(op(), 8, 192, a_dtype=np.float32)
    assert len(records.list_records()) == 3
    assert (plan_with(np.int8), plan_with(np.float32)) == ((128, "tuned", ()), (192, "tuned", ()))


def test_a_winner_outlives_the_code_that_it_was_timed_on():
    record = stored(new_op(), 8, 64)
    assert records.write(record | {"machine": record["machine"] | {"generator": "0"}})["id"] == record["id"]
    assert (new_op().plan_for(8).k_block, new_op().plan_for(8).warnings) == (64, ("timed on older code",))


def test_an_op_in_use_finds_a_winner_for_an_m_that_is_new_to_it():
    op = new_op()
    op(np.ones((20, 200), np.int8))
    stored(new_op(), 21, 64)
    op(np.ones((21, 200), np.int8))
    assert (op.plan.source, op.plan.k_block) == ("tuned", 64)


def test_a_stored_kernel_that_is_gone_falls_back_to_the_model():
    record = stored(new_op(), 8, 64)
    record["best"]["plan"]["kernel"] = "gone"
    records.write(record)
    assert new_op().plan_for(8).source == "model"


def test_a_full_disk_loses_only_the_record(monkeypatch, conclusive):
    def refuse(*args, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(records, "write_atomically", refuse)
    op = new_op()
    with pytest.warns(RuntimeWarning, match="No space"):
        assert op.tune(m=8, budget_s=1e-6).record_id is None
    assert op.plan_for(8).source == "tuned"


def test_calibration_is_stored_and_gives_the_roofline():
    rates = calibration.calibrate()
    assert calibration.stored_rates() == rates
    result = new_op().tune(m=128, budget_s=1e-6)
    assert result.roofline.bound_s >= result.problem.macs / rates.macs_per_s
    assert result.roofline.share == pytest.approx(result.roofline.bound_s / result.best.median_s)


@pytest.mark.parametrize(
    "options",
    [
        {"m": 0},
        {"m": []},
        {"m": "8"},
        {"m": 2**31 - 1},
        {"batch": -1},
        {"budget_s": 0},
        {"budget_s": float("nan")},
        {"budget_s": "5"},
        {"a_dtype": "int16"},
        {"cold": "yes"},
        {"progress": 1},
        {"space": [64]},
        {"space": {"n_block": 32}},
    ],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises((ValueError, TypeError), match=rf"^{next(iter(options))}\b"):
        new_op(plan={"n_block": 64}).tune(**options)

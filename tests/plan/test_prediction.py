import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemm.cpu import preset, presets
from gemm.plan import Rates, choose, estimate, predict, row_class
from gemm.spec import Problem, Workload
from gemmtune.planning import PlanRequest, plans_for

SIZE = st.integers(0, 16).flatmap(lambda bits: st.integers(1 << bits, 2 << bits))
GRAVITON3 = preset("graviton3")


@pytest.mark.parametrize("cpu", [each.cpu for each in presets()], ids=lambda cpu: cpu.name)
@settings(max_examples=8)
@given(
    sizes=st.fixed_dictionaries({"m": SIZE, "n": SIZE, "k": SIZE, "multi": st.sampled_from([1, 1, 5])}),
    threads=st.sampled_from([1, 3, None, 500]),
    cold=st.booleans(),
    a_dtype=st.sampled_from(["int8", "float32"]),
    tile=st.sampled_from([None, None, {"out_height": 8, "out_width": 12, "k_unroll": 4}]),
)
def test_no_prediction_beats_its_roofline_and_no_rule_beats_the_model(cpu, sizes, threads, cold, a_dtype, tile):
    reply = plans_for(PlanRequest(**sizes, cpu=cpu.name, threads=threads, cold=cold, a_dtype=a_dtype, tile=tile), None)
    model, *others = (plan.predicted_s for plan in (reply.plans.model, reply.plans.arm_gemm, reply.plans.arm_gemm_l1))
    assert min(others) >= model >= reply.roofline.least_s
    # The roofline itself, from the preset's own figures. Strassen's method may save an eighth.
    problem, cores = Problem(**sizes), min(threads or cpu.cores, cpu.cores)
    peak = cores * cpu.clock_hz * max(macs for _, macs in cpu.macs_per_cycle) * 8 / 7
    assert reply.roofline.least_s >= 0.999 * problem.macs / peak
    weight_bytes = problem.multi * problem.n * problem.k
    if cold or weight_bytes > 2 * (cpu.l3_bytes + cpu.cores * cpu.l2_bytes):
        bandwidth = min(cores * cpu.core_memory_bytes_per_s, cpu.memory_bytes_per_s)
        assert reply.roofline.least_s >= 0.999 * weight_bytes / bandwidth


@settings(max_examples=80)
@given(m=SIZE, n=SIZE, k=SIZE, cpu=st.sampled_from([each.cpu for each in presets()]), threads=st.sampled_from([1, 8]))
def test_the_plan_that_runs_is_estimated_no_slower_than_arm_gemms_blocks(m, n, k, cpu, threads):
    workload = Workload(Problem(row_class(m), n, k), threads=threads)
    ours = choose(workload, cpu)
    for rule in ("arm_gemm", "arm_gemm_l1"):
        theirs = choose(workload, cpu, rule=rule, overrides={"threads": ours.threads})
        assert estimate(workload, ours, cpu) <= estimate(workload, theirs, cpu)


def test_cores_share_the_memorys_bandwidth():
    prediction = predict(Workload(Problem(1, 128256, 4096)), GRAVITON3)
    assert (prediction.bound, prediction.roofline.least_s) == ("bandwidth", pytest.approx(2102e-6, rel=0.001))
    assert 1.001 < prediction.seconds / prediction.roofline.least_s < 1.2  # by the cost model, not by its floor


def test_smollm2_decodes_no_faster_than_a_raspberry_pi_5_can_read_it():
    layer = [(576, 576), (192, 576), (192, 576), (576, 576), (1536, 576), (1536, 576), (576, 1536)]
    workloads = [Workload(Problem(1, n, k), cold=True) for n, k in [*layer * 30, (49152, 576)]]
    assert 11.2e-3 < sum(predict(workload, preset("raspberry-pi-5")).seconds for workload in workloads) < 14e-3


def test_threads_grow_with_the_work():
    shapes = [(32, 64, 64), (64, 256, 256), (128, 768, 768), (1024, 4096, 4096)]
    tiny, small, middle, large = (choose(Workload(Problem(*shape)), GRAVITON3).threads for shape in shapes)
    assert 1 == tiny < small <= 12 < middle < large == 64


def test_a_fork_and_join_grows_with_the_threads():
    workload = Workload(Problem(128, 128, 32))
    blocks = {"kernel": "neon_dot_4x16", "m_block": 4, "n_block": 64}
    plans = (choose(workload, GRAVITON3, overrides=blocks | {"threads": threads}) for threads in (8, 64))
    few, many = (estimate(workload, plan, GRAVITON3) for plan in plans)
    assert many > 2 * few


def test_measured_rates_serve_both_the_prediction_and_the_roofline():
    workload = Workload(Problem(1, 4096, 4096), cold=True, threads=4)
    prediction = predict(workload, GRAVITON3, Rates(300e9, 70e9, 40e9, 2e9, 3e9))
    assert not prediction.roofline.predicted
    assert prediction.roofline.least_s == pytest.approx(4096**2 / 3e9, rel=0.01)
    assert prediction.seconds == pytest.approx(prediction.roofline.least_s, rel=0.15)


def test_four_bit_weights_are_read_in_about_half_the_time():
    body = {"m": 1, "n": 4096, "k": 4096, "cpu": "zen4", "cold": True, "a_dtype": "float32"}
    whole, halves = (plans_for(PlanRequest(**body, encoding=name), None) for name in ("int8", "q4_0"))
    assert halves.roofline.least_s / whole.roofline.least_s == pytest.approx(18 / 32, rel=0.01)
    assert halves.roofline.least_s <= halves.plans.model.predicted_s < 0.7 * whole.plans.model.predicted_s
    assert halves.plans.arm_gemm.packed_bytes == halves.plans.model.packed_bytes < 0.6 * 4096**2

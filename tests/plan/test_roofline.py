import pytest

from gemm.cpu import preset
from gemm.isa import find_kernel
from gemm.plan.roofline import roofline, roofline_for
from gemm.spec import Problem, Workload


def test_a_large_product_is_bound_by_arithmetic():
    line = roofline(Workload(Problem(1000, 1000, 1000)), 50e9, 10e9)
    assert (line.bound, line.traffic_bytes, line.ridge, line.predicted) == ("compute", 3_000_000, 10, False)
    assert (line.intensity, line.limit_gops, line.least_s) == pytest.approx((2000 / 3, 100, 0.02))


def test_one_row_is_bound_by_reading_the_weights():
    line = roofline(Workload(Problem(1, 1000, 1000)), 50e9, 10e9)
    assert line.bound == "bandwidth"
    assert (line.least_s, line.limit_gops) == pytest.approx((1_002_000 / 10e9, line.intensity * 10))


def test_batches_share_b_and_multis_do_not():
    line = roofline(Workload(Problem(2, 3, 5, batch=7, multi=11), a_dtype="float32", c_dtype="float16"), 1, 1)
    assert line.traffic_bytes == 11 * (15 + 14 * 5 * 4 + 14 * 3 * 2)


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf")])
def test_a_bad_rate_is_refused(rate):
    with pytest.raises(ValueError, match=r"^bytes_per_s"):
        roofline(Workload(Problem(1, 1, 1)), 1e9, rate)


def line_of(cpu, kernel, threads, problem=Problem(64, 64, 64), cold=False):  # noqa: B008
    return roofline_for(Workload(problem, cold=cold), find_kernel(kernel, cpu), threads, cpu)


def test_a_prediction_follows_the_instruction_and_the_threads():
    problem, cpu = Problem(1, 1 << 20, 4096), preset("graviton3")
    one, crowd = line_of(cpu, "neon_dot_1x64", 1, problem), line_of(cpu, "neon_i8mm_4x16", 1000, problem)
    assert one.predicted
    assert (one.peak_gops, one.bytes_per_s) == pytest.approx((2 * 64 * 2.6, cpu.core_memory_bytes_per_s))
    assert (crowd.peak_gops, crowd.bytes_per_s) == pytest.approx((64 * 2 * 128 * 2.6, cpu.memory_bytes_per_s))


def test_warm_weights_come_from_the_cache_that_holds_them_and_cold_ones_from_memory():
    cpu = preset("graviton3")
    small, middle, large = (line_of(cpu, "neon_dot_1x64", 1, Problem(1, n, 1024)) for n in (16, 512, 8192))
    assert small.bytes_per_s > middle.bytes_per_s > large.bytes_per_s > cpu.core_memory_bytes_per_s
    cold = line_of(cpu, "neon_dot_1x64", 1, Problem(1, 512, 1024), cold=True)
    assert cold.bytes_per_s == pytest.approx(cpu.core_memory_bytes_per_s, rel=0.01)


def test_cores_share_an_sme_unit():
    one, four = (line_of(preset("apple-m4"), "sme_mopa_32x32", threads) for threads in (1, 4))
    assert one.peak_gops == four.peak_gops == pytest.approx(4000, rel=0.01)


def test_strassens_method_has_a_higher_roof():
    plain, strassen = (line_of(preset("zen3"), name, 1) for name in ("avx2_madd_6x16", "avx2_strassen_4x48"))
    assert strassen.peak_gops == pytest.approx(plain.peak_gops * 8 / 7)


@pytest.mark.parametrize("m", [1, 1000])
def test_a_measured_time_never_passes_the_roof(m):
    line = roofline(Workload(Problem(m, 1000, 1000)), 50e9, 10e9)
    assert line.allowing(2 * line.least_s) == line
    raised = line.allowing(line.least_s / 2)
    again = roofline(Workload(Problem(m, 1000, 1000)), raised.peak_gops * 1e9 / 2, raised.bytes_per_s)
    assert raised.least_s == line.least_s / 2
    assert (again.least_s, again.limit_gops) == pytest.approx((raised.least_s, raised.limit_gops))

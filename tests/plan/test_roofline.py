import dataclasses

import pytest

from gemm.cpu import preset
from gemm.plan.roofline import predict, roofline
from gemm.spec import Problem


def test_a_large_product_is_bound_by_arithmetic():
    line = roofline(Problem(1000, 1000, 1000), 50e9, 10e9)
    assert (line.bound, line.traffic_bytes, line.ridge, line.predicted) == ("compute", 3_000_000, 10, False)
    assert (line.intensity, line.limit_gops, line.least_s) == pytest.approx((2000 / 3, 100, 0.02))


def test_one_row_is_bound_by_reading_the_weights():
    line = roofline(Problem(1, 1000, 1000), 50e9, 10e9)
    assert line.bound == "bandwidth"
    assert (line.least_s, line.limit_gops) == pytest.approx((1_002_000 / 10e9, line.intensity * 10))


def test_batches_share_b_and_multis_do_not():
    line = roofline(Problem(2, 3, 5, batch=7, multi=11), 1, 1, a_itemsize=4, c_itemsize=2)
    assert line.traffic_bytes == 11 * (15 + 14 * 5 * 4 + 14 * 3 * 2)


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf")])
def test_a_bad_rate_is_refused(rate):
    with pytest.raises(ValueError, match=r"^bytes_per_s"):
        roofline(Problem(1, 1, 1), 1e9, rate)


def test_a_prediction_follows_the_instruction_and_the_threads():
    problem, cpu = Problem(64, 64, 64), preset("graviton3")
    one, crowd = predict(problem, cpu, 1, {"neon", "dotprod"}), predict(problem, cpu, 1000)
    assert one.predicted
    assert (one.peak_gops, one.bytes_per_s) == pytest.approx((2 * 64 * 2.6, cpu.core_memory_bytes_per_s))
    assert (crowd.peak_gops, crowd.bytes_per_s) == pytest.approx((64 * 2 * 128 * 2.6, cpu.memory_bytes_per_s))


def test_cores_share_an_sme_unit():
    one, four = (predict(Problem(64, 64, 64), preset("apple-m4"), threads, {"sme"}) for threads in (1, 4))
    assert one.peak_gops == four.peak_gops == pytest.approx(4000, rel=0.01)


def test_there_is_no_prediction_without_figures():
    assert predict(Problem(1, 1, 1), dataclasses.replace(preset("zen3"), macs_per_cycle=()), 1) is None

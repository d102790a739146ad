import pytest

from gemm.cpu import preset, with_caches
from gemm.plan import RULES, Plan, choose, predict
from gemm.spec import Problem, Workload

N1 = preset("neoverse-n1")
MIB = 1 << 20


@pytest.mark.parametrize(
    ("blocks", "l1", "l2", "simulated"),
    [
        ((8192, 128, 36, 1, "columns"), "64K", "256K", (25.1, 10.0)),
        ((2048, 384, 36, 1, "columns"), "64K", "1M", (10.2, 3.6)),
        ((1024, 384, 36, 1, "columns"), "128K", "1M", (4.0, 3.6)),
        ((8192, 16, 18, 1, "rows"), "64K", "256K", (38.1, 22.5)),
        ((4096, 64, 12, 1, "columns"), "64K", "2M", (24.9, 9.3)),
    ],
)
def test_the_traffic_is_that_of_simulated_caches(blocks, l1, l2, simulated):
    """The MiB are those of `python -m bench.arm --caches`."""
    workload, plan = Workload(Problem(32, 384, 8192)), Plan("neon_dot_6x16", *blocks)
    traffic = predict(workload, with_caches(N1, l1, l2), plan=plan).traffic
    assert (traffic.l1_bytes / MIB, traffic.l2_bytes / MIB) == pytest.approx(simulated, rel=0.1)


@pytest.mark.parametrize("l1", ["32K", "64K", "128K"])
@pytest.mark.parametrize("l2", ["256K", "1M", "2M"])
def test_a_long_k_takes_in_no_more_than_under_arm_gemms_rules(l1, l2):
    workload, cpu = Workload(Problem(32, 768, 8192), threads=1), with_caches(N1, l1, l2)
    ours, *theirs = (predict(workload, cpu, plan=choose(workload, cpu, rule=rule)).traffic for rule in RULES)
    assert ours.l1_bytes <= 1.1 * min(each.l1_bytes for each in theirs)
    assert ours.l2_bytes <= 1.1 * min(each.l2_bytes for each in theirs)


def test_what_fits_a_cache_is_not_fetched_again():
    small, middle = (predict(Workload(Problem(16, n, 128), threads=1), N1).traffic for n in (64, 2048))
    assert small == (0, 0, 0)
    assert middle.l1_bytes >= 2048 * 128 and middle[1:] == (0, 0)


@pytest.mark.parametrize(
    ("k", "a_dtype", "stays"), [(288, "int8", True), (301, "int8", False), (4096, "int8", False), (288, "uint8", False)]
)
def test_a_is_read_where_it_lies_if_the_kernel_can_and_its_rows_spread_over_l1(k, a_dtype, stays):
    assert choose(Workload(Problem(784, 64, k), a_dtype, threads=1), N1).pack_a is not stays


@pytest.mark.parametrize("shape", [(128, 768, 768), (128, 768, 3072), (1024, 1024, 1024), (196, 256, 2304)])
def test_zen4_keeps_k_whole_as_its_timings_favour(shape):
    assert choose(Workload(Problem(*shape), threads=1), preset("zen4")).k_block == shape[2]

import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemm.cpu import preset, presets, with_caches
from gemm.plan import RULES, arm_gemm, choose, describe, tile_of
from gemm.spec import Problem, Workload

N1 = preset("neoverse-n1")
SIZE = st.one_of(st.integers(1, 70), st.integers(1, 70_000))


@settings(max_examples=300)
@given(
    problem=st.builds(Problem, SIZE, SIZE, SIZE, st.integers(1, 5), st.integers(1, 3)),
    cpu=st.sampled_from([each.cpu for each in presets()]),
    caches=st.tuples(*[st.sampled_from([None, 1, 4096, 2**30])] * 3),
    rule=st.sampled_from(RULES),
    threads=st.integers(1, 64),
    n_multiple=st.sampled_from([1, 6, 64, 80]),
)
def test_every_plan_is_whole_tiles_and_can_be_sent_back(problem, cpu, caches, rule, threads, n_multiple):
    cpu = with_caches(cpu, *caches)
    plan = choose(Workload(problem, threads=threads, n_multiple=n_multiple), cpu, rule=rule)
    tile = tile_of(plan, cpu)
    for block, multiple in [
        (plan.k_block, tile.k_unroll),
        (plan.n_block, tile.out_width),
        (plan.m_block, tile.out_height),
    ]:
        assert block > 0
        assert block % multiple == 0
    assert plan.n_block % n_multiple == 0
    assert 1 <= plan.threads <= threads
    again = choose(Workload(problem, n_multiple=n_multiple), cpu, overrides=describe(Workload(problem), plan, cpu))
    assert (again, again.source, again.warnings) == (plan, "caller", ())


@pytest.mark.parametrize("rule", arm_gemm.RULES)
def test_arm_gemms_rules_give_their_own_blocks(rule):
    problem = Problem(128, 4096, 8192)
    plan = choose(Workload(problem), N1, rule=rule)
    blocking = arm_gemm.blocking(rule, problem, tile_of(plan, N1), N1.l1_bytes, N1.l2_bytes)
    assert (plan.k_block, plan.n_block, plan.source) == (blocking.k_block, blocking.n_block, rule)
    assert choose(Workload(problem), N1, rule=rule, overrides={"n_block": 64}).n_block == 64


def test_an_unaligned_block_is_rounded_with_a_warning():
    plan = choose(
        Workload(Problem(64, 768, 768)), N1, overrides={"kernel": "neon_dot_4x16", "k_block": 100, "n_block": 17}
    )
    assert (plan.k_block, plan.n_block) == (112, 32)
    assert [warning.split(" is not")[0] for warning in plan.warnings] == ["k_block 100", "n_block 17"]


def test_the_model_follows_the_caches():
    problem, small = Problem(2048, 4096, 4096), dataclasses.replace(N1, l2_bytes=128 << 10, l3_bytes=0)
    scratch = [
        describe(Workload(problem), choose(Workload(problem, threads=1), cpu), cpu)["scratch_bytes"]
        for cpu in (small, N1)
    ]
    assert scratch[0] < small.l2_bytes < scratch[1]


@pytest.mark.parametrize("cpu", [N1, preset("zen3")], ids=lambda cpu: cpu.name)
def test_scratch_does_not_grow_with_m(cpu):
    for m in (10**3, 10**6, 10**9):
        problem = Problem(m, 768, 768)
        assert describe(Workload(problem), choose(Workload(problem, threads=1), cpu), cpu)["scratch_bytes"] < 8 << 20


def test_strassens_working_set_in_l1_is_one_widened_part_of_each_operand():
    cpu = next(each.cpu for each in presets() if each.cpu.features == {"avx2"})
    problem = Problem(128, 768, 768)
    plan = choose(Workload(problem), cpu, overrides={"kernel": "avx2_strassen_4x48", "k_block": 768})
    assert describe(Workload(problem), plan, cpu)["working_set"]["l1_bytes"] == 384 * (24 + 2) * 2

from hypothesis import given, settings
from hypothesis import strategies as st

from gemm.cpu import presets
from gemm.isa import find_kernel
from gemm.plan import choose, refit, row_class
from gemm.plan.values import ceil_div
from gemm.spec import Problem, Workload


def test_each_small_count_is_a_class_and_then_an_octave_has_two():
    assert sorted({row_class(rows) for rows in range(1, 129)}) == [*range(1, 9), 12, 16, 24, 32, 48, 64, 96, 128]
    assert all(rows <= row_class(rows) == row_class(row_class(rows)) < 1.5 * rows for rows in range(1, 3000))


@settings(max_examples=100)
@given(
    problem=st.builds(Problem, st.integers(1, 3000), st.integers(1, 5000), st.integers(1, 9000), st.integers(1, 3)),
    cpu=st.sampled_from([each.cpu for each in presets()]),
    threads=st.sampled_from([1, 2, None]),
)
def test_the_models_plan_is_that_of_its_class_refitted(problem, cpu, threads):
    rows = row_class(problem.rows)
    of_class = choose(Workload(Problem(rows, problem.n, problem.k), threads=threads), cpu)
    plan = refit(of_class, find_kernel(of_class.kernel, cpu), problem.rows)
    assert plan == choose(Workload(problem, threads=threads), cpu)
    assert plan.m_block <= of_class.m_block
    assert ceil_div(problem.rows, plan.m_block) <= ceil_div(rows, of_class.m_block)

import json
import math
import statistics

import pytest

from gemm.tune.space import checked_values
from gemm.tune.statistics import Speedup
from tests.tune.simulated import Machine, space_of

FEW = {"n_block": [64, 128, 256, 384, 768]}


def pinned_space(values=FEW):
    """A handful of plans, the model's among them."""
    model = space_of().model.to_dict()
    pins = {name: model[name] for name in ("kernel", "k_block", "m_block", "order", "pack_a", "prefetch")}
    return space_of(pins | {name: [model[name], *listed] for name, listed in values.items()})


def not_baselines(space):
    return [plan for plan in space.listed if plan not in space.baselines().values()]


def claims_a_difference(result):
    return result.improved or any(baseline.significant for baseline in result.baselines.values())


@pytest.mark.parametrize("call_s", [0.004, 0.03])
def test_equal_plans_are_called_different_in_at_most_5_of_100_trials(call_s):
    space = pinned_space()
    results = [Machine(lambda plan: call_s, seed=seed).tune(space) for seed in range(100)]
    assert all(result.conclusive for result in results)
    assert sum(map(claims_a_difference, results)) <= 5
    tie = next(result for result in results if not claims_a_difference(result))
    assert tie.best.plan == space.model
    assert tie.ties
    assert "within the noise" in tie.verdict


def test_a_true_gain_of_5_percent_is_found():
    space = pinned_space()
    better = not_baselines(space)[-1]
    results = [
        Machine(lambda plan: 0.002 / (1.05 if plan == better else 1), seed=seed).tune(space) for seed in range(50)
    ]
    found = [result for result in results if result.best.plan == better]
    assert len(found) >= 48
    speedups = [result.baselines["model"].speedup for result in found]
    assert sum(speedup.low < 1.05 < speedup.high for speedup in speedups) >= 45


def test_the_leaders_luck_does_not_make_later_trials_look_faster():
    class VeryNoisy(Machine):
        def disturbance(self):
            return math.exp(self.random.gauss(0, 0.2))

    space = space_of({"kernel": space_of().model.kernel})
    for seed in range(3):
        result = VeryNoisy(lambda plan: 0.001, seed=seed).tune(space, sweep=True)
        times = [trial.median_s for trial in result.trials if trial.status == "slower"]
        assert len(times) > 50
        assert 0.0009 < statistics.median(times) < 0.0012


def test_one_lucky_sample_does_not_win():
    default, rival = dict(enumerate([100, 101, 99])), dict(enumerate([97, 104, 103]))
    speedup = Speedup.of(rival, default, 0.95)
    assert not speedup.faster
    assert not speedup.slower


def landscape(kernel):
    """The model knows nothing of this: a kernel that it ranks low is the best, with small blocks and two threads."""

    def seconds(plan):
        blocks = 1 + 0.04 * abs(math.log2(plan.k_block / 192)) + 0.04 * abs(math.log2(plan.n_block / 96))
        return 0.002 * blocks * (1 if plan.kernel == kernel else 1.25) / (1.6 if plan.threads == 2 else 1)

    return seconds


def misjudged_kernel(space):
    rivals = [plan for plan in space.seeds() if plan.kernel != space.model.kernel]
    return [plan.kernel for plan in rivals if space.predict(plan) < 2 * space.predict(space.model)][-1]


def test_search_finds_what_the_model_misjudges():
    space = space_of(threads=4)
    kernel = misjudged_kernel(space)
    seconds = landscape(kernel)
    results = [Machine(seconds, seed=seed, compile_s=0.05).tune(space) for seed in range(10)]
    slowdowns = [seconds(result.best.plan) / (0.002 / 1.6) for result in results]
    assert statistics.median(slowdowns) < 1.03
    assert sum(result.best.plan.kernel == kernel for result in results) >= 9
    assert all(result.noise.level != "quiet" for result in results)


def test_the_result_explains_the_gain_and_fills_a_heat_map():
    space = space_of(threads=4)
    seconds = landscape(misjudged_kernel(space))
    result = Machine(seconds, noisy=False).tune(space)
    winner = result.best.plan
    threaded, tiled = space.steps_to(winner)
    assert (threaded.kernel, threaded.threads, tiled.kernel) == (space.model.kernel, 2, winner.kernel)
    assert result.gain.threads == pytest.approx(seconds(space.model) / seconds(threaded))
    assert result.gain.tile == pytest.approx(seconds(threaded) / seconds(tiled))
    assert result.gain.blocks == pytest.approx(seconds(tiled) / seconds(winner))
    assert set(result.baselines) == {"arm_gemm", "arm_gemm_real_caches", "acl_hybrid", "model"}
    assert (result.noise.level, winner.source) == ("quiet", "tuned")
    timed = [trial for trial in result.trials if trial.median_s]
    assert [trial.median_s for trial in timed] == pytest.approx([seconds(trial.plan) for trial in timed])
    assert len({(t.plan.k_block, t.plan.n_block) for t in timed if t.plan.kernel == winner.kernel}) >= 16
    assert json.loads(json.dumps(result.to_dict()))["best"]["plan"] == winner.to_dict()


@pytest.mark.parametrize(("budget_s", "call_s"), [(5, 0.001), (5, 0.03), (5, 0.4), (0.3, 0.0001), (0.3, 0.03)])
def test_budget_holds_with_compiles_and_slow_calls(budget_s, call_s):
    machine = Machine(lambda plan: call_s, compile_s=0.1)
    result = machine.tune(space_of(), budget_s)
    assert machine.now < 1.2 * budget_s
    assert result.elapsed_s == pytest.approx(machine.now)
    assert "model" in result.baselines


def test_quick_baselines_are_timed_even_when_compiling_took_the_whole_budget():
    result = Machine(lambda plan: 0.001, compile_s=0.5).tune(space_of(), 0.5)
    assert set(result.baselines) == {"arm_gemm", "arm_gemm_real_caches", "acl_hybrid", "model"}


def test_too_small_a_budget_keeps_the_default_and_says_so():
    space = space_of()
    result = Machine(lambda plan: 1.0 if plan == space.model else 0.5).tune(space, 0.3)
    assert not result.conclusive
    assert result.best.plan == space.model
    assert "too little time" in result.verdict
    assert result.noise.level == "unknown"


def test_a_wrong_or_failing_plan_is_listed_and_never_timed():
    space = pinned_space()
    wrong, failing = not_baselines(space)[-2:]

    def seconds(plan):
        if plan == failing:
            raise RuntimeError("no registers left")
        return 0.001 if plan == wrong else 0.004

    machine = Machine(seconds, wrong=lambda plan: plan == wrong)
    trials = {trial.plan: trial for trial in machine.tune(space).trials}
    assert (trials[wrong].status, trials[wrong].median_s) == ("wrong", None)
    assert (trials[failing].status, trials[failing].reason) == ("failed", "no registers left")
    assert machine.calls.count(wrong) == 1
    assert set(space.listed) <= set(trials)


def test_a_wrong_default_is_an_error():
    with pytest.raises(RuntimeError, match="differs from the reference"):
        Machine(lambda plan: 0.001, wrong=lambda plan: True).tune(space_of())


def test_losers_leave_early_and_the_report_uses_fresh_samples_only():
    space = pinned_space()
    slow = not_baselines(space)[-1]
    machine = Machine(lambda plan: 0.02 if plan == slow else 0.002, noisy=False)

    def halve_the_speed_for_the_final(progress):
        if progress.phase == "final":
            machine.noisy, machine.disturbance = True, lambda: 2

    result = machine.tune(space, progress=halve_the_speed_for_the_final)
    assert next(trial.samples for trial in result.trials if trial.plan == slow) <= 2
    assert result.best.median_s == pytest.approx(0.004)


def test_the_winner_is_not_slower_than_a_baseline_that_the_search_missed():
    space = space_of()
    hybrid = space.baselines()["acl_hybrid"]
    result = Machine(lambda plan: 0.02 if plan == hybrid else 0.03, noisy=False).tune(space)
    assert result.best.plan == hybrid


def test_pins_hold_even_against_a_faster_baseline():
    space = space_of({"k_block": 64, "n_block": [32, 48]})
    result = Machine(lambda plan: 0.004 if plan.k_block == 64 else 0.002).tune(space)
    assert result.best.plan.k_block == 64
    assert {trial.plan.k_block for trial in result.trials if trial.status == "slower"} == {64}
    assert "rule out a faster baseline" in result.verdict


def test_sweep_lists_every_point_of_the_grid():
    space = space_of({"kernel": space_of().model.kernel})
    grid = {(plan.k_block, plan.n_block) for plan in space.grid(space.model, fine=True)}
    for budget_s, all_timed in [(5, True), (0.2, False)]:
        trials = Machine(lambda plan: 0.001).tune(space, budget_s, sweep=True).trials
        assert grid <= {(trial.plan.k_block, trial.plan.n_block) for trial in trials}
        assert (grid <= {(t.plan.k_block, t.plan.n_block) for t in trials if t.median_s}) == all_timed


def test_time_in_the_progress_hook_is_off_the_budget():
    machine, seen = Machine(lambda plan: 0.002, noisy=False), []

    def slip_in_a_run(progress):
        machine.now += 1
        seen.append(progress.to_dict())

    result = machine.tune(space_of(), 2, slip_in_a_run)
    assert result.elapsed_s == pytest.approx(2, rel=0.05)
    assert result.best.high_s == pytest.approx(0.002)
    fractions = [progress["fraction"] for progress in seen]
    assert fractions == sorted(fractions)
    assert 20 < len(seen) <= 41
    assert seen[-1]["best"]["median_s"] == pytest.approx(0.002)


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_cancel_keeps_the_best_so_far(by_keyboard):
    space = space_of()
    machine = Machine(lambda plan: 0.003 if plan == space.model else 0.002, noisy=False)

    def cancel(progress):
        if by_keyboard and progress.trials > 10 and progress.phase == "search":
            raise KeyboardInterrupt
        return progress.trials > 10

    result = machine.tune(space, 100, cancel)
    assert result.cancelled
    assert result.improved
    assert machine.now < 2
    assert machine.search.interrupted == by_keyboard


@pytest.mark.parametrize(
    ("space", "field"),
    [
        ({"nblock": 64}, "nblock"),
        ({"n_block": []}, "space.n_block"),
        ({"n_block": 0}, "space.n_block"),
        ({"n_block": "64"}, "space.n_block"),
        ({"n_block": True}, "space.n_block"),
        ({"n_block": [[64]]}, "space.n_block"),
        ({"n_block": range(1, 10**12)}, "space.n_block"),
        ({"pack_a": 1}, "space.pack_a"),
        ({"n_block": range(1, 100), "k_block": range(1, 100)}, "combinations"),
    ],
)
def test_bad_values_are_refused_by_name(space, field):
    with pytest.raises(ValueError, match=field):
        checked_values(space)


@pytest.mark.parametrize("values", [{"threads": 2}, {"kernel": "none"}, {"order": "diagonal"}])
def test_values_that_cannot_run_are_refused_before_any_timing(values):
    with pytest.raises(ValueError, match=next(iter(values))):
        space_of(values)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("cancel_at", [0, 0.05, 1])
def test_a_holder_gives_way_only_to_a_plan_that_beat_it(seed, cancel_at):
    space = space_of()
    holder = space.vary(space.model, k_block=48, n_block=32)
    machine = Machine(lambda plan: 0.001 if plan == holder else 0.0015, seed=seed)
    result = machine.tune(space, 2, lambda progress: progress.fraction >= cancel_at, holder=holder)
    assert result.best.plan == holder
    slow = Machine(lambda plan: 0.002 if plan == holder else 0.001, seed=seed)
    assert slow.tune(space, 2, holder=holder).best.plan != holder

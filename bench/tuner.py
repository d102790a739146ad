"""How good the tuner's winners are, and how often it reports a difference that is not there.

python -m bench.tuner [--parts search noise] [--shapes MxNxK ...] [--threads N]. Exits with 1 if a target is missed.
"""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gemm.cpu import host
from gemm.ops import Workbench, product_of
from gemm.plan import Plan
from gemm.tune.arena import Budget
from gemm.tune.machine import this_machine
from gemm.tune.report import report
from gemm.tune.result import Result
from gemm.tune.search import Search
from gemm.tune.space import Space
from gemm.tune.statistics import Speedup
from gemm.tune.timing import Run
from gemmtune.race.contest import Contest
from gemmtune.race.shapes import SHAPES, Shape, parse_shape, shape_name

from . import exhaustive

_NOISE_SHAPES = [(64, 64, 64), (1, 2048, 2048), (16, 1024, 1024), (97, 333, 1001)]


@dataclass(frozen=True)
class Row:
    wall_s: float
    over_exhaustive: float  # the winner's time, as a ratio
    model_over_winner: float
    lost_to: list[str]


def _brief(plan: Plan) -> str:
    blocks = f"k{plan.k_block} n{plan.n_block} m{plan.m_block} t{plan.threads}"
    return f"{plan.kernel} {blocks} {plan.order}{'' if plan.pack_a else ' in place'} prefetch {plan.prefetch}"


def _meets(figure: str, met: bool, target: str) -> bool:
    print(f"{'ok    ' if met else 'MISSED'} {figure} (target: {target})")
    return met


def _judge(shape: Shape, threads: int, result: Result, wall_s: float, confidence: float, show_plans: bool) -> Row:
    contest = Contest.uniform(shape)
    op, c = contest.op(threads), contest.empty_c()

    def bind(plan: Plan) -> Run:
        return op.bind(contest.a, c, plan=plan)

    winner, call_s = result.best.plan, result.best.median_s
    baselines = {name: baseline.plan for name, baseline in result.baselines.items()}
    grid = exhaustive.grid(result.problem, threads)
    rival = exhaustive.fastest(grid, baselines["model"], bind, call_s)
    runs = {plan: bind(plan) for plan in (winner, rival, *baselines.values())}
    samples = exhaustive.side_by_side(runs, min(max(int(1 / len(runs) / call_s), 15), 300), call_s)
    speedups = {plan: Speedup.of(samples[winner], seconds, confidence) for plan, seconds in samples.items()}
    lost_to = [name for name, plan in baselines.items() if speedups[plan].slower]
    row = Row(wall_s, 1 / speedups[rival].median, speedups[baselines["model"]].median, lost_to)
    timed = sum(trial.median_s is not None for trial in result.trials)
    print(
        f"| {shape_name(shape)} | {wall_s:.2f} | {timed} | {len(grid)} | {row.over_exhaustive:.3f} "
        f"| {row.model_over_winner:.3f} | {result.noise.spread:.1%} | {', '.join(lost_to) or 'none'} |",
        flush=True,
    )
    if show_plans:
        for name, plan in (("model", baselines["model"]), ("winner", winner), ("exhaustive", rival)):
            print(f"    {name:>10}: {_brief(plan)}")
    return row


def search(shapes: list[Shape], threads: int, budget_s: float, show_plans: bool) -> bool:
    tuned = []
    for shape in shapes:  # all first, or the exhaustive search would have compiled the kernels for them
        op = Contest.uniform(shape).op(threads)
        start = time.perf_counter()
        tuned.append((shape, op.tune(m=shape[0], budget_s=budget_s, store=False), time.perf_counter() - start))
    print("| M×N×K | Took, s | Plans timed | Grid | Winner ÷ exhaustive | Model ÷ winner | Noise | Faster baselines |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    confidence = 1 - 0.05 / (4 * len(shapes))
    rows = [_judge(shape, threads, result, wall_s, confidence, show_plans) for shape, result, wall_s in tuned]

    longest = max(row.wall_s for row in rows)
    behind = statistics.geometric_mean(row.over_exhaustive for row in rows)
    uncancelled = statistics.geometric_mean(max(row.over_exhaustive, 1) for row in rows)
    model = [row.model_over_winner for row in rows]
    mean_model, losses = statistics.geometric_mean(model), sum(len(row.lost_to) for row in rows)
    targets = [
        (f"longest tuning {longest:.2f} s", longest <= 1.2 * budget_s, f"{1.2 * budget_s:g} s"),
        (f"winner ÷ exhaustive {behind:.3f}, or {uncancelled:.3f} with leads counted as 1", behind <= 1.03, "1.03"),
        (f"model ÷ winner {mean_model:.3f}, at worst {max(model):.3f}", mean_model <= 1.1, "1.10"),
        (f"significantly slower than a baseline {losses} times", losses == 0, "0"),
    ]
    return all([_meets(*target) for target in targets])  # noqa: C419, so that each is printed


def _make_noise() -> None:
    """Bursts of memory traffic and pauses, each up to 30 ms long."""
    rng, data = np.random.default_rng(0), np.zeros(64 << 20, np.uint8)
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        end = time.perf_counter() + rng.uniform(0, 0.03)
        while time.perf_counter() < end:
            data[rng.integers(60 << 20) :][: 4 << 20] += 1
        time.sleep(rng.uniform(0, 0.03))


@contextlib.contextmanager
def _noisy_neighbour() -> Iterator[None]:
    process = multiprocessing.get_context("spawn").Process(target=_make_noise, daemon=True)
    process.start()
    time.sleep(1)
    try:
        yield
    finally:
        process.kill()
        process.join()


def _tune_one_plan_under_every_name(shape: Shape, budget_s: float) -> Result:
    op = Contest.uniform(shape).op()
    workload = product_of(op).workload(shape[0], 1, np.dtype(np.int8))
    bench, only = Workbench(product_of(op), workload), op.plan_for(shape[0])
    bench.prepare(only)
    tuning = Search(Space(workload, host()), lambda _: bench.prepare(only), Budget(budget_s))
    return report(tuning, tuning.run(), this_machine())


def noise(trials: int, budget_s: float) -> bool:
    with _noisy_neighbour():
        shapes = (_NOISE_SHAPES[trial % len(_NOISE_SHAPES)] for trial in range(trials))
        results = [_tune_one_plan_under_every_name(shape, budget_s) for shape in shapes]
    claims = sum(r.improved or any(baseline.significant for baseline in r.baselines.values()) for r in results)
    able = sum(result.conclusive for result in results)
    spread = statistics.median(result.noise.spread for result in results)
    figure = f"one plan under many names: {claims} claims in {able} conclusive trials of {trials}, noise {spread:.1%}"
    return _meets(figure, able > 0 and claims <= 0.05 * able, "5 in 100")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=("search", "noise"), default=("search", "noise"))
    parser.add_argument("--shapes", nargs="+", type=parse_shape, default=SHAPES, metavar="MxNxK")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--budget", type=float, default=5, help="seconds for each shape")
    parser.add_argument("--plans", action="store_true", help="also print each shape's plans")
    parser.add_argument("--trials", type=int, default=100, help="of the noise part")
    parser.add_argument("--trial-budget", type=float, default=0.4, help="seconds for each trial")
    options = parser.parse_args()
    print(f"{host().name}, {this_machine()['isa']}, threads: {options.threads}")
    met = True
    with tempfile.TemporaryDirectory() as empty:
        os.environ["GEMMTUNE_HOME"] = empty  # the budget must pay for compiling and calibrating
        if "search" in options.parts:
            met &= search(options.shapes, options.threads, options.budget, options.plans)
        if "noise" in options.parts:
            met &= noise(options.trials, options.trial_budget)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

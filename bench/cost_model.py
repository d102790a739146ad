"""How well the cost model chooses and predicts on this machine: `python -m bench.cost_model [--fit]`.

For each shape, the model rule's plan is timed on one thread in turns with its plan for each other kernel, and with
random blockings. --fit prints this kind of core's costs for gemm/cpu/presets.toml.
"""

import argparse
import dataclasses
import random
from statistics import geometric_mean

import numpy as np

import gemm
from gemm.cpu import host, with_figures
from gemm.isa import best, usable
from gemm.plan import Plan, Rates, ceil_div, choose, estimate
from gemm.plan.rates import cycle_seconds
from gemm.runtime.probe import peak_loops
from gemm.spec import Problem, Workload
from gemm.tune import calibration
from gemmtune.race.contest import Contest
from gemmtune.race.shapes import Shape, shape_name
from gemmtune.race.turns import take_turns

from .fitting import Call, as_toml, fitted, modelled_cycles

_SHAPES: list[Shape] = [
    (1, 2048, 2048), (1, 576, 1536), (4, 1024, 2048), (16, 2048, 2048), (24, 1536, 384), (128, 512, 3072),
    (384, 1024, 1024), (1536, 64, 576), (192, 256, 2304), (96, 333, 1001), (32, 768, 8192), (256, 2048, 128),
]  # fmt: skip
_ALSO_AS_FLOATS: list[Shape] = [(8, 576, 576), (64, 64, 64), (64, 1536, 576), (128, 384, 384), (768, 64, 288)]
_RANDOM_PLANS = 16


def _plans(workload: Workload) -> list[Plan]:
    """The model rule's comes first."""
    cpu, problem, draw = host(), workload.problem, random.Random(0)
    by_kernel = [choose(workload, cpu, overrides={"kernel": kernel.name}) for kernel in usable(best(cpu))]
    by_kernel = sorted(by_kernel, key=lambda plan: estimate(workload, plan, cpu))[:5]
    plans = [choose(workload, cpu), *by_kernel]
    for _ in range(_RANDOM_PLANS):
        fields = {
            "kernel": draw.choice(by_kernel).kernel,
            "k_block": ceil_div(problem.k, draw.choice([1, 1, 1, 2, 4, 8])),
            "n_block": draw.choice([64, 128, 256, 512, problem.n]),
            "m_block": max(ceil_div(problem.m, draw.choice([1, 1, 2, 4, 8])), 12),
            "order": draw.choice(["rows", "columns"]),
        }
        plans.append(choose(workload, cpu, overrides=fields))
    return list(dict.fromkeys(plans))


def timed(shape: Shape, as_floats: bool, rounds: int) -> tuple[Workload, dict[Plan, float], Rates]:
    """The clock drifts, so the peak is timed in the same turns. So is an empty call, which is taken off."""
    contest = Contest.uniform(shape)
    workload, op, a, c = contest.workload(1), contest.op(), contest.a, contest.empty_c()
    if as_floats:
        workload = Workload(Problem(*shape), "float32", stage="dequantize", c_dtype="float32", threads=1)
        op = gemm.MatMul(op.weights, gemm.Dequantize(b_scale=contest.b_scale), threads=1)
        a, c = np.random.default_rng(0).standard_normal(a.shape, np.float32), c.astype(np.float32)
    plans, empty, (peak, macs) = _plans(workload), Contest.uniform((1, 16, 16)), peak_loops(best(host()))[0]
    runs = [peak, empty.op().bind(empty.a, empty.empty_c()), *(op.bind(a, c, plan=plan) for plan in plans)]
    turns = take_turns(dict(enumerate(runs)), rounds, turn_s=0.0005)
    peak_s, empty_s, *seconds = (float(np.quantile(times, 0.2)) for times in turns.values())
    rates = dataclasses.replace(calibration.calibrate(), macs_per_s=macs / peak_s)
    return workload, {plan: each - empty_s for plan, each in zip(plans, seconds, strict=True)}, rates


def _without_stalls(workload: Workload, plan: Plan, seconds: float, rates: Rates) -> Call:
    cycle_s = cycle_seconds(host(), rates)
    stalls = estimate(workload, plan, host(), rates) / cycle_s - modelled_cycles(workload, plan, host())
    return Call(workload, plan, seconds / cycle_s - stalls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--fit", action="store_true")
    args, behind, ratios, calls = parser.parse_args(), [], [], []
    print("| M×N×K | A | Plans | Chosen plan's time / least | Predicted / measured |\n|---|---|--:|--:|--:|")
    for shape, as_floats in [(s, False) for s in _SHAPES + _ALSO_AS_FLOATS] + [(s, True) for s in _ALSO_AS_FLOATS]:
        workload, seconds, rates = timed(shape, as_floats, args.rounds)
        plan = next(iter(seconds))
        behind.append(seconds[plan] / min(seconds.values()))
        ratios.append(estimate(workload, plan, host(), rates) / seconds[plan])
        print(f"| {shape_name(shape)} | {workload.a_dtype} | {len(seconds)} | {behind[-1]:.3f} | {ratios[-1]:.2f} |")
        if workload.problem.m > 4:  # the others mostly wait for B
            calls += [_without_stalls(workload, *each, rates) for each in seconds.items()]
    print(
        f"\n{host().name}: the plan takes {geometric_mean(behind):.3f} of the least time, {max(behind):.3f} at worst."
    )
    print(f"Predictions are {min(ratios):.2f} to {max(ratios):.2f} of the measured times.")
    if args.fit:
        core = with_figures(host())
        print(as_toml(core.name, fitted(calls, core)))


if __name__ == "__main__":
    main()

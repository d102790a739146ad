"""How near one thread comes to this core's ceilings, and how that holds as the product grows."""

import argparse

import numpy as np

from gemm.cpu import host
from gemm.isa import best
from gemm.runtime.probe import Loop, peak_loops, read_loops
from gemmtune.race.contest import Contest
from gemmtune.race.shapes import SHAPES, Shape, shape_name
from gemmtune.race.turns import speedup, take_turns

_LARGE_MACS = 10**9
_USUAL: Shape = (128, 768, 768)


def _loop(shape: Shape, tune_s: float, batch: int = 1) -> Loop:
    contest = Contest.uniform(shape)
    op, a, c = contest.op(), contest.a.reshape(batch, -1, shape[2]), contest.empty_c().reshape(batch, -1, shape[1])
    if tune_s:
        op.tune(m=a.shape[1], budget_s=tune_s, batch=batch, store=False)
    return op.bind(a, c), contest.operations // 2


def _share(ours: Loop, ceilings: list[Loop], rounds: int) -> tuple[float, float]:
    """Our rate over the best ceiling's, and that ceiling's work per second."""
    loops = [ours, *ceilings]
    seconds = take_turns({index: run for index, (run, _) in enumerate(loops)}, rounds)
    costs = [seconds[index] / work for index, (_, work) in enumerate(loops)]
    return min((speedup(costs[0], cost), 1 / float(np.median(cost))) for cost in costs[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", type=float, default=2, help="seconds for each shape")
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()
    print("| M×N×K | Compared with | Share |\n|---|---|--:|")
    for shape in SHAPES:
        if np.prod(shape) >= _LARGE_MACS:
            share, rate = _share(_loop(shape, args.tune), peak_loops(best(host())), args.rounds)
            print(
                f"| {shape_name(shape)} | the fastest exact register-only loop, {2e-9 * rate:.0f} GOP/s | {share:.0%} |"
            )
        elif shape[0] == 1:
            share, rate = _share(_loop(shape, args.tune), read_loops(shape[1] * shape[2]), args.rounds)
            print(f"| {shape_name(shape)} | reading a buffer of B's size, {1e-9 * rate:.0f} GB/s | {share:.0%} |")
    usual, (m, n, k) = _loop(_USUAL, args.tune), _USUAL
    others = {shape_name(shape): _loop(shape, args.tune) for shape in ((10 * m, n, k), (m, 10 * n, k), (m, n, 10 * k))}
    others[f"{m // 2} batches of {shape_name((2, n, k))}"] = _loop(_USUAL, args.tune, batch=m // 2)
    for name, loop in others.items():
        print(f"| {name} | the rate of {shape_name(_USUAL)} | {_share(loop, [usual], args.rounds)[0]:.0%} |")


if __name__ == "__main__":
    main()

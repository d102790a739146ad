"""From the samples of a search to its result."""

import dataclasses
import math
import statistics
from typing import Any

from gemm.plan.values import Plan
from gemm.tune.arena import Entrant
from gemm.tune.calibration import roofline_of
from gemm.tune.final import Final
from gemm.tune.result import Baseline, Gain, Noise, Result, RooflineShare, Timed, Trial
from gemm.tune.search import Search
from gemm.tune.statistics import Interval, relative_spread
from gemm.tune.timing import Timing


def report(search: Search, final: Final, machine: dict[str, Any]) -> Result:
    space, workload = search.space, search.space.workload
    contenders = [final.default, *final.challengers]
    winner = final.winner(
        [
            e
            for e in final.compared
            if (e in contenders and e is not final.holder) or e is final.default or space.allows(e.plan)
        ]
    )
    best = _timed(winner, dataclasses.replace(winner.plan, source="tuned"))
    differs = {entrant: final.speedup(winner, entrant) for entrant in final.compared if entrant is not winner}
    roofline = None
    if space.rates:
        line = roofline_of(workload, best.plan, space.cpu, space.rates, best.median_s)
        roofline = RooflineShare(line.least_s / best.median_s, line.least_s, line.bound)
    spread = statistics.median(relative_spread(list(entrant.final.values())) for entrant in contenders)
    level = "quiet" if spread < 0.01 else "moderate" if spread < 0.05 else "noisy"
    baselines = _baselines(search, final, winner)
    return Result(
        verdict=_verdict(search, final, winner, baselines),
        problem=space.problem,
        workload=workload.name,
        a_dtype=workload.a_dtype,
        encoding=workload.encoding.name,
        threads=space.threads,
        weights="cold" if workload.cold else "warm",
        machine=machine,
        cancelled=search.arena.cancelled,
        improved=winner is not final.default and final.speedup(winner, final.default).faster,
        conclusive=final.conclusive,
        gops=2 * space.problem.macs / best.median_s / 1e9,
        best=best,
        ties=tuple(_timed(entrant) for entrant, speedup in differs.items() if not (speedup.faster or speedup.slower)),
        baselines=baselines,
        gain=_gain(search, final, winner),
        noise=Noise(spread, level if final.conclusive else "unknown"),
        roofline=roofline,
        trials=_trials(search, final, winner),
        budget_s=search.budget.total_s,
        elapsed_s=search.budget.spent_s(),
    )


def _timed(entrant: Entrant, plan: Plan | None = None) -> Timed:
    return Timed(plan or entrant.plan, **vars(Timing.of(list(entrant.final.values()))))


def _baselines(search: Search, final: Final, winner: Entrant) -> dict[str, Baseline]:
    baselines = {}
    for name, plan in search.baselines.items():
        entrant = search.arena.entrants.get(plan)
        if entrant and entrant in final.compared:
            speedup = final.speedup(winner, entrant)
            baselines[name] = Baseline(
                **vars(_timed(entrant, plan)),
                speedup=Interval(speedup.median, speedup.low, speedup.high),
                significant=speedup.faster or speedup.slower,
            )
    return baselines


def _gain(search: Search, final: Final, winner: Entrant) -> Gain | None:
    """Go from the cost model's plan to the winner by threads, then tile, then blocks, and credit each with its step."""
    plans = (search.space.model, *search.space.steps_to(winner.plan), winner.plan)
    path = [entrant for plan in plans if (entrant := search.arena.entrants.get(plan)) and entrant.final]
    if len(path) < len(plans) or path[0] is winner:
        return None
    threaded, tiled, total = (final.speedup(entrant, path[0]).median for entrant in path[1:])
    return Gain(threads=threaded, tile=tiled / threaded, blocks=total / tiled)


def _trials(search: Search, final: Final, winner: Entrant) -> tuple[Trial, ...]:
    """The winner, the finalists, the other timed plans and the rest, each from the fastest."""
    # Plans met the machine at different times, so each is given as the winner's time × its ratio to the winner.
    winner_s = statistics.median(winner.final.values())

    def in_final_s(entrant: Entrant) -> float:
        return winner_s * final.speedup(winner, entrant).median

    anchor = winner if winner.logs else final.default
    scale = in_final_s(anchor) / math.exp(anchor.score)

    def outcome(entrant: Entrant) -> tuple[str, str, float | None, int]:
        if entrant.dropped:
            return *entrant.dropped, None, 0
        if entrant.final:
            status = "winner" if entrant is winner else "finalist"
            return status, "", in_final_s(entrant), len(entrant.final)
        if entrant.logs:
            return "slower", "behind the leaders in the search", scale * math.exp(entrant.score), len(entrant.logs)
        return "skipped", "cancelled before it was timed", None, 0

    entrants, predict = search.arena.entrants, search.space.predict
    trials = [Trial(plan, *outcome(entrant), predict(plan), entrant.compile_s) for plan, entrant in entrants.items()]
    trials += [
        Trial(plan, "skipped", "cancelled" if search.arena.cancelled else reason, None, 0, predict(plan), 0.0)
        for plan, reason in search.untried.items()
        if plan not in entrants
    ]
    rank = {"winner": 0, "finalist": 1, "slower": 2}
    return tuple(sorted(trials, key=lambda trial: (rank.get(trial.status, 3), trial.median_s or trial.predicted_s)))


def _verdict(search: Search, final: Final, winner: Entrant, baselines: dict[str, Baseline]) -> str:
    default = (
        "the cost model's plan" if final.default.plan == search.space.model else "the default among the listed values"
    )
    timed = sum(bool(entrant.logs or entrant.final) for entrant in search.arena.entrants.values())
    if winner is final.holder and winner is not final.default and not final.speedup(winner, final.default).faster:
        shown = (
            "No plan was shown to be faster" if final.conclusive else "There was too little time to tell plans apart"
        )
        finding = f"{shown}, so the earlier winner stays"
    elif winner is not final.default:
        speedup = final.speedup(winner, final.default)
        finding = f"The winner is {speedup.median:.2f}× as fast as {default} ({speedup.low:.2f} to {speedup.high:.2f})"
    elif not final.conclusive:
        finding = f"There was too little time to tell plans apart, so {default} stays"
    elif timed == 1:
        finding = f"No other plan was timed, so {default} stays"
    else:
        finding = f"Any gain from the {timed} plans timed is within the noise, so {default} stays"
    if ahead := [name for name, baseline in baselines.items() if baseline.significant and baseline.speedup.high < 1]:
        finding += f", but the listed values rule out a faster baseline ({', '.join(ahead)})"
    if search.is_sweep:
        finding += _unswept(search)
    weights = "cold" if search.space.workload.cold else "warm"
    return f"{finding}; {weights} weights{', cancelled early' if search.arena.cancelled else ''}."


def _unswept(search: Search) -> str:
    entrants = search.arena.entrants.values()
    timed = {(each.plan.k_block, each.plan.n_block) for each in entrants if each.logs or each.final}
    cells = timed | {(plan.k_block, plan.n_block) for plan in search.untried}
    return f"; the sweep timed only {len(timed)} of {len(cells)} cells" if timed != cells else ""

"""One product, raced: every contestant gets the same data, is checked, and is timed in turns with the others.

Packing and compiling are outside the timing for everyone; preparing A is inside.
"""

from collections.abc import Callable, Iterable

import numpy as np

from gemm.cpu import host
from gemm.plan import choose, predict
from gemm.tune import calibration

from ..schemas.plan import PlanReply
from .contest import Contest
from .peers import PEERS, prepare_all
from .report import PeerTime, Row
from .turns import speedup, take_turns

_REST_S = 0.06  # until the last contestant's threads have stopped spinning


def race(contest: Contest, threads: int, tune_s: float, rounds: int, peer_names: Iterable[str] = PEERS) -> Row:
    """Stored winners are neither used nor changed."""
    op, workload, exact = contest.op(threads), contest.workload(threads), contest.exact()
    untuned = choose(workload, host())
    plan = op.tune(m=len(contest.a), budget_s=tune_s, store=False).best.plan if tune_s else untuned
    runs: dict[object, Callable[[], object]] = {}
    error_steps = 0
    for each in dict.fromkeys((plan, untuned)):
        a, c = np.zeros_like(contest.a), contest.empty_c()
        runs[each] = op.bind(a, c, plan=each)
        a[:] = contest.a  # only now, to show that binding did none of the work
        runs[each]()
        error_steps = max(error_steps, _error_steps(c, exact))
    peers, absent = prepare_all(contest, threads, peer_names)
    errors = {name: _error_steps(peer.result(), exact) for name, peer in peers.items()}
    runs |= {name: peer.run for name, peer in peers.items()}
    seconds = take_turns(runs, rounds, rest_s=_REST_S * (threads > 1))
    medians = {name: float(np.median(times)) for name, times in seconds.items()}
    return Row(
        shape=contest.shape,
        threads=threads,
        plan=PlanReply(**plan.to_dict()),
        median_s=medians[plan],
        untuned_s=medians[untuned],
        predicted_s=predict(workload, host(), calibration.calibrate(), plan).seconds,
        gops=contest.operations / medians[plan] / 1e9,
        error_steps=error_steps,
        peers=[
            PeerTime(name=name, median_s=medians[name], ratio=speedup(seconds[plan], seconds[name]), error_steps=error)
            for name, error in errors.items()
        ],
        absent=absent,
    )


def _error_steps(result: np.ndarray, exact: np.ndarray) -> int:
    return int(np.abs(result - exact).max())

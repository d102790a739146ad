"""`MatMul.tune`, and the winners that an op uses afterwards."""

from __future__ import annotations

import dataclasses
import math
import numbers
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from gemm.cpu import host
from gemm.plan import Plan, choose
from gemm.spec import Problem, Requantize, Workload, checks
from gemm.spec.errors import BadTypeError, BadValueError
from gemm.tune import calibration, records
from gemm.tune.arena import Budget
from gemm.tune.machine import this_machine
from gemm.tune.report import report
from gemm.tune.result import Result
from gemm.tune.search import ProgressHook, Search
from gemm.tune.space import PARAMETERS, Space, checked_values

from .workbench import Workbench, checked_a_type, require_tunable

if TYPE_CHECKING:
    from .matmul import MatMul

MOST_SIZES = 64
MOST_BUDGET_S = 24 * 3600
PROBE_FROM_S = 2.0  # a shorter budget is not spent on calibration


def workload(op: MatMul) -> str:
    """What is done besides the product. It shifts the best plan, so each workload has its own winner."""
    name = type(op.stage).__name__.lower()
    if op.epilogue:
        name = f"{op.epilogue}+{name}"
    elif isinstance(op.stage, Requantize):
        name += f"({op.stage.rounding})"
    return name + ("" if _is_symmetric(op) else " b_zero_point")


def _is_symmetric(op: MatMul) -> bool:
    return bool(np.all(np.asarray(op.stage.b_zero_point) == 128 * (op.weights.dtype == np.uint8)))


def stored_plan(op: MatMul, problem: Problem, overrides: Mapping[str, Any]) -> Plan | None:
    """The winner for `overrides` to start from. A rule or another kernel brings its own blocks."""
    if "rule" in overrides or overrides.keys() >= PARAMETERS.keys():
        return None
    winner = _winner(op, problem)
    return winner if winner and overrides.get("kernel", winner.kernel) == winner.kernel else None


def _winner(op: MatMul, problem: Problem) -> Plan | None:
    """The op's own winner for this M; else a stored one; else its own for the nearest M within a factor of two."""
    n_multiple = op._output.n_multiple
    try:
        if own := op._tuned.get(problem):
            return dataclasses.replace(choose(Workload(problem), host(), base=own), warnings=own.warnings)
        if record := records.find(problem, workload(op), op.threads):
            return records.plan_of(record, host(), n_multiple)
        distances = {near: abs(math.log2(near.m / problem.m)) for near in op._tuned if near.batch == problem.batch}
        if distances and distances[nearest := min(distances, key=distances.__getitem__)] < 1:
            plan = choose(Workload(problem, n_multiple=n_multiple), host(), base=op._tuned[nearest])
            return dataclasses.replace(plan, warnings=(f"tuned for M={nearest.m}",))
    except ValueError:  # the winner's kernel is gone, or has failed its first-use check
        pass
    return None


def misses(op: MatMul, m: int, batch: int = 1) -> list[str]:
    """Why each stored winner for this shape does not serve the op."""
    return records.misses(_problems(op, [m], batch)[0], workload(op), op.threads)


def tune(
    op: MatMul,
    m: int | Sequence[int],
    budget_s: float,
    *,
    batch: int = 1,
    a_dtype: DTypeLike | None = None,
    space: Mapping[str, Any] | None = None,
    sweep: bool = False,
    cold: bool = False,
    store: bool = True,
    progress: ProgressHook | None = None,
) -> Result | list[Result]:
    several = isinstance(m, list | tuple | range) or (isinstance(m, np.ndarray) and m.ndim == 1)
    problems = _problems(op, m if several else [m], batch)
    _check_options(budget_s, progress, sweep=sweep, cold=cold, store=store)
    values, a_type = _pins(op, space), checked_a_type(op, a_dtype)
    for problem in problems:
        require_tunable(op, problem, a_type)

    results: list[Result] = []
    for index, problem in enumerate(problems):
        left_s = budget_s - sum(result.elapsed_s for result in results)
        budget = Budget(max(left_s / (len(problems) - index), budget_s / len(problems) / 2))
        rates = calibration.calibrate() if budget.total_s >= PROBE_FROM_S else calibration.stored_rates()
        plans = Space(problem, host(), op.threads, rates, values, cold, op._output.n_multiple, _is_symmetric(op))
        bench = Workbench(op, problem, a_type, cold=cold)
        search = Search(plans, bench.prepare, budget, _as_part(progress, index, len(problems)))
        earlier, latest = _winner(op, problem), op._latest_plan
        try:
            final = search.run(sweep=sweep, hints=[earlier] if earlier else [])
        finally:
            op._latest_plan = latest  # binding the candidates changed it
        result = report(search, final, workload=workload(op), machine=this_machine(), c_itemsize=bench.c.itemsize)
        if result.conclusive or values or not earlier:  # a tuning that could show nothing displaces no winner
            result = dataclasses.replace(result, record_id=_adopt(op, result, store))
        results.append(result)
        if search.interrupted:
            raise KeyboardInterrupt
        if result.cancelled:
            break
    return results if several else results[0]


def _problems(op: MatMul, sizes: Any, batch: int) -> list[Problem]:
    if not 0 < len(sizes[: MOST_SIZES + 1]) <= MOST_SIZES:
        raise BadValueError("m", f"must list 1 to {MOST_SIZES} sizes")
    output, batch = op._output, checks.integer("batch", batch, 1, 2**31 - 1)
    return [Problem(checks.integer("m", m, 1, 2**31 - 1), output.n, output.k, batch, output.multi) for m in sizes]


def _check_options(budget_s: object, progress: object, **flags: object) -> None:
    if isinstance(budget_s, bool) or not isinstance(budget_s, numbers.Real):
        raise BadTypeError("budget_s", f"must be a number of seconds, not {type(budget_s).__name__}")
    if budget_s <= 0 or not budget_s <= MOST_BUDGET_S:
        raise BadValueError("budget_s", f"must be above 0 and at most {MOST_BUDGET_S}, not {budget_s}")
    if progress is not None and not callable(progress):
        raise BadTypeError("progress", f"must be a function, not {type(progress).__name__}")
    for name, flag in flags.items():
        if not isinstance(flag, bool | np.bool_):
            raise BadTypeError(name, f"must be True or False, not {flag!r}")


def _pins(op: MatMul, space: Mapping[str, Any] | None) -> dict[str, list[Any]]:
    """What the op's own `plan` fixes stays fixed."""
    values = checked_values(space)
    if "rule" in op._overrides:
        raise ValueError("an op whose plan names a rule cannot be tuned: make it without one")
    if fixed := values.keys() & op._overrides.keys():
        raise ValueError(f"space.{min(fixed)} is already fixed by the op's plan")
    return checked_values(op._overrides) | values


def _as_part(progress: ProgressHook | None, index: int, count: int) -> ProgressHook | None:
    if progress is None:
        return None
    return lambda seen: progress(dataclasses.replace(seen, fraction=(index + seen.fraction) / count))


def _adopt(op: MatMul, result: Result, store: bool) -> str | None:
    """Returns the id of the record, if one is stored."""
    op._tuned[result.problem] = op._latest_plan = result.best.plan
    op._forget_calls()
    model = result.baselines.get("model")
    # Pins can leave a winner that is slower than no tuning at all, and other ops must not inherit that.
    if store and not (model and model.speedup.median < 1):
        try:
            return str(records.save(result)["id"])
        except OSError as error:
            warnings.warn(f"the winner could not be stored: {error}", RuntimeWarning, stacklevel=4)
    return None

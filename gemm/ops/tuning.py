"""`MatMul.tune`: the search for each M, and what becomes of its winner."""

import contextlib
import dataclasses
import numbers
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gemm.cpu import host
from gemm.plan import Plan, choose
from gemm.spec import BadTypeError, BadValueError, Workload
from gemm.spec.workload import A_TYPES, FLOAT_A_TYPES
from gemm.tune import calibration, records
from gemm.tune.arena import Budget
from gemm.tune.final import Final
from gemm.tune.machine import this_machine
from gemm.tune.report import report
from gemm.tune.result import Result
from gemm.tune.search import ProgressHook, Search
from gemm.tune.space import Space, checked_values

from .product import Product
from .workbench import Workbench, require_tunable

MOST_SIZES = 64
MOST_BUDGET_S = 24 * 3600
PROBE_FROM_S = 2.0  # a shorter budget is not spent on calibration


def tune(
    op: Product,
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
    sizes: Any = m if several else [m]
    if not 0 < len(sizes[: MOST_SIZES + 1]) <= MOST_SIZES:
        raise BadValueError("m", f"must list 1 to {MOST_SIZES} sizes")
    _check_options(budget_s, progress, sweep=sweep, cold=cold, store=store)
    values, a_type = _pins(op, space), checked_a_type(op, a_dtype)
    workloads = [op.workload(size, batch, a_type, bool(cold)) for size in sizes]
    for workload in workloads:
        require_tunable(workload)

    results: list[Result] = []
    for index, workload in enumerate(workloads):
        left_s = budget_s - sum(result.elapsed_s for result in results)
        budget = Budget(max(left_s / (len(workloads) - index), budget_s / len(workloads) / 2))
        rates = calibration.calibrate() if budget.total_s >= PROBE_FROM_S else calibration.stored_rates()
        plans, hook = Space(workload, host(), rates, values), _as_part(progress, index, len(workloads))
        search = Search(plans, Workbench(op, workload).prepare, budget, hook)
        final = search.run(sweep=sweep, holder=_holder(op, workload))
        result = report(search, final, this_machine())
        if result.conclusive or values:  # the op takes what its caller pinned, whatever was shown
            op.winners.adopt(workload, result.best.plan)
            op.calls.forget()
        if store and _deserves_storing(result, final):
            result = _stored(result)
        results.append(result)
        if search.interrupted:
            raise KeyboardInterrupt
        if result.cancelled:
            break
    return results if several else results[0]


def checked_a_type(op: Product, a_dtype: DTypeLike | None) -> np.dtype:
    """Unless given, float32 for grouped weights; else int8, or uint8 if the stage's zero point fits only that."""
    allowed = FLOAT_A_TYPES if op.layer.encoding.is_grouped else A_TYPES
    if a_dtype is None:
        return np.dtype(np.uint8 if op.stage.a_zero_point > 127 else allowed[0])
    with contextlib.suppress(TypeError, ValueError):
        if np.dtype(a_dtype).name in allowed:
            return np.dtype(np.dtype(a_dtype).name)
    raise BadValueError("a_dtype", f"must be one of {', '.join(allowed)}, not {a_dtype!r}")


def _holder(op: Product, workload: Workload) -> Plan | None:
    """The winner that serves the workload now."""
    winner = op.winners.plan_for(workload)
    return winner and choose(workload, host(), base=winner)


def _deserves_storing(result: Result, final: Final) -> bool:
    """Pins can leave a winner that lost to the cost model's plan, or did not beat the holder. It must not spread."""
    model, holder = result.baselines.get("model"), final.holder
    if not result.conclusive or (model and model.significant and model.speedup.high < 1):
        return False
    if holder is None or holder.plan == result.best.plan:
        return True
    return any(entrant.plan == result.best.plan and final.speedup(entrant, holder).faster for entrant in final.compared)


def _stored(result: Result) -> Result:
    try:
        return dataclasses.replace(result, record_id=records.save(result)["id"])
    except OSError as error:
        warnings.warn(f"the winner could not be stored: {error}", RuntimeWarning, stacklevel=4)
        return result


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


def _pins(op: Product, space: Mapping[str, Any] | None) -> dict[str, list[Any]]:
    """What the op's own `plan` fixes stays fixed."""
    values = checked_values(space)
    if "rule" in op.overrides:
        raise BadValueError.saying("plan", "an op whose plan names a rule cannot be tuned: make it without one")
    if fixed := values.keys() & op.overrides.keys():
        raise BadValueError(f"space.{min(fixed)}", "is already fixed by the op's plan")
    return checked_values(op.overrides) | values


def _as_part(progress: ProgressHook | None, index: int, count: int) -> ProgressHook | None:
    if progress is None:
        return None
    return lambda seen: progress(dataclasses.replace(seen, fraction=(index + seen.fraction) / count))

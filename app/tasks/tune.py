"""Search for one problem's fastest plan."""

import warnings
from typing import Any

from gemm.cpu import host as host_cpu
from gemm.spec import Workload
from gemm.tune.arena import Progress
from gemm.tune.calibration import roofline_of, stored_rates
from gemm.tune.result import Result

from ..errors import blaming_named
from ..schemas.host import this_host
from ..schemas.tune import TuneRequest
from .control import Control
from .oplog import log_of
from .workload import FIELDS, build_op, describe_workload, operands_for

CACHES_NOT_USED = "The cache sizes given were not used: tuning measures this machine, with the caches that it has."


def tune(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    request = TuneRequest.model_validate(payload)
    problem, host = request.problem(), this_host().model_dump()
    control.expect(problem.macs)
    operands = operands_for(request, problem)
    op = build_op(request, problem, operands)

    def report(progress: Progress) -> bool:
        so_far = {"phase": progress.phase, "tried": progress.trials, "host": host}
        return control.report(progress.fraction, lambda: so_far | {"best": progress.to_dict()["best"]})

    with blaming_named(FIELDS | {"kernel": "space.kernel"}), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", RuntimeWarning)
        result = op.tune(
            problem.m,
            request.budget_s,
            batch=problem.batch,
            a_dtype=operands.a.dtype,
            space=request.space,
            sweep=request.sweep,
            cold=request.cold,
            progress=report,
        )
    assert isinstance(result, Result)
    notes = [str(warning.message) for warning in warned if warning.category is RuntimeWarning]
    return result.to_dict() | {
        "host": host,
        "roof": _roof(result, op._output.out_type(operands.a.dtype).itemsize),
        "log": log_of(op, problem, operands.a, result.best.plan, result.best.median_s),
        "timed": describe_workload(request, operands, op).model_dump(),
        "notes": notes + [CACHES_NOT_USED] * request.names_target,
    }


def _roof(result: Result, c_itemsize: int) -> dict[str, Any] | None:
    if not (result.roofline and (rates := stored_rates())):
        return None
    workload = Workload(result.problem, c_dtype=f"int{8 * c_itemsize}", cold=result.weights == "cold")
    return roofline_of(workload, result.best.plan, host_cpu(), rates).to_dict()

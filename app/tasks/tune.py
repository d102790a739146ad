"""Search for one problem's fastest plan."""

import dataclasses
import warnings
from typing import Any

from gemm import ops
from gemm.cpu import host as host_cpu
from gemm.lower import Log, log_of
from gemm.plan import Plan
from gemm.spec import Workload
from gemm.tune import Progress, Result, calibration

from ..errors import blaming_named
from ..schemas.host import this_host
from ..schemas.tune import TuneRequest
from .control import Control
from .winner import yardstick_of
from .workload import FIELDS, Requested, log_lines

CACHES_NOT_USED = "The cache sizes given were not used: tuning measures this machine, with the caches that it has."


def tune(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    request = TuneRequest.model_validate(payload)
    problem, host = request.problem(), this_host().model_dump()
    control.expect(problem.macs)

    def report(progress: Progress) -> bool:
        so_far = {"phase": progress.phase, "tried": progress.trials, "host": host}
        return control.report(progress.fraction, lambda: so_far | {"best": progress.to_dict()["best"]})

    with blaming_named(FIELDS | {"kernel": "space.kernel"}), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", RuntimeWarning)
        asked = Requested(request, problem)
        workload = asked.workload
        result = ops.tune(
            asked.product,
            problem.m,
            request.budget_s,
            batch=problem.batch,
            a_dtype=workload.a_dtype,
            space=request.space,
            sweep=request.sweep,
            cold=request.cold,
            progress=report,
        )
    assert isinstance(result, Result)
    notes = [str(warning.message) for warning in warned if warning.category is RuntimeWarning]
    best, rates = result.best, calibration.stored_rates() if result.roofline else None
    return result.to_dict() | {
        "host": host,
        "roof": rates and calibration.roofline_of(workload, best.plan, host_cpu(), rates, best.median_s).to_dict(),
        "log": _log(asked.product, workload, best.plan, best.median_s),
        "yardstick": yardstick_of(asked.product, workload, result),
        "timed": asked.computed(),
        "notes": notes + [CACHES_NOT_USED] * request.names_target,
    }


def _log(product: ops.Product, workload: Workload, plan: Plan, median_s: float) -> list[dict[str, Any]]:
    """One line, since the steps are fused. It has the tensors that the request names, and none that stood in."""
    (line,) = log_of(product.example_program(workload, plan), [median_s]).lines
    named = {"b", "a", *(name for name, operand in product.epilogue.call_inputs.items() if operand.name != "positions")}
    inputs = tuple(tensor for tensor in line.inputs if tensor.name in named)
    outputs = (dataclasses.replace(line.outputs[-1], name="c"),)
    return log_lines(Log((dataclasses.replace(line, nodes=("c",), inputs=inputs, outputs=outputs),), 0))

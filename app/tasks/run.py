"""Compute one product, compare it with the reference, and time it."""

import dataclasses
import time
from typing import Any

import numpy as np

from gemm import GroupedWeights, PackedWeights
from gemm.cpu import Cpu, host, with_caches
from gemm.ops import Workbench
from gemm.pack import holds_grouped
from gemm.plan import Plan, choose, describe
from gemm.spec import InputError, Problem, Workload
from gemm.tune import measure_beside_yardstick, records

from ..errors import blaming_named, refusal
from ..schemas.host import this_host
from ..schemas.run import PlannedFor, RunRequest
from ..store.weights import weights_path
from .control import Control
from .workload import FIELDS, Requested

MOST_MISSES_NOTED = 3
EXTRA_BUDGETS, MOST_EXTRA_S = 6, 2.0  # that a busy host may add to the timing
MACS_PER_OUTPUT = 100  # about what the reference spends on finishing one value


def run(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    """With `weights`, the payload also holds their sizes."""
    request = RunRequest.model_validate(payload)
    problem = request.problem()
    control.expect(problem.macs + MACS_PER_OUTPUT * problem.macs // problem.k)
    with blaming_named(FIELDS):
        return _run(request, problem)


def _run(request: RunRequest, problem: Problem) -> dict[str, Any]:
    start = time.perf_counter()
    stored = load_weights(request.weights) if request.weights else None
    load_s = time.perf_counter() - start
    asked = Requested(
        request, problem, None if request.a is None else request.a.dtype, stored or request.b, request.bias
    )
    product, workload, target = asked.product, asked.workload, request.target_cpu()
    overrides = request.plan.overrides() if request.plan else {}
    planned = _plan_for_caches(workload, overrides, target) if request.names_target else None

    bench = Workbench(product, workload, request.a)
    start = time.perf_counter()
    runner = bench.prepare(planned or overrides)
    compile_s = time.perf_counter() - start
    threads, extra_s = bench.binding.plan.threads, min(EXTRA_BUDGETS * request.budget_s, MOST_EXTRA_S)
    timing, yardstick = measure_beside_yardstick(runner.run, workload, threads, request.budget_s, extra_s)
    # The reference reads the packed weights, so the packing is checked apart.
    packed_right = not isinstance(asked.b, np.ndarray) or np.array_equal(product.layer.weights.unpack(), asked.b)

    plan, planned_for = planned or bench.binding.plan, _other_caches(request, target)
    seconds = {"pack_s": load_s if stored else asked.pack_s, "compile_s": compile_s}
    return {
        "problem": dataclasses.asdict(problem),
        "workload": asked.computed(),
        "plan": describe(workload, plan, host()),
        "timings": dataclasses.asdict(timing) | seconds | {"weights": "cold" if request.cold else "warm"},
        "yardstick": dataclasses.asdict(yardstick),
        "gops": 2 * problem.macs / timing.median_s / 1e9,
        "verified": packed_right and runner.is_exact(),
        "host": this_host().model_dump(),
        "planned_for": planned_for and planned_for.model_dump(),
        "notes": _notes(request, workload, plan, planned_for),
    } | ({} if request.a is None else {"c": bench.c})


def _plan_for_caches(workload: Workload, overrides: dict[str, Any], target: Cpu) -> Plan:
    """Only this machine's kernels and cores can run, whatever CPU was named."""
    cpu = with_caches(host(), target.l1_bytes, target.l2_bytes)
    cpu = dataclasses.replace(cpu, l3_bytes=target.l3_bytes, l2_sharers=target.l2_sharers)
    return choose(workload, cpu, overrides=overrides)


def load_weights(id: str) -> PackedWeights | GroupedWeights:
    try:
        path = weights_path(id)
        return GroupedWeights.load(path) if holds_grouped(path) else PackedWeights.load(path)
    except FileNotFoundError:
        raise refusal("weights", "their file is gone; pack them again", 409) from None
    except InputError as error:
        raise refusal("weights", f"{error}; pack them again", 409) from error


def _other_caches(request: RunRequest, target: Cpu) -> PlannedFor | None:
    sizes = {name: getattr(target, name) for name in ("l1_bytes", "l2_bytes", "l3_bytes")}
    if request.cpu is None and sizes.items() <= vars(host()).items():
        return None
    return PlannedFor(cpu=target.name if request.cpu else None, **sizes)


def _notes(request: RunRequest, workload: Workload, plan: Plan, planned_for: PlannedFor | None) -> list[str]:
    if planned_for:
        return [
            f"Timed on {host().name}, with its own kernel and caches. Only the blocks were chosen for other caches: "
            f"this is not a timing of {planned_for.cpu or 'a CPU that has them'}."
        ]
    if plan.source == "model" and not request.names_target:
        return records.misses(workload)[:MOST_MISSES_NOTED]
    return []

"""Compute one product, compare it with the reference, and time it."""

import dataclasses
import time
from typing import Any

import numpy as np

from gemm import MatMul, PackedWeights
from gemm.cpu import Cpu, host, with_caches
from gemm.ops.cold import ColdWeights
from gemm.ops.tuning import misses
from gemm.plan import Plan, choose, describe
from gemm.reference.steps import same_values
from gemm.spec import Problem, Workload
from gemm.tune.timing import measure

from ..errors import blaming_named, refusal
from ..schemas.epilogue import n_multiple
from ..schemas.host import this_host
from ..schemas.run import PlannedFor, RunRequest
from ..store.weights import weights_path
from .control import Control
from .workload import FIELDS, build_op, describe_workload, operands_for, timed_pack

MOST_MISSES_NOTED = 3
MACS_PER_OUTPUT = 100  # about what the reference spends on finishing one value


def run(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    """With `weights`, the payload also holds their sizes."""
    request = RunRequest.model_validate(payload)
    problem = request.problem()
    control.expect(problem.macs + MACS_PER_OUTPUT * problem.macs // problem.k)
    with blaming_named(FIELDS):
        return _run(request, problem)


def _run(request: RunRequest, problem: Problem) -> dict[str, Any]:
    target = request.target_cpu()
    plan = _plan(request, problem, target)

    start = time.perf_counter()
    stored = _load(request.weights) if request.weights else None
    pack_s = time.perf_counter() - start
    operands = operands_for(request, problem, request.a, stored or request.b, request.bias)
    a, b = operands.a, operands.b
    if isinstance(b, np.ndarray):
        packed, pack_s = timed_pack(b, request.threads)
        operands = dataclasses.replace(operands, b=packed)
    op = build_op(request, problem, operands, plan)

    inputs = op._example_inputs(a) if request.a is None else None
    expected = op._reference(a, inputs=inputs)
    c = np.invert(expected.view(np.uint8)).view(expected.dtype)  # whatever the kernel leaves unwritten is wrong
    start = time.perf_counter()
    bound = op.bind(a, c, inputs=inputs)
    compile_s = time.perf_counter() - start
    timing = measure(ColdWeights(op).rotate(bound) if request.cold else bound, request.budget_s)
    # The reference reads the packed weights, so the packing is checked apart.
    packed_right = not isinstance(b, np.ndarray) or np.array_equal(op.weights.unpack(), b)

    used = plan if isinstance(plan, Plan) else bound.plan
    planned_for = _other_caches(request, target)
    weights = "cold" if request.cold else "warm"
    return {
        "problem": dataclasses.asdict(problem),
        "workload": describe_workload(request, operands, op).model_dump(),
        "plan": describe(Workload(problem), used, host()),
        "timings": dataclasses.asdict(timing) | {"pack_s": pack_s, "compile_s": compile_s, "weights": weights},
        "gops": 2 * problem.macs / timing.median_s / 1e9,
        "verified": packed_right and bool(np.array_equal(c, expected) or same_values(c, expected).all()),
        "host": this_host().model_dump(),
        "planned_for": planned_for and planned_for.model_dump(),
        "notes": _notes(request, op, problem, used, planned_for),
    } | ({} if request.a is None else {"c": c})


def _plan(request: RunRequest, problem: Problem, target: Cpu) -> Plan | dict[str, Any]:
    """A whole plan for the caches given. Without any, only the overrides, so that the op looks for a winner."""
    overrides = request.plan.overrides() if request.plan else {}
    if not request.names_target:
        return overrides
    # Only this machine's kernels and cores can run, whatever CPU was named.
    cpu = with_caches(host(), target.l1_bytes, target.l2_bytes)
    cpu = dataclasses.replace(cpu, l3_bytes=target.l3_bytes, l2_sharers=target.l2_sharers)
    heads = n_multiple(request.epilogue, problem.n)
    return choose(Workload(problem, n_multiple=heads, threads=request.threads), cpu, overrides=overrides)


def _load(id: str) -> PackedWeights:
    try:
        return PackedWeights.load(weights_path(id))
    except FileNotFoundError:
        raise refusal("weights", "their file is gone; pack them again", 409) from None
    except ValueError as error:
        raise refusal("weights", f"{error}; pack them again", 409) from error


def _other_caches(request: RunRequest, target: Cpu) -> PlannedFor | None:
    sizes = {name: getattr(target, name) for name in ("l1_bytes", "l2_bytes", "l3_bytes")}
    if request.cpu is None and sizes.items() <= vars(host()).items():
        return None
    return PlannedFor(cpu=target.name if request.cpu else None, **sizes)


def _notes(request: RunRequest, op: MatMul, problem: Problem, plan: Plan, planned_for: PlannedFor | None) -> list[str]:
    if planned_for:
        return [
            f"Timed on {host().name}, with its own kernel and caches. Only the blocks were chosen for other caches: "
            f"this is not a timing of {planned_for.cpu or 'a CPU that has them'}."
        ]
    if plan.source == "model" and not request.names_target:
        return misses(op, problem.m, problem.batch)[:MOST_MISSES_NOTED]
    return []

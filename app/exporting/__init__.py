"""From a request to what its bundle must hold, for /v1/export and `gemmtune export`. Nothing is compiled here."""

import dataclasses
from typing import Any

from gemm.cpu import Cpu, host, is_same_cpu, with_caches
from gemm.export import WantedLoop, WantedProduct, cpu_of_machine, require_bundle_name, usual_system
from gemm.spec import Encoding
from gemm.steps import parse_epilogue

from .. import limits
from ..errors import ServiceError, blaming, refusal
from ..schemas.export import ExportRequest
from ..settings import Settings
from .sources import Entry, Source, read_source
from .winners import stored_winner

MOST_ROWS = 2**31 - 1


def contents_of(request: ExportRequest, settings: Settings, job: dict[str, Any] | None = None) -> dict[str, Any]:
    """The arguments of `make_bundle`. `job` is the one that the request names."""
    with blaming("name"):
        require_bundle_name(request.name)
    if request.encoding is not None:
        with blaming("encoding"):
            Encoding.named(request.encoding)
    field = request.source() or "loops"
    limits.check(settings, "max_threads", "threads", request.threads or 1)
    for name in ("shapes", "records", "loops"):
        limits.check(settings, "max_bundle_plans", name, len(getattr(request, name) or ()))
    source = read_source(request, job)
    limits.check(settings, "max_bundle_plans", field, len(source.entries) + len(request.loops))
    for entry in source.entries:
        _check_size(entry, field, settings)
    cpu = _target(request, source, field)
    return {
        "name": request.name,
        "cpu": cpu,
        "products": [_wanted(entry, request, cpu, looks_up=source.machine is None) for entry in source.entries],
        "loops": [WantedLoop(parse_epilogue(loop.steps), loop.dtype, loop.name) for loop in request.loops],
        "system": request.system or usual_system(cpu),
        "scalar_floats": request.scalar_floats,
        "warnings": source.warnings,
    }


def _check_size(entry: Entry, field: str, settings: Settings) -> None:
    """The example's expected results are computed here, so a product must be one that could be run."""
    problem = entry.wanted.workload.problem
    try:
        limits.check_product(settings, problem, steps=entry.wanted.epilogue)
        if problem.m * problem.batch > MOST_ROWS:
            raise refusal("m × batch", f"must be at most {MOST_ROWS:,}")
    except ServiceError as error:
        raise error if field == "m" else refusal(field, f"{problem.m}x{problem.n}x{problem.k}: {error}") from None


def _target(request: ExportRequest, source: Source, field: str) -> Cpu:
    if request.cpu is not None or source.machine is None:
        return request.target_cpu()
    with blaming(field):
        is_here = source.machine["cpu"] == host().name and is_same_cpu(source.machine, host())
        cpu = host() if is_here else cpu_of_machine(source.machine, source.threads)
        return with_caches(cpu, request.l1_bytes, request.l2_bytes, request.l3_bytes)


def _wanted(entry: Entry, request: ExportRequest, cpu: Cpu, looks_up: bool) -> WantedProduct:
    wanted, overrides = entry.wanted, request.plan and request.plan.overrides()
    winner = stored_winner(wanted.workload, request.cold, cpu) if looks_up and not overrides else entry.winner
    if winner:
        wanted = dataclasses.replace(wanted, workload=winner.workload_for(wanted.workload, request.cold))
    if overrides:
        return dataclasses.replace(wanted, plan=overrides, note="the plan was given, and not timed")
    return winner.applied_to(wanted, cpu) if winner else wanted

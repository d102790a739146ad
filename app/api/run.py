"""Run one product: verify it, time it, and keep the timing."""

import asyncio
import dataclasses
from typing import Any

from fastapi import Request

from .. import limits, memory
from ..schemas.run import RunReply, RunRequest
from ..store.runs import add_run
from ..tasks.foresight import Foreseen
from .arrays import as_accepted
from .routing import TheService, new_router, takes_arrays

router = new_router("run")


@router.post("/run", response_model=RunReply, openapi_extra=takes_arrays("a"))
async def run(body: RunRequest, request: Request, service: TheService) -> Any:
    """Compute a product on this machine, compare it with the reference, and time it.

    The plan is the `model` plan for the caches given; with none given, a stored winner comes first. `plan` overrides
    both. Whatever CPU the plan is for, the timing is this machine's.
    """
    payload, weights_shape, weights_type = body.payload(), None, None
    if body.weights is not None:
        stored = await asyncio.to_thread(service.database.get, "weights", body.weights, field="weights")
        weights_shape, weights_type = (stored["multi"], stored["k"], stored["n"]), stored["dtype"]
        payload |= {name: value for name, value in stored["defaults"].items() if payload.get(name) is None}
    problem = body.problem(weights_shape)
    c_bytes = 0 if body.a is None else 4 * problem.macs // problem.k
    body.check(service.settings, problem, request.state.body_memory + memory.of_body(c_bytes), weights_type)
    limits.check(service.settings, "max_body_bytes", "c, at four bytes a value", c_bytes)
    if not body.has_tensors:
        await asyncio.to_thread(lambda: Foreseen(body, problem).check())
    result = await service.call("run", payload | dataclasses.asdict(problem), request)
    c = result.pop("c", None)
    repeatable = None if body.has_tensors else body.model_dump(mode="json", exclude_unset=True)
    id = await asyncio.to_thread(add_run, service.database, result, body.label, repeatable)
    return as_accepted(request, RunReply(**result, id=id, c=c))

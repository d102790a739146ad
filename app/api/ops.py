"""Run RoPE or an elementwise op alone: verify it and time it."""

import math
from typing import Any

from fastapi import Request

from .. import limits, memory
from ..schemas.ops import ElementwiseRequest, OpReply, RopeRequest
from ..service import Service
from .arrays import as_accepted
from .routing import TheService, new_router, takes_arrays

router = new_router("ops")


@router.post("/rope", response_model=OpReply, openapi_extra=takes_arrays("x"))
async def rope(body: RopeRequest, request: Request, service: TheService) -> Any:
    """Rotate `x` by its positions, or by a table of `weights`."""
    return as_accepted(request, await _run(service, "rope", body, request))


@router.post("/elementwise", response_model=OpReply, openapi_extra=takes_arrays("lhs"))
async def elementwise(body: ElementwiseRequest, request: Request, service: TheService) -> Any:
    """Apply one op to each element. Operands broadcast."""
    return as_accepted(request, await _run(service, "elementwise", body, request))


async def _run(service: Service, task: str, body: RopeRequest | ElementwiseRequest, request: Request) -> OpReply:
    shape = body.out_shape()
    out_bytes = 0 if body.shape else 4 * math.prod(shape)
    sent = request.state.body_memory + memory.of_body(out_bytes)
    limits.check_memory(service.settings, "shape", sent + memory.of_step(shape, is_rope=task == "rope"))
    limits.check(service.settings, "max_threads", "threads", body.threads or 1)
    return OpReply(**await service.call(task, body.payload(), request))

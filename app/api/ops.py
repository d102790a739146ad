"""Run RoPE or an elementwise op alone: verify it and time it."""

import math
from typing import Any

from fastapi import Request

from .. import limits
from ..schemas.ops import ElementwiseRequest, OpReply, RopeRequest
from ..service import Service
from .arrays import as_accepted
from .routing import TheService, new_router, takes_arrays

router = new_router("ops")

_BYTES_PER_ELEMENT = 96  # operands and result, and the reference's float64 arrays


@router.post("/rope", response_model=OpReply, openapi_extra=takes_arrays("x"))
async def rope(body: RopeRequest, request: Request, service: TheService) -> Any:
    """Rotate `x` by its positions, or by a table of `weights`."""
    return as_accepted(request, await _run(service, "rope", body, request))


@router.post("/elementwise", response_model=OpReply, openapi_extra=takes_arrays("lhs"))
async def elementwise(body: ElementwiseRequest, request: Request, service: TheService) -> Any:
    """Apply one op to each element. Operands broadcast."""
    return as_accepted(request, await _run(service, "elementwise", body, request))


async def _run(service: Service, task: str, body: RopeRequest | ElementwiseRequest, request: Request) -> OpReply:
    elements = math.prod(max(size, 1) for size in body.out_shape())  # an empty x still has positions
    limits.check(service.settings, "max_memory_bytes", "memory for shape", elements * _BYTES_PER_ELEMENT)
    limits.check(service.settings, "max_threads", "threads", body.threads or 1)
    return OpReply(**await service.call(task, body.payload(), request))

"""Blocking for any CPU, without running anything."""

import functools

from fastapi import Response

from gemm.plan.cost import Rates
from gemm.tune.calibration import stored_rates

from .. import limits
from ..planning import PlanRequest, PlansReply, plans_for
from .routing import TheService, new_router

router = new_router("plan")

LONGEST_REMEMBERED = 1000  # characters of a request; per-column scales can make one far longer


@router.post("/plan", response_model=PlansReply)
async def plan(body: PlanRequest, service: TheService) -> Response:
    """The kernel and blocks that each rule gives, for this host, a preset or any cache sizes. All is predicted."""
    limits.check_dimensions(service.settings, body.problem(), body.threads)
    text, rates = body.model_dump_json(exclude_unset=True), None if body.cpu else stored_rates()
    reply = _remembered(text, rates) if len(text) <= LONGEST_REMEMBERED else plans_for(body, rates).model_dump_json()
    return Response(reply, media_type="application/json")


@functools.lru_cache(maxsize=2048)
def _remembered(request: str, rates: Rates | None) -> str:
    return plans_for(PlanRequest.model_validate_json(request), rates).model_dump_json()

"""Blocking for any CPU, without running anything."""

from .. import limits
from ..planning import PlanRequest, PlansReply, plans_for
from .routing import TheService, new_router

router = new_router("plan")


@router.post("/plan")
async def plan(body: PlanRequest, service: TheService) -> PlansReply:
    """The kernel and blocks that each rule gives, for this host, a preset or any cache sizes. All is predicted."""
    limits.check_dimensions(service.settings, body.problem(), body.threads)
    return plans_for(body)

"""Blocking for any CPU, without running anything."""

import functools
import time
from dataclasses import dataclass, field

from fastapi import Request, Response

from gemm.plan import Rates
from gemm.tune.calibration import stored_rates

from .. import limits
from ..answers.which_cpu import plan_model
from ..planning import PlanRequest, PlansReply, plans_for
from ..schemas.model_plan import ModelPlanReply, ModelPlanRequest
from .routing import TheService, new_router

router = new_router("plan")

LONGEST_REMEMBERED = 1000  # characters of a request; per-column scales can make one far longer


@dataclass(frozen=True)
class _Question:
    body: PlanRequest = field(compare=False)
    text: str
    rates: Rates | None


@router.post("/plan", response_model=PlansReply)
async def plan(body: PlanRequest, request: Request) -> Response:
    """The kernel and blocks that each rule gives, for this host, a preset or any cache sizes. All is predicted."""
    limits.check_dimensions(request.app.state.service.settings, body.problem(), body.threads)
    rates = None if body.cpu else _rates_in(round(time.monotonic(), 1))
    question = _Question(body, body.model_dump_json(exclude_unset=True), rates)
    answer = _remembered if len(question.text) <= LONGEST_REMEMBERED else _answer
    return Response(answer(question), media_type="application/json")


@router.post("/plan/model")
def plan_for_model(body: ModelPlanRequest, service: TheService) -> ModelPlanReply:
    """A model's products on several CPUs, side by side: predicted, with stored timings where there are any."""
    return plan_model(body, service.settings, service.database)


@functools.lru_cache(maxsize=1)
def _rates_in(tenth_of_second: float) -> Rates | None:
    """Under load, not read from the disk for each request. A probe takes longer than they are kept."""
    return stored_rates()


def _answer(question: _Question) -> str:
    return plans_for(question.body, question.rates).model_dump_json()


_remembered = functools.lru_cache(maxsize=2048)(_answer)

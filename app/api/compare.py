"""Whether stored or sent timings got slower."""

from typing import Any

from ..answers import compare as answer
from ..schemas.compare import CompareRequest, Comparison, LabelRuns
from .routing import TheService, new_router

router = new_router("history")


@router.post("/compare")
def compare(body: CompareRequest, service: TheService) -> Comparison:
    """Pair the timings of the same work on the two sides, and say of each pair what is shown, or "cannot tell"."""
    before = answer.timings_of(body.before, service.database, "before")
    after = answer.timings_of(body.after, service.database, "after")
    return answer.compare(before, after, body.tolerance)


@router.get("/labels", response_model=list[LabelRuns])
def list_labels(service: TheService) -> Any:
    """The labels of the stored runs, the latest first."""
    return service.database.rows(
        "SELECT label, count(*) AS runs FROM runs WHERE label != '' GROUP BY label ORDER BY max(seq) DESC"
    )

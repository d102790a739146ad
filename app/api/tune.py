"""Start a tuning job."""

from fastapi import Response

from ..schemas.stored import Accepted
from ..schemas.tune import TuneRequest
from .routing import TheService, new_router

router = new_router("jobs")


@router.post("/tune", status_code=202)
def tune(body: TuneRequest, service: TheService, response: Response) -> Accepted:
    """Queue a search for the fastest plan. Later runs of the same problem on this machine use the winner."""
    body.check(service.settings)
    id = service.submit("tune", body.model_dump(mode="json", exclude_unset=True), body.label)
    response.headers["Location"] = f"/v1/jobs/{id}"
    return Accepted(id=id)

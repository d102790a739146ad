"""Start a tuning job."""

from typing import Annotated

from fastapi import Response
from pydantic import Discriminator, Tag

from ..schemas.model_tuning import ModelTuneRequest
from ..schemas.stored import Accepted
from ..schemas.tune import TuneRequest
from ..tasks.foresight import Foreseen
from .routing import TheService, new_router

router = new_router("jobs")

OneOrMany = Annotated[
    Annotated[TuneRequest, Tag("<problem>")] | Annotated[ModelTuneRequest, Tag("<shapes>")],
    Discriminator(lambda body: "<shapes>" if isinstance(body, dict) and "shapes" in body else "<problem>"),
]


@router.post("/tune", status_code=202)
def tune(body: OneOrMany, service: TheService, response: Response) -> Accepted:
    """Queue a search for the fastest plan, for one problem or for all `shapes` of a model.

    Later runs of the same problem on this machine use the winner.
    """
    body.check(service.settings)
    if isinstance(body, TuneRequest):
        Foreseen(body, body.problem()).check()
    task = "tune_model" if isinstance(body, ModelTuneRequest) else "tune"
    id = service.submit(task, body.model_dump(mode="json", exclude_unset=True), body.label)
    response.headers["Location"] = f"/v1/jobs/{id}"
    return Accepted(id=id)

"""Optimize an ONNX model, and download the result."""

import asyncio
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import FileResponse

from .. import limits
from ..errors import ServiceError, refusal
from ..schemas.optimize import OptimizeQuery
from ..schemas.stored import Accepted
from ..store.models import RESULT, SENT, model_folder
from .export import ZIP
from .routing import BINARY, TheService, new_router

router = new_router("models")


@router.post(
    "/optimize",
    status_code=202,
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": BINARY, ZIP: BINARY}}},
)
async def optimize(
    query: Annotated[OptimizeQuery, Query()], request: Request, service: TheService, response: Response
) -> Accepted:
    """Queue the rewriting of an ONNX model onto a library of custom ops. `/v1/jobs/{id}/files` then has both.

    The body is the model's file. It may also be a zip of one model, its external data, and an `inputs.npz` with real
    inputs to compare and time it on.
    """
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise refusal("body", "send the file's bytes as the body (curl --data-binary @FILE), not as a form", 415)
    limits.check(service.settings, "max_budget_s", "budget_s", query.budget_s)
    limits.check(service.settings, "max_threads", "threads", query.threads or 1)
    query.cpus(), query.lengths()
    with service.models.drafting() as folder:
        with (model_folder(folder) / SENT).open("wb") as file:
            async for chunk in request.stream():
                await asyncio.to_thread(file.write, chunk)
            if not file.tell():
                raise refusal("body", "is empty: send the model's file")
        await asyncio.to_thread(service.models.check_room)
        payload = {
            "folder": folder,
            "model": query.filename,
            "options": query.model_dump(exclude={"filename", "label"}),
            "most_bytes": service.settings.max_memory_bytes,
        }
        id = await asyncio.to_thread(service.submit, "optimize", payload, query.label)
    response.headers["Location"] = f"/v1/jobs/{id}"
    return Accepted(id=id)


@router.get("/jobs/{id}/files", response_class=Response, responses={200: {"content": {ZIP: BINARY}}})
def download_files(id: str, service: TheService) -> Response:
    """The rewritten model and its library, as a zip. They are kept until the job is deleted."""
    job = service.database.get("jobs", id, "kind, state, request")
    if job["kind"] != "optimize":
        raise ServiceError(404, "only a job from /v1/optimize has files")
    if job["state"] != "done":
        raise ServiceError(409, f"the job is {job['state']}, so it has no files")
    if not (path := model_folder(job["request"]["folder"]) / RESULT).is_file():
        raise ServiceError(404, "the job's files are no longer in GEMMTUNE_HOME")
    return FileResponse(path, media_type=ZIP, filename=RESULT)

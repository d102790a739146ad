"""Following, cancelling, listing and deleting jobs."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import StreamingResponse

from ..errors import ServiceError
from ..schemas.base import Page
from ..schemas.stored import Deleted, Job, JobDeletion, JobListing, JobSummary
from ..service import Service
from ..store.jobs import UNFINISHED
from .listing import OR_CSV, list_table
from .routing import TheService, new_router

router = new_router("jobs")

EVENT_STREAM = "text/event-stream"
POLL_S = 0.2
KEEP_ALIVE_S = 15.0


@router.get("/jobs", response_model=Page[JobSummary], responses=OR_CSV)
def list_jobs(query: Annotated[JobListing, Query()], service: TheService) -> Any:
    return list_table(service.database, "jobs", JobSummary, query)


@router.get("/jobs/{id}", response_model=Job)
def read_job(id: str, service: TheService) -> Any:
    """A job's state and progress, with its result or the best so far."""
    return service.jobs.get(id)


@router.get("/jobs/{id}/events", response_class=StreamingResponse, responses={200: {"content": {EVENT_STREAM: {}}}})
def follow_job(id: str, service: TheService) -> StreamingResponse:
    """Server-sent events: the job, as `GET /v1/jobs/{id}` gives it, whenever it changes, until it has ended."""
    service.database.get("jobs", id, "id")
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(_events(service, id), media_type=EVENT_STREAM, headers=headers)


async def _events(service: Service, id: str) -> AsyncIterator[str]:
    last: Job | None = None
    sent_at = time.monotonic()
    while not service.draining:
        try:
            job = await asyncio.to_thread(_if_changed, service, id, last)
        except ServiceError:  # deleted meanwhile
            return
        if job or time.monotonic() - sent_at > KEEP_ALIVE_S:
            yield f"data: {job.model_dump_json()}\n\n" if job else ": waiting\n\n"
            last, sent_at = job or last, time.monotonic()
        if job and job.state not in UNFINISHED:
            return
        await asyncio.sleep(POLL_S)


def _if_changed(service: Service, id: str, last: Job | None) -> Job | None:
    """Polls the few small columns, as a request or a result can be large."""
    signs = service.database.get("jobs", id, "state, progress, cancel_requested")
    if last and all(getattr(last, name) == value for name, value in signs.items()):
        return None
    return Job.model_validate(service.jobs.get(id))


@router.post("/jobs/{id}/cancel", response_model=Job)
def cancel_job(id: str, service: TheService) -> Any:
    """A queued job ends at once. A running one times its best plans so far, for up to a second, and keeps the best."""
    service.jobs.cancel(id)
    return service.jobs.get(id)


@router.delete("/jobs/{id}", status_code=204)
def delete_job(id: str, service: TheService, runs: bool = False) -> None:
    """Delete a job that is not running, with its trials. Its winners stay among the runs, unless `runs` is true."""
    service.jobs.delete(id, with_runs=runs)


@router.post("/jobs/delete")
def delete_jobs(body: JobDeletion, service: TheService) -> Deleted:
    """Delete all of these jobs, or none if one is unknown or running. Their records in /v1/records stay."""
    return Deleted(**service.jobs.delete(*body.ids, with_runs=body.runs, dry_run=body.dry_run, field="ids"))

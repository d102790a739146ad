"""Stored runs."""

from typing import Annotated, Any

from fastapi import Query

from ..schemas.base import Page
from ..schemas.stored import Deleted, Deletion, MachineRuns, RunListing, RunSummary, StoredRun
from ..store import runs
from .listing import OR_CSV, list_table
from .routing import TheService, new_router

router = new_router("history")


@router.get("/runs", response_model=Page[RunSummary], responses=OR_CSV)
def list_runs(query: Annotated[RunListing, Query()], service: TheService) -> Any:
    """Every timed product: runs, and the winners of finished tunings."""
    return list_table(service.database, "runs", RunSummary, query)


@router.get("/machines", response_model=list[MachineRuns])
def list_machines(service: TheService) -> Any:
    """The machines that the stored runs were measured on."""
    return service.database.rows("SELECT machine, cpu, count(*) AS runs FROM runs GROUP BY machine, cpu")


@router.get("/runs/{id}", response_model=StoredRun)
def read_run(id: str, service: TheService) -> Any:
    return service.database.get("runs", id)


@router.delete("/runs/{id}", status_code=204)
def delete_run(id: str, service: TheService) -> None:
    service.database.delete("runs", id)


@router.post("/runs/delete")
def delete_runs(body: Deletion, service: TheService) -> Deleted:
    """Delete all of these runs, or none if one is unknown."""
    return Deleted(runs=runs.delete_runs(service.database, body.ids))

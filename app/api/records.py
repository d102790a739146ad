"""Tuning records: the stored winners that the library and /v1/run use."""

import asyncio
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from gemm.cpu import host
from gemm.plan import describe, predict
from gemm.tune import calibration, exchange
from gemm.tune import records as library

from .. import limits, records
from ..errors import blaming
from ..planning import PredictedPlan
from ..schemas.base import Page, Positive, Reply
from ..schemas.stored import Deleted, Deletion
from ..schemas.tune import RecordSummary, StoredRecord, TuneRequest
from ..tasks.foresight import Foreseen
from .listing import download
from .routing import TheService, new_router, read_json_text

router = new_router("records")

ANY_JSON = {"application/json": {"schema": {"type": "object"}}}


class RecordListing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    m: Positive | None = None
    n: Positive | None = None
    k: Positive | None = None
    cpu: str | None = None
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=1 << 31)


@router.get("/records", response_model=Page[RecordSummary])
def list_records(query: Annotated[RecordListing, Query()]) -> Any:
    """The winners of this machine and those imported from others, newest first."""
    wanted = query.model_dump(exclude={"limit", "offset"}, exclude_none=True).items()
    found = [r for r in library.list_records(trials=False) if wanted <= (r["problem"] | r["machine"]).items()]
    items = [records.with_mismatch(record) for record in found[query.offset :][: query.limit]]
    return {"items": items, "total": len(found), "limit": query.limit, "offset": query.offset}


@router.get("/records/export", response_class=Response, responses={200: {"content": ANY_JSON | {"text/csv": {}}}})
def export_records(
    format: records.Format = "json",
    id: Annotated[list[str], Query(description="May be repeated; all records unless given. T4 takes one.")] = [],  # noqa: B006
) -> Response:
    """As JSON that can be imported, as CSV with a row for each trial, or in Kernel Tuner's T4 format."""
    filename = {"json": "records.json", "csv": "records.csv", "t4": "record.t4.json"}[format]
    return download(records.export(id, format), "text/csv" if format == "csv" else "application/json", filename)


@router.post(
    "/records/import",
    response_model=list[RecordSummary],
    openapi_extra={"requestBody": {"required": True, "content": ANY_JSON}},
)
async def import_records(request: Request, service: TheService) -> Any:
    """Store an export, all of it or none. Another machine's record is used here only after it is applied."""
    text = await read_json_text(request, service.settings)
    with blaming("body"):
        return [records.with_mismatch(record) for record in await asyncio.to_thread(exchange.import_json, text)]


class FoundWinner(Reply):
    plan: PredictedPlan | None = Field(description="Null if a run would take the cost model's plan")


@router.post("/records/find")
def find_winner(body: TuneRequest, service: TheService) -> FoundWinner:
    """The stored winner that /v1/run would use on this machine, for the product that this tuning would time."""
    limits.check_dimensions(service.settings, body.problem(), body.threads)
    foreseen = Foreseen(body, body.problem())
    if not (plan := foreseen.winner()):
        return FoundWinner(plan=None)
    prediction = predict(foreseen.workload, host(), calibration.stored_rates(), plan)
    figures = {"predicted_s": prediction.seconds, "traffic": prediction.traffic._asdict()}
    return FoundWinner.model_validate({"plan": describe(foreseen.workload, plan, host()) | figures})


@router.get("/records/{id}", response_model=StoredRecord)
def read_record(id: str) -> Any:
    return records.with_mismatch(records.get(id))


@router.post("/records/{id}/apply", response_model=RecordSummary)
def apply_record(id: str) -> Any:
    """Use another machine's winner here, in place of this machine's own. The copy that is used has a new id."""
    records.get(id)
    with blaming("id"):
        return records.with_mismatch(library.apply(id))


@router.delete("/records/{id}", status_code=204)
def delete_record(id: str) -> None:
    library.delete(records.get(id)["id"])


@router.post("/records/delete")
def delete_records(body: Deletion) -> Deleted:
    """Forget all of these winners, or none if one is unknown. Later runs take the cost model's plan."""
    return Deleted(records=records.delete(body.ids))

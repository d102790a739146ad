"""Packing weights, and the ones that are stored."""

import asyncio
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic import Field

from gemm.plan.arm_gemm import packed_bytes
from gemm.spec import GGUF_ENCODINGS, Encoding

from .. import limits, memory
from ..errors import refusal
from ..schemas.base import Page, Reply
from ..schemas.pack import PackReply, PackRequest
from ..schemas.stored import StoredWeights, WeightsListing
from .arrays import as_accepted
from .listing import OR_CSV, list_table
from .routing import TheService, new_router, takes_arrays

router = new_router("weights")


@router.post("/pack", response_model=PackReply, openapi_extra=takes_arrays("b"))
async def pack(body: PackRequest, request: Request, service: TheService) -> Any:
    """Pack B for this machine's kernels, and store it with its bias and quant."""
    problem = body.problem()
    limits.check_dimensions(service.settings, problem)
    if body.tile is not None:
        if body.layout != "arm_gemm":
            raise refusal("tile", 'applies only to "layout": "arm_gemm"; all native kernels share one layout')
        limits.check(service.settings, "max_body_bytes", "b, padded to tile", packed_bytes(problem, body.tile.tile()))
    nbytes = request.state.body_memory + memory.of_weights(problem, body.grouped_encoding or memory.BYTES)
    if body.layout == "arm_gemm":
        nbytes += memory.of_body(packed_bytes(problem, body.tile.tile()) if body.tile else memory.of_packed(problem))
    limits.check_memory(service.settings, "b", nbytes)
    await asyncio.to_thread(service.weights.check_room, body.b.nbytes)
    with service.weights.drafting() as id:
        result = await service.call("pack", {"id": id, "request": body.payload()}, request)
        defaults = body.model_dump(mode="json", include={"bias", "quant"}, exclude_none=True)
        row = result.pop("stored") | {"id": id, "label": body.label, "defaults": defaults}
        stored = await asyncio.to_thread(service.weights.add, row)
    return as_accepted(request, PackReply(**stored, **result))


class Encodings(Reply):
    items: list[str] = Field(description="What to send as `encoding`")


@router.get("/encodings")
def list_encodings() -> Encodings:
    """The usual forms of weights: bytes, each GGUF type, and some of ONNX Runtime's MatMulNBits."""
    nbits = [Encoding.nbits(bits, group, kind) for bits in (4, 8) for group in (32, 128) for kind in ("none", "group")]
    return Encodings(items=["int8", "uint8", *GGUF_ENCODINGS, *(each.name for each in nbits)])


@router.get("/weights", response_model=Page[StoredWeights], responses=OR_CSV)
def list_weights(query: Annotated[WeightsListing, Query()], service: TheService) -> Any:
    return list_table(service.database, "weights", StoredWeights, query)


@router.get("/weights/{id}", response_model=StoredWeights)
def read_weights(id: str, service: TheService) -> Any:
    return service.database.get("weights", id)


@router.delete("/weights/{id}", status_code=204)
def delete_weights(id: str, service: TheService) -> None:
    service.weights.delete(id)

"""The shapes in an uploaded model or list."""

import asyncio
import tempfile
from typing import Annotated, Any

from fastapi import Query, Request

from gemm.files import home

from ..errors import blaming, refusal
from ..importers import parse_dimensions
from ..importers.isolated import read_isolated
from ..jobs.waiting import in_turn
from ..schemas.shapes import ShapeList
from .routing import TheService, new_router

router = new_router("models")

_READERS = asyncio.Semaphore(2)
_FILE = {"schema": {"type": "string", "format": "binary"}}


@router.post(
    "/shapes",
    response_model=ShapeList,
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}},
)
async def read_shapes(
    request: Request,
    service: TheService,
    filename: Annotated[str, Query(max_length=1000, description="Only echoed: the content tells the format")] = "",
) -> Any:
    """List the products in a config.json, an ONNX, GGUF or safetensors model, a log or a table.

    The body is the file. Of a GGUF or safetensors file, its header is enough.

    Any other query parameter gives a value to a symbolic dimension, as `tokens=128,512` does for a config.json. If one
    is needed and absent, the problem document names it in `missing`.
    """
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise refusal("body", "send the file's bytes as the body (curl --data-binary @FILE), not as a form", 415)
    with blaming("query"):
        dimensions = parse_dimensions([pair for pair in request.query_params.multi_items() if pair[0] != "filename"])
    with tempfile.TemporaryFile(dir=home()) as file:
        async for chunk in request.stream():
            await asyncio.to_thread(file.write, chunk)
        file.flush()
        async with in_turn(_READERS, request):
            settings = service.settings
            listing = await read_isolated(file, dimensions, settings.read_timeout_s, settings.max_memory_bytes)
    return listing | {"filename": filename}

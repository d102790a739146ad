"""What a file of routes starts from."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import pydantic_core
from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from .. import limits, memory
from ..errors import refusal
from ..service import Service
from ..settings import MIB, Settings
from . import arrays

BINARY = {"schema": {"type": "string", "format": "binary"}}
MAGICS = (arrays.NPY_MAGIC, arrays.ZIP_MAGIC)


def new_router(tag: str, prefix: str = "/v1") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=BoundedRoute)


async def _service(request: Request) -> Service:
    return request.app.state.service


TheService = Annotated[Service, Depends(_service)]


def takes_arrays(npy_field: str) -> dict[str, Any]:
    """The `openapi_extra` of a route that also takes an .npz, or an .npy that stands for `npy_field`."""
    return {
        "x-npy-field": npy_field,
        "parameters": [
            {
                "name": "request",
                "in": "query",
                "schema": {"type": "string"},
                "description": f"With an .npz body, or an .npy that is `{npy_field}`: the other fields, as JSON",
            }
        ],
        "requestBody": {"content": {arrays.NPZ: BINARY, arrays.NPY: BINARY}},
        "responses": {"200": {"content": {arrays.NPZ: BINARY, arrays.NPY: BINARY}}},
    }


class BoundedRoute(APIRoute):
    """Reads a model's body within the limits, and by its content, whatever its Content-Type says."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle
        npy_field = (self.openapi_extra or {}).get("x-npy-field")

        async def parse_then_handle(request: Request) -> Response:
            settings = request.app.state.service.settings
            body = await _read(request, npy_field, settings)
            work = (body, request.query_params.get("request", "{}"), npy_field, settings)
            parsed = await asyncio.to_thread(_parse, *work) if len(body) > MIB else _parse(*work)
            document, request.state.body_memory = parsed  # which a route adds to what its work needs
            return await handle(_ParsedRequest(request, document))

        return parse_then_handle


class _ParsedRequest(Request):
    def __init__(self, request: Request, document: dict[str, Any]) -> None:
        others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*others, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._document = document

    async def body(self) -> bytes:
        return b"{}"  # FastAPI only asks whether there is one

    async def json(self) -> dict[str, Any]:
        return self._document


async def read_json_text(request: Request, settings: Settings) -> bytes:
    """For a route that leaves the parsing to the library."""
    text = await _read(request, None, settings)
    _check_values(text, "body", settings)
    return text


async def _read(request: Request, npy_field: str | None, settings: Settings) -> bytes:
    declared, chunks, size = int(request.headers.get("content-length", 0)), [], 0
    if request.headers.get("content-type", "").startswith("application/json"):
        limits.check(settings, "max_json_bytes", "body", declared, 413)
    _check_memory(declared, settings)
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        _check_memory(size, settings)
        if not (npy_field and chunks[0].startswith(MAGICS)):
            limits.check(settings, "max_json_bytes", "body", size, 413)
    return b"".join(chunks)


def _check_memory(size: int, settings: Settings) -> None:
    limits.check_memory(settings, "body", memory.of_body(size), 413)


def _parse(body: bytes, other_fields: str, npy_field: str | None, settings: Settings) -> tuple[dict[str, Any], int]:
    """The request's fields, and the memory that they take on their way to the worker."""
    if not (npy_field and body.startswith(MAGICS)):
        return _json_object(body, "body", settings)
    members = arrays.read_arrays(body, npy_field, settings)
    size = max(len(body), sum(array.nbytes for array in members.values()))
    if (member := members.pop("request", None)) is not None:
        other_fields = str(member)
    document, nbytes = _json_object(other_fields.encode(errors="replace"), "request", settings)
    for path, array in members.items():
        arrays.place(document, path, array)
    return document, nbytes + memory.of_body(size)


def _check_values(text: bytes, field: str, settings: Settings) -> int:
    """Parsed, a value takes up to 30 times the room of its text; so they are counted first. Returns their memory."""
    values = text.count(b",") + text.count(b"[") + text.count(b"{")
    limits.check(settings, "max_json_values", f"values in {field}", values, 413)
    limits.check_memory(settings, field, nbytes := memory.of_body(len(text), values), 413)
    return nbytes


def _json_object(text: bytes, field: str, settings: Settings) -> tuple[dict[str, Any], int]:
    nbytes = _check_values(text, field, settings)
    try:
        document = pydantic_core.from_json(text.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise refusal(field, f"not valid JSON: {error}") from error
    if not isinstance(document, dict):
        raise refusal(field, "must be a JSON object")
    return document, nbytes

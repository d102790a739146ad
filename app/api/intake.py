"""Bounds on request bodies as they arrive, for every route."""

import asyncio
import contextlib

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .. import limits
from ..errors import ServiceError, refusal
from ..settings import MIB, Settings
from .problems import problem_response

LARGEST_BODIES_AT_ONCE = 2
LINGER_S = 5.0


class Intake:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._held_bytes = 0  # of all requests that are not yet answered

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        declared, received = int(headers.get("content-length", 0)), 0
        more_to_come = declared > 0 or "transfer-encoding" in headers

        async def receive_counted() -> Message:
            nonlocal received, more_to_come
            message = await receive()
            size, more_to_come = len(message.get("body", b"")), message.get("more_body", False)
            received += size
            self._held_bytes += size
            self._check(received)
            return message

        async def send_then_linger(message: Message) -> None:
            if more_to_come and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                await _discard_body(receive)
                message = {"type": "http.response.body"}
            await send(message)

        try:
            self._check(declared)
            return await self._app(scope, receive_counted, send_then_linger)
        except ServiceError as error:
            return await problem_response(error)(scope, receive, send_then_linger)
        finally:
            self._held_bytes -= received

    def _check(self, size: int) -> None:
        limits.check(self._settings, "max_body_bytes", "body", size, 413)
        if size > MIB and self._held_bytes > LARGEST_BODIES_AT_ONCE * self._settings.max_body_bytes:
            raise refusal("body", "too many large requests are in progress; try again shortly", 429)


async def _discard_body(receive: Receive) -> None:
    """Many clients read nothing until they have sent everything, and would see a reset instead of our refusal."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(LINGER_S):
            while (await receive()).get("more_body"):
                pass

"""A log line and metrics for each request, and a problem document for any exception."""

import logging
import secrets
import time
from http import HTTPMethod

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .. import metrics
from ..errors import from_exception
from ..logs import log
from .problems import problem_response

POLLED = frozenset({"/healthz", "/readyz", "/metrics"})
CLIENT_LEFT = 499  # as nginx logs it


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, request_id, status = time.perf_counter(), secrets.token_hex(6), None

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message["headers"], *marks]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        except ClientDisconnect:
            pass
        except Exception as error:
            failure = from_exception(error)
            level = logging.ERROR if failure.status >= 500 else logging.DEBUG
            log("request failed", level, error=error, request=request_id)
            if status is None:
                await problem_response(failure)(scope, receive, send_marked)
        return _record(scope, request_id, status or CLIENT_LEFT, time.perf_counter() - start)


def _record(scope: Scope, request_id: str, status: int, seconds: float) -> None:
    # Labels are the route's pattern and a known method, so that a client cannot make new series.
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    metrics.REQUESTS.labels(method, route, status).inc()
    metrics.REQUEST_SECONDS.labels(route).observe(seconds)
    level = logging.DEBUG if route in POLLED else logging.INFO
    path = scope["path"][:200]
    log("request", level, request=request_id, method=method, path=path, status=status, seconds=round(seconds, 6))

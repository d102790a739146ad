"""Who may talk to the service: the Host and Origin guards, and the token."""

import hmac
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from gemm.spec import BadValueError

from ..errors import ServiceError, refusal
from ..settings import Settings, is_loopback
from .problems import problem_response


class AccessGuard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._binds_loopback = is_loopback(settings.host)
        if not self._binds_loopback and settings.token is None:
            raise BadValueError.saying("token", f"token: listening on {settings.host} needs one")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        fault = self._fault(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (problem_response(fault) if fault else self._app)(scope, receive, send)

    def _fault(self, path: str, headers: Headers) -> ServiceError | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        allowed = self._settings.allowed_hosts
        # Another site can point its own name at 127.0.0.1. Its pages then send that name as the Host.
        if self._binds_loopback and not (is_loopback(name := _host_name(f"//{host}")) or name in allowed):
            return refusal("Host", "this name is not the service's; add it to GEMMTUNE_ALLOWED_HOSTS", 403)
        if origin and origin not in (f"http://{host}", f"https://{host}") and _host_name(origin) not in allowed:
            return refusal("Origin", "pages of other sites may not call this service", 403)
        if not path.startswith("/v1"):
            return None
        # A browser sends no Origin when a page loads an image or a script.
        if not origin and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return refusal("Sec-Fetch-Site", "pages of other sites may not call this service", 403)
        if self._settings.token and not _bears(headers.get("authorization", ""), self._settings.token):
            return refusal("Authorization", 'send the service\'s token as "Bearer <token>"', 401)
        return None


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _bears(authorization: str, token: str) -> bool:
    scheme, _, sent = authorization.partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(sent.strip().encode(), token.encode())

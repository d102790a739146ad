"""Every error leaves as an RFC 9457 problem document."""

import json
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from ..errors import ServiceError, from_validation

MEDIA_TYPE = "application/problem+json"
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}


def problem_response(error: ServiceError) -> Response:
    document = {
        "type": "about:blank",
        "title": HTTPStatus(error.status).phrase,
        "status": error.status,
        "detail": error.detail,
        "errors": error.errors,
        **error.members,
    }
    return Response(json.dumps(document), error.status, HEADERS.get(error.status), MEDIA_TYPE)


def install(app: FastAPI) -> None:
    """What these handlers do not take is caught by `Observer`."""

    @app.exception_handler(ServiceError)
    async def refused(request: Request, error: ServiceError) -> Response:
        return problem_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return problem_response(from_validation(error.errors(), skip=1))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        response = problem_response(ServiceError(error.status_code, f"{request.scope['path'][:200]}: {error.detail}"))
        response.headers.update(error.headers or {})
        return response

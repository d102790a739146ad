"""Routes for whoever runs the service. They need no token."""

import shutil

import prometheus_client
from fastapi import Response

from gemm.files import home

from .. import metrics
from ..errors import ServiceError
from ..schemas.base import Reply
from ..settings import MIB
from .routing import TheService, new_router

router = new_router("operations", prefix="")


class Health(Reply):
    status: str


@router.get("/healthz")
async def healthz() -> Health:
    """The API process answers."""
    return Health(status="ok")


@router.get("/readyz")
def readyz(service: TheService) -> Health:
    """The service takes work: it is not shutting down, and it can store results. Otherwise 503, with the reason."""
    service.refuse_if_draining()
    if service.runner.storage_fault:
        raise ServiceError(503, service.runner.storage_fault)
    if shutil.disk_usage(home()).free < MIB:
        raise ServiceError(503, "the disk that holds GEMMTUNE_HOME is full")
    return Health(status="ready")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def read_metrics(service: TheService) -> Response:
    """Prometheus metrics."""
    for state, count in service.jobs.count_by_state().items():
        metrics.JOBS.labels(state).set(count)
    metrics.WEIGHTS_BYTES.set(service.weights.total_bytes())
    return Response(prometheus_client.generate_latest(), media_type=prometheus_client.CONTENT_TYPE_LATEST)

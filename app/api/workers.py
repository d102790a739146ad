"""The machines that take this service's jobs."""

from ..schemas.fleet import Workers
from .routing import TheService, new_router

router = new_router("machines")


@router.get("/workers")
def list_workers(service: TheService) -> Workers:
    """The fleet's live workers. A job's `cpu` names the `kind` of one, or is "all"."""
    return Workers(fleet=service.fleet is not None, items=service.fleet.workers() if service.fleet else [])

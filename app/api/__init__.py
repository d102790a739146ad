"""The HTTP API: one file of routes for each topic."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from importlib.metadata import version

from fastapi import FastAPI

from .. import dashboard
from ..service import Service
from . import (
    acl,
    compare,
    cpus,
    export,
    graph,
    health,
    history,
    host,
    jobs,
    ops,
    optimize,
    plan,
    problems,
    records,
    run,
    shapes,
    steps,
    tune,
    weights,
    workers,
)
from .access import AccessGuard
from .intake import Intake
from .observe import Observer
from .openapi import describe_errors_and_token

ROUTERS = [
    plan.router,
    run.router,
    weights.router,
    ops.router,
    steps.router,
    graph.router,
    host.router,
    workers.router,
    cpus.router,
    acl.router,
    shapes.router,
    tune.router,
    jobs.router,
    records.router,
    export.router,
    optimize.router,
    history.router,
    compare.router,
    health.router,
]


def create_app(service: Service) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        await asyncio.to_thread(service.stop)

    app = FastAPI(
        title="gemmtune",
        summary="Exact int8 GEMM: plans, verified timings and tuning",
        version=version("gemmtune"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own page loads from a CDN; the dashboard has one that does not
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    for router in ROUTERS:
        app.include_router(router)
    dashboard.install(app)
    problems.install(app)
    describe_errors_and_token(app)
    # The last one added sees a request first.
    app.add_middleware(AccessGuard, settings=service.settings)
    app.add_middleware(Intake, settings=service.settings)
    app.add_middleware(Observer)
    return app

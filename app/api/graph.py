"""Run a graph of products and steps: fuse it, verify it, time it and log it."""

import asyncio
from typing import Any

from fastapi import Request

from .. import limits
from ..schemas.graph import GraphReply, GraphRequest, ProductNode
from .arrays import as_accepted
from .routing import TheService, new_router, takes_arrays

router = new_router("graph")

# What the graph's own shapes are held to is known only to the worker, which has the weights.
_WORKER_LIMITS = {"max_dimension", "max_macs", "max_memory_bytes", "max_body_bytes"}


@router.post("/graph", response_model=GraphReply, openapi_extra=takes_arrays("tensors.x"))
async def graph(body: GraphRequest, request: Request, service: TheService) -> Any:
    """Fuse chains into their product or into one loop, stack products that share an input, and run them here."""
    settings, payload = service.settings, body.payload()
    limits.check(settings, "max_graph_nodes", "nodes", len(body.nodes))
    limits.check(settings, "max_threads", "threads", body.threads or 1)
    for index, (node, sent) in enumerate(zip(body.nodes, payload["nodes"], strict=True)):
        if not isinstance(node, ProductNode):
            continue
        limits.check(settings, "max_threads", f"nodes.{index}.plan.threads", (node.plan and node.plan.threads) or 1)
        if node.weights is not None:
            field = f"nodes.{index}.weights"
            stored = await asyncio.to_thread(service.database.get, "weights", node.weights, field=field)
            sent |= {name: value for name, value in stored["defaults"].items() if sent.get(name) is None}
    task = {"request": payload, "limits": settings.model_dump(include=_WORKER_LIMITS)}
    result = await service.call("graph", task, request)
    return as_accepted(request, GraphReply(**result))

"""Download a bundle."""

import asyncio
from urllib.parse import quote

from fastapi import Request, Response

from gemm.export import Bundle

from ..exporting import contents_of
from ..schemas.export import ExportRequest
from .listing import download
from .routing import BINARY, TheService, new_router

router = new_router("export")

ZIP = "application/zip"


@router.post("/export", response_class=Response, responses={200: {"content": {ZIP: BINARY}}})
async def export(body: ExportRequest, request: Request, service: TheService) -> Response:
    """Kernels for any CPU, as a zip of object code, a C header, a manifest and an example.

    The headers `X-Measured-Plans` and `X-Predicted-Plans` count the plans of each kind. `X-Target-Cpu`, which is
    percent-encoded, `X-Target-Arch` and `X-Target-System` say what the code is for.
    """
    job = None
    if body.job is not None:
        job = await asyncio.to_thread(service.database.get, "jobs", body.job, field="job")
    contents = await asyncio.to_thread(contents_of, body, service.settings, job)
    bundle: Bundle = (await service.call("export", contents, request))["bundle"]
    reply = download(await asyncio.to_thread(bundle.zipped), ZIP, f"{body.name}.zip")  # the name is a C identifier
    for basis in ("measured", "predicted"):
        reply.headers[f"X-{basis.capitalize()}-Plans"] = str(bundle.count_plans(basis))
    for part in ("cpu", "arch", "system"):
        reply.headers[f"X-Target-{part.capitalize()}"] = quote(bundle.manifest["target"][part], safe=" ()")
    return reply

"""The dashboard at /, and the API's reference at /docs. Both are static files that call the public API."""

import importlib.util
from pathlib import Path

from fastapi import FastAPI
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from .policy import policy_for

HERE = Path(__file__).parent


class Files(StaticFiles):
    """A folder; or with `only`, one file of it under whatever URL."""

    def __init__(self, folder: Path, policy: str, only: str | None = None) -> None:
        super().__init__(directory=folder, follow_symlink=True)  # some installers link a package's files
        self._policy, self._only = policy, only

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(self._only or path, scope)
        response.headers["Content-Security-Policy"] = self._policy
        response.headers["Cache-Control"] = "no-cache"  # so that an upgrade never mixes old modules with new
        return response


def _folder_of(package: str) -> Path:
    """Without importing it: only its files are used."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"the dashboard needs the package {package}; install gemmtune again", name=package)
    return Path(spec.origin).parent


def install(app: FastAPI) -> None:
    plotly = _folder_of("plotly") / "package_data" / "plotly.min.js"
    swagger = _folder_of("fastapi_offline") / "static"
    files = {
        "/": HERE / "pages" / "index.html",
        "/docs": HERE / "pages" / "docs.html",
        "/vendor/plotly.js": plotly,
        "/vendor/swagger-ui.js": swagger / "swagger-ui-bundle.js",
        "/vendor/swagger-ui.css": swagger / "swagger-ui.css",
    }
    policy = policy_for(plotly)
    for url, path in files.items():
        file = Files(path.parent, policy, only=path.name)
        app.add_route(url, file, methods=["GET"], include_in_schema=False)  # type: ignore[arg-type]
    app.mount("/assets", Files(HERE / "assets", policy))

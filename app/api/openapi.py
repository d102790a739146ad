"""What the OpenAPI document must say beyond the routes: the form of errors, and the token."""

import functools
from typing import Any

from fastapi import FastAPI

from ..schemas.base import ProblemDocument
from .problems import MEDIA_TYPE

SCHEMAS = "#/components/schemas/"
PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": f"{SCHEMAS}ProblemDocument"}}}
ERRORS = {
    "4XX": {"description": "Refused; `detail` names the field or the limit", "content": PROBLEM},
    "5XX": {"description": "The worker was lost, the disk is full, or the service is stopping", "content": PROBLEM},
}


def describe_errors_and_token(app: FastAPI) -> None:
    generate = app.openapi
    app.openapi = functools.cache(lambda: _complete(generate()))  # type: ignore[method-assign]


def _complete(document: dict[str, Any]) -> dict[str, Any]:
    components = document.setdefault("components", {})
    schemas = components.setdefault("schemas", {})
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    problem = ProblemDocument.model_json_schema(ref_template=SCHEMAS + "{model}", mode="serialization")
    schemas |= problem.pop("$defs") | {"ProblemDocument": problem}
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer", "description": "GEMMTUNE_TOKEN"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= ERRORS
            if path.startswith("/v1"):
                operation["security"] = [{"token": []}, {}]  # needed only where one is set
            _offer_examples(operation, schemas)
    return document


def _offer_examples(operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    """Viewers offer a choice only among the examples of a media type, not those of its schema."""
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    forms = body.get("schema", {}).get("oneOf") or body.get("schema", {}).get("anyOf") or [body.get("schema", {})]
    named = [schemas[form["$ref"].removeprefix(SCHEMAS)] for form in forms if "$ref" in form]
    if found := [example for schema in named for example in schema.get("examples", ())]:
        body.setdefault("examples", {", ".join(example): {"value": example} for example in found})

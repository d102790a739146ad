"""A table's rows as a page of JSON, or as CSV."""

from typing import Any

from fastapi import Response
from pydantic import BaseModel

from gemm.tune.exchange import csv_text

from ..schemas.stored import Listing
from ..store.database import Database

OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


def list_table(database: Database, table: str, item: type[BaseModel], query: Listing) -> Any:
    columns, selection = list(item.model_fields), query.selection()
    rows, total = database.page(table, columns, selection)
    if query.format == "csv":
        return download(csv_text(columns, (row.values() for row in rows)), "text/csv", f"{table}.csv")
    return {"items": rows, "total": total, "limit": selection.limit, "offset": selection.offset}


def download(content: str | bytes, media_type: str, filename: str) -> Response:
    """`filename` goes into a header, so it must not hold a user's text."""
    return Response(
        content, media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{filename}"'}
    )

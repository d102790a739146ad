"""A table's rows as a page of JSON, or as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from fastapi import Response
from pydantic import BaseModel

from ..schemas.stored import Listing
from ..store.database import Database, Row

OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def list_table(database: Database, table: str, item: type[BaseModel], query: Listing) -> Any:
    columns, selection = list(item.model_fields), query.selection()
    rows, total = database.page(table, columns, selection)
    if query.format == "csv":
        return download(to_csv(columns, rows), "text/csv", f"{table}.csv")
    return {"items": rows, "total": total, "limit": selection.limit, "offset": selection.offset}


def download(content: str | bytes, media_type: str, filename: str) -> Response:
    """`filename` goes into a header, so it must not hold a user's text."""
    return Response(
        content, media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{filename}"'}
    )


def to_csv(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_as_text(row[column]) for column in columns] for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell

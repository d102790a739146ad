"""POST /v1/shapes."""

from pydantic import Field

from ..importers import Shape
from .base import Reply


class NotCovered(Reply):
    where: str = Field(description="The line or node; the first, if there are several")
    what: str
    reason: str
    count: int
    macs: int | None = Field(description="Multiply-adds of all its calls, if the file tells")
    share: float | None = Field(description="Of all multiply-adds in the file")


class ShapeList(Reply):
    filename: str
    format: str
    shapes: list[Shape]
    not_covered: list[NotCovered]
    notes: list[str]
    dimensions: dict[str, list[int]] = Field(description="The values from the query that were used")

"""GET /v1/steps."""

from typing import Any, Literal

from pydantic import Field

from .base import Reply


class StepField(Reply):
    name: str
    title: str
    kind: Literal["operand", "integer", "number", "choice", "json"] = Field(
        description="An operand is a number, a tensor, or the name of one"
    )
    required: bool = Field(description="In an epilogue")
    default: Any = None
    choices: list[str] = Field(default=[])
    types: list[str] = Field([], description="That an operand may have; a number takes the first")


class StepKind(Reply):
    op: str
    title: str
    exact: bool = Field(description="False if its results may differ from the reference's within a stated error")
    results: list[str] = Field(
        description="The result's type, or those that `dtype` picks from; empty if the operands'"
    )
    fields: list[StepField]


class StepKinds(Reply):
    items: list[StepKind]

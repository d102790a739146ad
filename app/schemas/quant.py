"""The keywords of an output stage."""

from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from gemm.spec import PER_COLUMN_FIELDS, ROUNDINGS, Problem, Stage, stage_from_keywords

from ..errors import blaming
from .base import Body

Value = TypeVar("Value")


def _one_or_many(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Take an array from an .npz too, and report only the fault of the form that was sent."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, list) and len({len(row) for row in value if isinstance(row, list)}) > 1:
        raise ValueError("the lists must be of equal length")
    try:
        return validate(value)
    except ValidationError as error:
        form = 0 if not isinstance(value, list) else 2 if value and isinstance(value[0], list) else 1
        raise ValueError(error.errors()[form]["msg"]) from error


_Many = Annotated[list[Value], Field(min_length=1, fail_fast=True)]
OneOrMany = Annotated[Value | _Many[Value] | _Many[_Many[Value]], WrapValidator(_one_or_many)]
Int32 = Annotated[int, Field(ge=-(1 << 31), lt=1 << 31)]
Scale = Annotated[float, Field(gt=0)]


class Quant(Body):
    """`c_scale` or `multiplier` requantizes, scales without them dequantize, and zero points alone accumulate."""

    a_zero_point: Int32 | None = None
    b_zero_point: OneOrMany[Int32] | None = Field(default=None, description="One value, or one per column")
    c_zero_point: Int32 | None = None
    a_scale: Scale | None = None
    b_scale: OneOrMany[float] | None = Field(default=None, description="One value, or one per column")
    c_scale: Scale | None = None
    multiplier: OneOrMany[Int32] | None = Field(default=None, description="The scale is multiplier × 2^(shift − 31)")
    shift: OneOrMany[Int32] | None = Field(default=None, description="Positive shifts left")
    rounding: Literal[ROUNDINGS] | None = None  # type: ignore[valid-type]
    out_min: Int32 | None = None
    out_max: Int32 | None = None
    out_dtype: Literal["int8", "uint8"] | None = None

    def keywords(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def stage_for(self, problem: Problem) -> Stage:
        with blaming("quant", Quant.model_fields):
            stage = stage_from_keywords(**self.keywords())
            for field in self.keywords().keys() & PER_COLUMN_FIELDS:
                stage.per_column(field, problem.multi, problem.n)
        return stage

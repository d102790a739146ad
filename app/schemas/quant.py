"""The keywords of an output stage."""

from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from .base import Body

Value = TypeVar("Value")


def _one_or_many(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Take an array from an .npz too, and report only the fault of the form that was sent."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    try:
        return validate(value)
    except ValidationError as error:
        raise ValueError(error.errors()[1 if isinstance(value, list) else 0]["msg"]) from error


OneOrMany = Annotated[Value | Annotated[list[Value], Field(min_length=1, fail_fast=True)], WrapValidator(_one_or_many)]
Int32 = Annotated[int, Field(ge=-(1 << 31), lt=1 << 31)]
Scale = Annotated[float, Field(gt=0)]


class Quant(Body):
    """`c_scale` or `multiplier` requantizes, scales without them dequantize, and zero points alone accumulate."""

    a_zero_point: Int32 | None = None
    b_zero_point: OneOrMany[Int32] | None = Field(None, description="One value, or one per column")
    c_zero_point: Int32 | None = None
    a_scale: Scale | None = None
    b_scale: OneOrMany[Scale] | None = Field(None, description="One value, or one per column")
    c_scale: Scale | None = None
    multiplier: OneOrMany[Int32] | None = Field(None, description="The scale is multiplier × 2^(shift − 31)")
    shift: OneOrMany[Int32] | None = Field(None, description="Positive shifts left")
    rounding: Literal["gemmlowp", "kleidiai", "litert", "litert_reference", "onnx"] | None = None
    out_min: Int32 | None = None
    out_max: Int32 | None = None
    out_dtype: Literal["int8", "uint8"] | None = None

    def keywords(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

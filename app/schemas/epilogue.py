"""The steps that follow a product. The library checks them; here their tensors become arrays, and back."""

import json
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, PlainSerializer, WithJsonSchema

from gemm.spec import BadValueError
from gemm.steps import OPS, parse_epilogue

from ..errors import blaming, refusal
from . import tensor

Step = dict[str, Any]
_STEP_SCHEMA = {"type": "object", "properties": {"op": {"enum": list(OPS)}}, "required": ["op"]}


def _operand(value: object) -> object:
    if isinstance(value, np.ndarray) or (isinstance(value, dict) and {"dtype", "shape"} <= set(value)):
        return tensor.decode(value, "float32")
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:  # a stored job would hold null in their place
        raise BadValueError.saying(
            "operand", "JSON has no NaN or infinity; send them as {dtype, shape, base64}"
        ) from None
    return value


def _decoded(steps: list[Step]) -> list[Step]:
    steps = [dict(step) for step in steps]
    for index, step in enumerate(steps):
        for name, value in step.items():
            with blaming(f"epilogue.{index}.{name}"):
                step[name] = _operand(value)
    with blaming("epilogue"):
        parse_epilogue(steps)
    return steps


def _encoded(steps: list[Step]) -> list[Step]:
    return [{name: tensor.encode(v) if isinstance(v, np.ndarray) else v for name, v in step.items()} for step in steps]


def n_multiple(steps: list[Step] | None, n: int) -> int:
    """The columns that must lie in one n block."""
    if n % (head_dim := parse_epilogue(steps).n_multiple):
        raise refusal("epilogue", f"head_dim ({head_dim}) must divide n ({n})")
    return head_dim


Steps = Annotated[
    list[Annotated[Step, WithJsonSchema(_STEP_SCHEMA)]],
    Field(fail_fast=True),
    AfterValidator(_decoded),
    PlainSerializer(_encoded, when_used="json"),
    Field(
        description="Steps such as `{op: mulf, rhs: 0.5}`, from /v1/steps. They see (sum + bias) × a_scale × b_scale.",
    ),
]

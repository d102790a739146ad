"""POST /v1/graph."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Discriminator, Field, Tag, ValidationError, model_validator

from gemm.spec import BadValueError
from gemm.steps import OPS, POSITIONS

from ..errors import blaming, from_validation, refusal
from . import tensor
from .base import Body, Positive, Reply, examples
from .host import Host
from .plan import PlanOverrides
from .quant import Quant
from .tensor import MAX_RANK, FloatTensor, Int32Tensor

Name = Annotated[str, Field(max_length=100)]
_PRODUCT_TYPES = {"b": "int8", "a_scale": "float32", "a_zero_point": "int32"}


class ProductNode(Body):
    name: Name
    op: Literal["matmul"]
    a: Name
    b: Name | None = Field(None, description="One of `tensors`: [K, N] or [multi, K, N]")
    weights: Name | None = Field(None, description="An id from /v1/pack, with its bias and quant")
    bias: Int32Tensor | None = None
    quant: Quant | None = None
    a_scale: Name | None = Field(None, description="One of `tensors`: one value, or one per row")
    a_zero_point: Name | None = None
    plan: PlanOverrides | None = None


class StepNode(Body):
    """A step as in an epilogue, with all its operands: each a name, a number or a tensor."""

    model_config = ConfigDict(extra="allow")

    name: Name
    op: Name


def _kind(node: Any) -> str:
    return (
        "<product>" if (node.get("op") if isinstance(node, dict) else getattr(node, "op", "")) == "matmul" else "<step>"
    )


Node = Annotated[Annotated[ProductNode, Tag("<product>")] | Annotated[StepNode, Tag("<step>")], Discriminator(_kind)]


class RandomTensor(Body):
    dtype: Literal[tensor.DTYPES]  # type: ignore[valid-type]
    shape: list[Positive] = Field(max_length=MAX_RANK)


class Window(Body):
    """The part of a tensor, such as a cache, that an output is written into."""

    tensor: Name
    at: list[Annotated[int, Field(ge=0)]] = Field(max_length=MAX_RANK, description="Its first index on each axis")


class GraphRequest(Body):
    model_config = examples(
        {
            "tensors": {"x": [[1.0, -2.0], [0.5, 4.0]], "w": [[1, 2, 3, 4], [5, 6, 7, 8]], "positions": [7, 8]},
            "nodes": [
                {"name": "h", "op": "matmul", "a": "x", "b": "w", "quant": {"b_scale": 0.25}},
                {"name": "turned", "op": "rope", "lhs": "h", "head_dim": 4},
                {"name": "q", "op": "mulf", "lhs": "turned", "rhs": 0.5},
            ],
        },
        {
            "tensors": {
                "x": {"dtype": "float32", "shape": [16, 576]},
                "w_gate": {"dtype": "int8", "shape": [576, 1536]},
                "w_up": {"dtype": "int8", "shape": [576, 1536]},
            },
            "nodes": [
                {"name": "gate", "op": "matmul", "a": "x", "b": "w_gate", "quant": {"b_scale": 0.001}},
                {"name": "up", "op": "matmul", "a": "x", "b": "w_up", "quant": {"b_scale": 0.001}},
                {"name": "opened", "op": "silu", "lhs": "gate"},
                {"name": "hidden", "op": "mulf", "lhs": "opened", "rhs": "up"},
            ],
            "compare": True,
        },
    )

    nodes: list[Node] = Field(min_length=1, fail_fast=True, description="In any order")
    tensors: dict[Name, Any] = Field(
        description="By name: a tensor, a number, or {dtype, shape} for random data. A bare list has the type that "
        "its first reader takes; as `a` it is int8, or float32 if it holds a number such as 0.5"
    )
    outputs: list[Name] | None = Field(None, fail_fast=True, description="Unless given, the results that no node reads")
    into: dict[Name, Window] = Field({}, description="For any output, where in one of `tensors` it is written")
    fuse: bool = True
    dry_run: bool = Field(False, description="Give the log, and compute nothing")
    compare: bool = Field(False, description="Also time fused against unfused, in turns")
    max_scratch_bytes: int | None = Field(None, ge=0, description="A graph that needs more is refused before any work")
    threads: Positive | None = Field(None, description="The most to use; all usable cores unless given")

    @model_validator(mode="after")
    def _decode_tensors(self) -> "GraphRequest":
        if self.dry_run and self.compare:
            raise refusal("compare", "a dry run times nothing")
        readers = {POSITIONS: ("rope", "positions")} if any(node.op == "rope" for node in self.nodes) else {}
        for index, node in enumerate(self.nodes):
            for field, value in node:
                if isinstance(value, str) and field not in ("name", "op"):
                    readers.setdefault(value, (node.op, field))
                elif isinstance(value, dict) and {"dtype", "shape"} <= set(value):
                    with blaming(f"nodes.{index}.{field}"):
                        setattr(node, field, tensor.decode(value, "float32"))
        for name, value in self.tensors.items():
            with blaming(f"tensors.{name}"):
                self.tensors[name] = _decoded(value, _list_type(value, *readers.get(name, ("", ""))))
        return self

    def forms(self) -> dict[str, np.ndarray]:
        """`tensors`, with an array that takes no memory for each random one."""
        found = {}
        for name, value in self.tensors.items():
            try:
                is_random = isinstance(value, RandomTensor)
                found[name] = np.broadcast_to(np.ones((), value.dtype), value.shape) if is_random else value
            except ValueError:
                raise refusal(f"tensors.{name}", "is larger than any array can be") from None
        return found


def _list_type(value: Any, op: str, field: str) -> str:
    if op != "matmul":
        return (OPS[op].operands if op in OPS else {}).get(field, ("float32",))[0]
    return _PRODUCT_TYPES.get(field, "float32" if _holds_a_float(value) else "int8")


def _holds_a_float(value: Any) -> bool:
    """Anywhere in it, as JavaScript writes 1.0 as 1."""
    values = [value]
    while values and all(isinstance(each, list) for each in values):
        values = [item for each in values for item in each]
    return any(isinstance(each, float) for each in values)


def _decoded(value: Any, list_type: str) -> np.ndarray | RandomTensor:
    if isinstance(value, dict) and set(value) == {"dtype", "shape"}:
        try:
            return RandomTensor.model_validate(value)
        except ValidationError as error:
            raise BadValueError.saying("tensor", from_validation(error.errors()).detail) from error
    if isinstance(value, int | float):
        return tensor.decode([value], list_type).reshape(())
    return tensor.decode(value, list_type)


class LoggedTensor(Reply):
    name: str
    shape: list[int]
    dtype: str
    strides: list[int] | None = Field(description="In bytes; null for packed weights")
    contiguous: bool
    buffer: str = Field(description="input, constant, packed, output or scratchN")


class LogLine(Reply):
    """One kernel."""

    name: str = Field(description="Such as MUL_MAT+ROPE+MUL")
    nodes: list[str]
    inputs: list[LoggedTensor]
    outputs: list[LoggedTensor]
    plan: dict[str, int | str] = Field(description="The kernel, its blocks and its threads")
    scratch_bytes: int
    median_s: float | None = Field(description="Null in a dry run")
    text: str = Field(description="All of this on one line")


class GraphTiming(Reply):
    median_s: float = Field(description="Of one run of the whole graph")
    low_s: float = Field(description="With high_s, the median's 95% interval")
    high_s: float
    samples: int


class Ratio(Reply):
    median: float
    low: float
    high: float
    enough_samples: bool = Field(description="If false, low and high are only the range of what was seen")


class Comparison(Reply):
    fused: GraphTiming
    unfused: GraphTiming
    speedup: Ratio = Field(description="How many times as fast fused is")
    equal: bool = Field(description="Both gave the same bits")


class GraphReply(Reply):
    log: list[LogLine]
    scratch_bytes: int = Field(description="The values between kernels, and the largest kernel's own scratch")
    timings: GraphTiming | None = None
    verified: bool | None = Field(None, description="Every output was compared with the reference, and is equal")
    comparison: Comparison | None = None
    host: Host
    outputs: dict[str, FloatTensor] = Field(
        {}, description="With the tensors that `into` names. Empty in a dry run, or if any tensor was random"
    )

"""POST /v1/export."""

from typing import Any, Literal

from pydantic import Field

from gemm.spec import Problem

from ..errors import refusal
from ..importers import Shape
from .base import Body, Positive, examples
from .epilogue import Steps
from .plan import PlanOverrides
from .problem import Target
from .quant import Quant
from .run import ByteType

_SIZES = ("m", "n", "k", "batch", "multi")
_LISTS = ("shapes", "records", "job", "tuning")
_OF_PRODUCTS = ("quant", "epilogue", "a_dtype", "b_dtype", "encoding", "cold", "plan")


class LoopRequest(Body):
    """RoPE or elementwise steps with no product. They start from the call's `x`."""

    steps: Steps
    dtype: Literal["float32", "float16", "int32", "uint32", "int8", "uint8"] | None = Field(
        default=None, description="Of x; the first step's usual type unless given"
    )
    name: str = Field(default="", max_length=200)


class ExportRequest(Target):
    """The products of one source (a problem, `shapes`, `records`, `job` or `tuning`), and any `loops`."""

    model_config = examples(
        {"m": 128, "n": 768, "k": 768, "cpu": "graviton3", "threads": 4, "name": "layer"},
        {
            "shapes": [{"m": 1, "n": 256, "k": 64}, {"m": 64, "n": 256, "k": 64}],
            "loops": [{"steps": [{"op": "silu"}, {"op": "mulf", "rhs": "other"}]}],
            "cpu": "raspberry-pi-5",
        },
    )

    name: str = Field(default="kernels", max_length=32, description="Starts every C name, and names the files")
    system: Literal["linux", "android", "macos"] | None = Field(
        default=None, description="macos for Apple's CPUs and otherwise linux, unless given"
    )
    m: Positive | None = None
    n: Positive | None = None
    k: Positive | None = None
    batch: Positive | None = None
    multi: Positive | None = None
    shapes: list[Shape] | None = Field(
        default=None, min_length=1, fail_fast=True, description="As /v1/shapes gives them"
    )
    records: list[str] | None = Field(default=None, min_length=1, fail_fast=True, description="Ids of stored winners")
    job: str | None = Field(default=None, max_length=100, description="The id of a tuning job that has ended")
    tuning: dict[str, Any] | None = Field(
        default=None, description="From any machine: a job, its result, or an export of records"
    )
    scalar_floats: bool = Field(
        default=False, description="On Hexagon, run float steps with scalar floats: exact and slow, where qfloat is not"
    )
    loops: list[LoopRequest] = Field(default=[], fail_fast=True)
    quant: Quant | None = Field(default=None, description="Chooses the output stage; the C caller gives the numbers")
    epilogue: Steps | None = Field(default=None, description="Replaces every product's own")
    a_dtype: Literal["int8", "uint8", "float32", "float16"] | None = Field(
        default=None, description="A float A is quantized by the kernel, row by row"
    )
    b_dtype: ByteType | None = None
    encoding: str | None = Field(
        default=None, max_length=40, description="Of weights with group scales, such as Q4_K or nbits4-32z"
    )
    cold: bool | None = Field(
        default=None, description="Plan for weights that come from memory; as the winner was tuned unless given"
    )
    threads: Positive | None = Field(default=None, description="The most to plan for; all the CPU's cores unless given")
    plan: PlanOverrides | None = None

    def problem(self) -> Problem | None:
        sizes = {name: size for name in _SIZES if (size := getattr(self, name))}
        if sizes and (missing := [name for name in "mnk" if name not in sizes]):
            raise refusal(missing[0], "a problem needs m, n and k")
        return Problem(**sizes) if sizes else None

    def source(self) -> str | None:
        """The field that holds the products."""
        given = ["m"] * bool(self.problem()) + [name for name in _LISTS if getattr(self, name) is not None]
        if len(given) > 1:
            raise refusal(given[1], f"cannot be used with {given[0]}: a bundle has one source of products")
        if self.encoding is not None and self.b_dtype:
            raise refusal("encoding", "cannot be used with b_dtype: each says how B is stored")
        if not (given or self.loops):
            raise refusal("body", "give m, n and k, or shapes, records, job, tuning or loops")
        if not given and (unused := [name for name in _OF_PRODUCTS if getattr(self, name) is not None]):
            raise refusal(unused[0], "is for products, and there are only loops")
        return given[0] if given else None

"""POST /v1/optimize, and its result."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from gemm.cpu import Cpu, preset
from gemm.plan import MOST_THREADS

from ..errors import refusal
from ..importers import parse_dimensions
from .base import Label, Reply
from .tune import Interval

Name = Annotated[str, Field(max_length=200)]


class OptimizeOptions(BaseModel):
    """A query string, or the flags of `gemmtune optimize`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    cpu: list[Name] = Field(default=[], max_length=16, description="Presets of one architecture; else this machine")
    dim: list[Name] = Field(default=[], max_length=64, description="NAME=VALUE, for an open length of the inputs")
    budget_s: float = Field(default=20, ge=0, le=86400, description="Seconds of tuning on this machine; 0 is none")
    threads: int | None = Field(default=None, ge=1, le=MOST_THREADS, description="To plan for and to time with")
    keep_slower: bool = Field(default=False, description="Take a node even if it is not faster on this machine")
    round_activations: bool = Field(default=False, description="Take MatMulNBits at any accuracy_level")

    def cpus(self) -> list[Cpu]:
        return [preset(name) for name in self.cpu]

    def lengths(self) -> dict[str, int]:
        given = parse_dimensions([pair.partition("=")[::2] for pair in self.dim])
        if several := [name for name, values in given.items() if len(values) > 1]:
            raise refusal("dim", f"{several[0]} takes one value here: it is what is timed, and any length will run")
        return {name: value for name, (value,) in given.items()}


class OptimizeQuery(OptimizeOptions):
    filename: Name | None = Field(default=None, description="Names the model in the list of jobs")
    label: Label | None = None


class TakenOp(Reply):
    op: str = Field(description="The type of the new nodes")
    a_dtype: str
    k: int
    n: list[int] = Field(description="Of each stacked product")
    steps: list[str] = Field(description="Fused into each")
    weights: str
    calls: int = Field(description="How many new nodes there are")
    nodes: list[str] = Field(description="The products that they took over")
    replaced: int = Field(description="How many nodes they do the work of")
    speedup: float | None = Field(description="Of one alone, over the nodes that it replaces")


class LeftNode(Reply):
    node: str
    op: str
    reason: str


class OutputDifference(Reply):
    """From the original's. A figure that is not finite is null."""

    output: str
    largest: float | None
    relative: float | None = Field(description="The root mean square of the differences, over that of the values")
    cosine: float | None


class RunTime(Reply):
    median_s: float
    low_s: float
    high_s: float
    samples: int


class WholeTime(Reply):
    """Of the whole model in ONNX Runtime, with 95% intervals. The two took turns."""

    machine: str
    threads: int
    before: RunTime
    after: RunTime
    speedup: Interval
    verdict: str = Field(description="faster, slower, or not shown to be faster")


class OptimizeResult(Reply):
    files: list[str]
    cpus: list[str]
    runtime: str = Field(description="The version of ONNX Runtime that ran")
    inputs: dict[str, list[int]] = Field(description="The shapes that were compared and timed")
    taken: list[TakenOp]
    left: list[LeftNode]
    differences: list[OutputDifference]
    time: WholeTime | None
    notes: list[str]

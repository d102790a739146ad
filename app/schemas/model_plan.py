"""POST /v1/plan/model."""

from typing import Annotated, Literal

from pydantic import Field

from ..importers import Shape
from ..importers.listing import MAX_NOT_COVERED
from .base import Body, Positive, Reply, examples
from .host import Processor
from .run import Warmth
from .shapes import NotCovered

HOST = "host"
MOST_CPUS = 8
MOST_THREAD_COUNTS = 16

Bound = Literal["compute", "memory"]


class ModelPlanRequest(Body):
    model_config = examples(
        {
            "shapes": [
                {"m": 128, "n": 4096, "k": 4096, "count": 32, "phase": "prompt", "types": {"b": "q4_k"}},
                {"m": 1, "n": 4096, "k": 4096, "count": 32, "phase": "decoding", "types": {"b": "q4_k"}},
            ],
            "cpus": ["graviton2", "graviton3", "graviton4"],
            "threads": [1, 16],
        }
    )

    shapes: list[Shape] = Field(min_length=1, fail_fast=True, description="As /v1/shapes gives them")
    cpus: list[Annotated[str, Field(max_length=100)]] = Field(
        default=[HOST], min_length=1, max_length=MOST_CPUS, description=f'Presets; "{HOST}" is this machine'
    )
    threads: list[Positive] | None = Field(
        default=None,
        min_length=1,
        max_length=MOST_THREAD_COUNTS,
        description="1, 2, 4 and so on up to each CPU's cores, unless given. A count above its cores becomes that.",
    )
    not_covered: list[NotCovered] = Field(
        default=[], max_length=MAX_NOT_COVERED + 1, description="As /v1/shapes gives it; the reply repeats it"
    )


class MeasuredCall(Reply):
    """The fastest stored timing of the same work on the same kind of CPU."""

    seconds: float
    source: Literal["run", "tune", "record"]
    machine: str = Field(description="A host's name, or a record's CPU")
    id: str = Field(description="In /v1/runs, or for a record in /v1/records")


class PredictedProduct(Reply):
    shape: int = Field(description="Its place in the request's and the reply's `shapes`")
    predicted_s: float = Field(description="Of one call")
    bound: Bound
    kernel: str
    threads: int = Field(description="That its plan uses")
    measured: MeasuredCall | None


class MeasuredPart(Reply):
    """All calls of the products that have a timing."""

    seconds: float
    predicted_s: float = Field(description="Of the same calls")
    share: float = Field(description="Of the pass's predicted time")


class PredictedPass(Reply):
    threads: int = Field(description="The most that a product may use")
    predicted_s: float = Field(description="The sum over all calls. It is not a timing.")
    bound: Bound = Field(description="What binds most of the time")
    memory_share: float = Field(description="Of the time, in products that are bound by memory or a cache")
    measured: MeasuredPart | None
    products: list[PredictedProduct]


class PredictedPhase(Reply):
    phase: str
    calls: int
    weight_bytes: int
    weights: Warmth = Field(description="Cold if they exceed the CPU's last cache")
    by_threads: list[PredictedPass]


class PredictedCpu(Processor):
    name: str = Field(description="As it was asked for")
    phases: list[PredictedPhase]


class PlannedShape(Reply):
    phase: str
    names: list[str]
    m: int
    n: int
    k: int
    batch: int
    count: int
    types: str = Field(description="As predicted, such as float32×Q4_K; empty if it is not covered")


class ModelPlanReply(Reply):
    predicted: bool = Field(default=True, description="Always true: nothing was run")
    cpus: list[PredictedCpu]
    shapes: list[PlannedShape]
    not_covered: list[NotCovered] = Field(description="Work that is in no total")
    assumed: list[str]
    notes: list[str]

"""Stored runs, jobs and weights, and the queries that list them."""

import dataclasses
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..store.database import Selection
from ..store.runs import SAME_WORK
from .base import Body, Positive, Reply
from .fleet import MachinesResult
from .model_tuning import ModelTuneProgress, ModelTuneResult
from .optimize import OptimizeResult
from .tune import TuneProgress, TuneResult

State = Literal["queued", "running", "done", "failed", "cancelled"]


class Listing(BaseModel):
    """A query string. Each field that a subclass adds is a column that must equal it."""

    model_config = ConfigDict(extra="forbid")
    NOT_COLUMNS: ClassVar = {"label", "sort", "order", "limit", "offset", "format"}

    label: str | None = Field(default=None, max_length=200, description="Text that the label contains")
    sort: str = "created_at"
    order: Literal["asc", "desc"] = "desc"
    limit: int | None = Field(default=None, ge=1, le=1000, description="50 unless given; for CSV, all")
    offset: int = Field(default=0, ge=0, lt=1 << 31)
    format: Literal["json", "csv"] = "json"

    def selection(self) -> Selection:
        limit = self.limit or (50 if self.format == "json" else -1)
        equal = self.model_dump(exclude=self.NOT_COLUMNS)
        return Selection(equal, self.label, self.sort, self.order == "desc", limit, self.offset)


class RunListing(Listing):
    NOT_COLUMNS: ClassVar = Listing.NOT_COLUMNS | {"best"}

    sort: Literal[
        "created_at", "kind", "label", "machine", "cpu", "m", "n", "k", "batch", "kernel", "threads", "median_s", "gops"
    ] = "created_at"
    kind: Literal["run", "tune"] | None = None
    machine: str | None = Field(default=None, description="A host's name")
    cpu: str | None = None
    job_id: str | None = None
    m: Positive | None = None
    n: Positive | None = None
    k: Positive | None = None
    batch: Positive | None = None
    multi: Positive | None = None
    threads: Positive | None = None
    epilogue: str | None = Field(default=None, description="Such as rope(64)+mulf; empty for runs that have none")
    weights: Literal["warm", "cold"] | None = None
    types: str | None = Field(default=None, description="Such as float32×Q4_K; empty for 8-bit integers")
    best: bool = Field(
        default=False,
        description="Of the runs that match, each machine's fastest of each shape, epilogue, types and warmth",
    )

    def selection(self) -> Selection:
        return dataclasses.replace(super().selection(), fastest_of=("machine", "cpu", *SAME_WORK) if self.best else ())


class JobListing(Listing):
    sort: Literal["created_at", "finished_at", "kind", "label", "state", "machine", "m", "n", "k"] = "created_at"
    kind: str | None = None
    state: State | None = None
    machine: str | None = Field(default=None, description="A host's name")
    m: Positive | None = None
    n: Positive | None = None
    k: Positive | None = None


class WeightsListing(Listing):
    sort: Literal["created_at", "label", "k", "n", "packed_bytes"] = "created_at"
    n: Positive | None = None
    k: Positive | None = None


class RunSummary(Reply):
    """One timed product: a run, or the winner of a tuning."""

    id: str
    kind: Literal["run", "tune"]
    label: str | None
    job_id: str | None
    created_at: str
    machine: str
    cpu: str
    m: int
    n: int
    k: int
    batch: int
    multi: int
    epilogue: str
    kernel: str
    k_block: int
    n_block: int
    threads: int
    source: str
    weights: Literal["warm", "cold"]
    median_s: float
    low_s: float
    high_s: float
    gops: float
    verified: bool
    samples: int | None = Field(description="With fewer than 6, low_s and high_s are their range, and no interval")
    types: str = Field(description="Of A and B, such as float32×Q4_K; empty for 8-bit integers")
    name: str | None = Field(description="The model and the layer, for a winner of a model's tuning")
    version: str | None = Field(description="Of the gemmtune that timed it; null from the first release")


class StoredRun(RunSummary):
    request: dict[str, Any] | None = Field(
        description="What would repeat it. Null if it was sent tensors, or was stored before requests were kept."
    )
    result: dict[str, Any] = Field(description="The reply of /v1/run without `c`, or a tuning without its trials")


class MachineRuns(Reply):
    machine: str
    cpu: str
    runs: int


class JobSummary(Reply):
    id: str
    kind: str
    label: str | None
    state: State
    progress: float = Field(description="From 0 to 1")
    cancel_requested: bool
    attempts: int = Field(description="More than 1 if the job was taken up again after a crash of the service")
    created_at: str
    started_at: str | None
    finished_at: str | None
    machine: str | None
    m: int | None
    n: int | None
    k: int | None
    error: str | None = Field(description="Why it failed")
    batch: int | None
    multi: int | None
    steps: str = Field(description="Such as rope+mulf")
    types: str = Field(description="Of A and B, such as float32×Q4_K; empty for 8-bit integers")
    shapes: int | None = Field(description="How many a model's job has")
    model: str | None = Field(description="The model's name")


class Job(JobSummary):
    request: dict[str, Any]
    result: (
        TuneResult
        | TuneProgress
        | ModelTuneResult
        | ModelTuneProgress
        | MachinesResult
        | OptimizeResult
        | dict[str, Any]
        | None
    ) = Field(
        union_mode="left_to_right",
        description="While it runs, the best so far. Its form depends on the job's kind.",
    )


class Accepted(Reply):
    id: str = Field(description="Follow it at /v1/jobs/{id}")


class Deletion(Body):
    ids: list[Annotated[str, Field(max_length=100)]] = Field(min_length=1, max_length=1_000_000, fail_fast=True)


class JobDeletion(Deletion):
    runs: bool = Field(default=False, description="Also delete the runs that these jobs stored")
    dry_run: bool = Field(default=False, description="Delete nothing, and count what would go")


class Deleted(Reply):
    """How many of each."""

    runs: int = 0
    jobs: int = 0
    records: int = 0


class StoredWeights(Reply):
    id: str
    label: str | None
    created_at: str
    dtype: str
    multi: int
    k: int
    n: int
    layout: str
    packed_bytes: int

"""POST /v1/compare."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .base import Body, Reply, examples
from .tune import Interval

MOST_RUNS = 10_000  # on one side

Verdict = Literal["slower", "faster", "not slower", "cannot tell"]
Id = Annotated[str, Field(max_length=100)]


class Side(Body):
    """One of these fields."""

    runs: list[Id] | None = Field(default=None, min_length=1, max_length=MOST_RUNS, description="Ids in /v1/runs")
    job: Id | None = Field(default=None, description="A job's id, for the runs that it stored")
    label: str | None = Field(default=None, max_length=200, description="All runs with just this label")
    results: list[dict[str, Any]] | None = Field(
        default=None, min_length=1, max_length=MOST_RUNS, description="What `gemmtune run` or `tune` printed as JSON"
    )

    @model_validator(mode="after")
    def _only_one(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("must have just one of runs, job, label and results")
        return self


def _example(median_s: float, yardstick_s: float) -> dict[str, Any]:
    def around(seconds: float) -> dict[str, float]:
        return {"median_s": seconds, "low_s": seconds * 0.99, "high_s": seconds * 1.01}

    caches = {"l1_bytes": 64 << 10, "l2_bytes": 1 << 20, "l3_bytes": 32 << 20}
    run = {
        "problem": {"m": 128, "n": 768, "k": 768, "batch": 1, "multi": 1},
        "workload": {"a_dtype": "int8", "b_dtype": "int8", "stage": "requantize", "epilogue": ""},
        "plan": {"kernel": "example", "threads": 1},
        "timings": around(median_s) | {"samples": 100, "weights": "warm"},
        "yardstick": around(yardstick_s) | {"name": "example"},
        "verified": True,
        "host": {"cpu": "example", "arch": "aarch64", "features": [], **caches},
    }
    return {"results": [run]}


class CompareSettings(Body):
    tolerance: float = Field(default=0.05, ge=0, lt=1, description="The slowdown that is let pass; 0.05 is 5%")


class CompareRequest(CompareSettings):
    model_config = examples({"before": _example(0.0010, 0.0020), "after": _example(0.0013, 0.0021)})

    before: Side
    after: Side


class ComparedRuns(Reply):
    ids: list[str] = Field(description="Of those that are stored")
    runs: int
    median_s: float = Field(description="The median of their medians, as timed")
    machine: str = Field(description="Their hosts' names")
    cpu: str
    version: str | None = Field(description="Of gemmtune; null if they do not say")
    kernel: str
    threads: int


class ComparedPair(Reply):
    work: str
    verdict: Verdict = Field(description="What is shown: slower or faster by more than the tolerance, or not slower")
    reason: str
    ratio: Interval = Field(description="After ÷ before, so above 1 is slower; and the range that noise leaves open")
    basis: Literal["yardstick", "times"] = Field(description="Whether each time was first divided by its yardstick's")
    before: ComparedRuns
    after: ComparedRuns


class Comparison(Reply):
    verdict: Verdict = Field(description="The first of slower, cannot tell, faster and not slower that a pair has")
    summary: str
    tolerance: float
    pairs: list[ComparedPair] = Field(description="In that order of verdicts, and the slowest first")
    only_before: list[str] = Field(description="Work that the other side lacks")
    only_after: list[str]


class LabelRuns(Reply):
    label: str
    runs: int

"""One form for a product's timing, whether a run, a tuning or a record holds it."""

from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from gemm.spec import Problem

from ..schemas.base import Positive
from ..schemas.run import Seconds, Warmth, YardstickTiming
from ..store.runs import types_of

Text = Annotated[str, Field(max_length=4096)]


class Work(NamedTuple):
    """What two timings must agree in, for one to stand for the other."""

    problem: Problem
    types: str  # empty for 8-bit integers
    epilogue: str
    stage: str
    weights: str

    @classmethod
    def named(cls, problem: Problem, name: str, a_dtype: str | None, encoding: str | None, weights: str) -> "Work":
        """`name` is a `Workload`'s."""
        epilogue, _, last = name.rpartition("+")
        stage = last.partition(" ")[0].partition("(")[0]
        return cls(problem, types_of({"a_dtype": a_dtype, "b_dtype": encoding}), epilogue, stage, weights)

    def __str__(self) -> str:
        problem = self.problem
        counts = [f"{name} {count}" for name in ("batch", "multi") if (count := getattr(problem, name)) > 1]
        steps = "+".join(filter(None, (self.epilogue, self.stage)))
        parts = [f"{problem.m}x{problem.n}x{problem.k}", *counts, self.types or "int8", steps, self.weights]
        return ", ".join(parts)


class _Part(BaseModel):
    """Only the fields that every version has written are required, and unknown ones are passed over."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class TimedMachine(_Part):
    name: Text | None = None  # a record has none
    version: Text | None = None
    cpu: Text
    arch: Text
    features: list[Text] = Field(fail_fast=True)
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int
    llvm_name: Text | None = None
    vector_bits: int | None = None
    streaming_bits: int | None = None

    @property
    def kind(self) -> tuple[str | int, ...]:
        """Not its name, since each run of a CI job gets a new host."""
        return self.cpu, self.arch, self.l1_bytes, self.l2_bytes, self.l3_bytes


class _Sizes(_Part):
    m: Positive
    n: Positive
    k: Positive
    batch: Positive
    multi: Positive


class _Plan(_Part):
    kernel: Text
    threads: Positive


class _Times(_Part):
    median_s: Seconds
    low_s: Seconds
    high_s: Seconds
    samples: Positive


class _RunTimes(_Times):
    weights: Warmth


class _Computed(_Part):
    a_dtype: Text
    b_dtype: Text
    stage: Text
    epilogue: Text


class _Run(_Part):
    problem: _Sizes
    workload: _Computed
    plan: _Plan
    timings: _RunTimes
    verified: bool
    host: TimedMachine
    yardstick: YardstickTiming | None = None


class _Best(_Times):
    plan: _Plan


class _Tuning(_Part):
    problem: _Sizes
    workload: Text
    a_dtype: Text | None = None
    encoding: Text | None = None
    weights: Warmth
    threads: Positive
    best: _Best
    host: TimedMachine
    yardstick: YardstickTiming | None = None


class Timed(NamedTuple):
    id: str | None
    work: Work
    machine: TimedMachine
    kernel: str
    threads: int  # that the plan used
    most_threads: int  # that it was known to be allowed
    times: _Times
    yardstick: YardstickTiming | None
    verified: bool

    @classmethod
    def of(cls, result: dict[str, Any], id: str | None = None) -> "Timed":
        """From a run's reply or a tuning's result. It raises pydantic's error for anything else."""
        return cls._of_tuning(_Tuning(**result), id) if "best" in result else cls._of_run(_Run(**result), id)

    @classmethod
    def _of_run(cls, run: _Run, id: str | None) -> "Timed":
        done, plan, problem = run.workload, run.plan, Problem(**dict(run.problem))
        work = Work(problem, types_of(dict(done)), done.epilogue, done.stage, run.timings.weights)
        return cls(
            id, work, run.host, plan.kernel, plan.threads, plan.threads, run.timings, run.yardstick, run.verified
        )

    @classmethod
    def _of_tuning(cls, tuning: _Tuning, id: str | None) -> "Timed":
        best, plan, problem = tuning.best, tuning.best.plan, Problem(**dict(tuning.problem))
        work = Work.named(problem, tuning.workload, tuning.a_dtype, tuning.encoding, tuning.weights)
        return cls(id, work, tuning.host, plan.kernel, plan.threads, tuning.threads, best, tuning.yardstick, True)

"""What a tuning found, and how sure it is."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from gemm.plan.values import Plan
from gemm.spec import Problem
from gemm.tune.statistics import Interval

BASELINES_NOTE = (
    "The baselines are blocking rules run on gemmtune's kernel. They are not timings of arm_gemm or Compute Library."
)


@dataclass(frozen=True)
class Timed:
    """A plan's seconds a call in the final: the median and its 95% interval."""

    plan: Plan
    median_s: float
    low_s: float
    high_s: float
    samples: int


@dataclass(frozen=True)
class Baseline(Timed):
    speedup: Interval  # of the winner over this plan
    significant: bool


@dataclass(frozen=True)
class Trial:
    plan: Plan
    status: str  # winner, finalist, slower, wrong, failed or skipped
    reason: str
    median_s: float | None  # the winner's, times this plan's ratio to it in the final or else in the search
    samples: int
    predicted_s: float
    compile_s: float


@dataclass(frozen=True)
class Gain:
    """Factors whose product is the speed-up over the cost model's plan."""

    threads: float
    tile: float  # with the packing of A and the prefetch
    blocks: float  # with the loop order


@dataclass(frozen=True)
class Noise:
    spread: float  # half the interquartile range of one plan's samples, as a share of their median
    level: str  # quiet, moderate or noisy; unknown if the samples were too few


@dataclass(frozen=True)
class RooflineShare:
    share: float
    bound_s: float
    limit: str  # compute or bandwidth


@dataclass(frozen=True)
class Result:
    verdict: str
    problem: Problem
    workload: str
    a_dtype: str
    encoding: str  # of the weights
    threads: int
    weights: str  # warm or cold
    machine: dict[str, Any]
    budget_s: float
    elapsed_s: float
    cancelled: bool
    improved: bool  # the winner is shown to be faster than the default
    conclusive: bool  # the final had enough rounds to show a difference
    gops: float
    best: Timed
    ties: tuple[Timed, ...]
    baselines: dict[str, Baseline]
    gain: Gain | None
    noise: Noise
    roofline: RooflineShare | None
    trials: tuple[Trial, ...] = dataclasses.field(repr=False)
    baselines_note: str = BASELINES_NOTE
    record_id: str | None = None  # None if the winner was not stored

    def __str__(self) -> str:
        return self.verdict

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value

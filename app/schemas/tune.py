"""POST /v1/tune, its result, and stored tuning records."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from gemm.cpu import host
from gemm.isa import find_kernel
from gemm.ops import MOST_MACS
from gemm.plan import Roofline, checked_overrides
from gemm.steps import parse_epilogue
from gemm.tune import checked_values

from .. import limits, memory
from ..errors import blaming, refusal
from ..settings import Settings
from .base import Reply, examples
from .epilogue import n_multiple
from .fleet import FleetCpu
from .graph import LogLine
from .host import Host
from .plan import PlanReply
from .problem import ProblemRequest, Sizes
from .run import Computed, Warmth, WorkloadRequest, YardstickTiming


class TuneRequest(WorkloadRequest, ProblemRequest):
    """Search for the fastest plan for one problem, on random data."""

    model_config = examples(
        {"m": 128, "n": 768, "k": 768, "budget_s": 2},
        {"m": 16, "n": 512, "k": 512, "budget_s": 1, "threads": 1, "space": {"n_block": [64, 128, 512]}},
    )

    cpu: FleetCpu = None
    budget_s: float = Field(default=5, gt=0, description="Seconds, not counting those given to other requests")
    space: dict[str, Any] | None = Field(
        default=None, description="For any field of a plan, one value or a list to try"
    )
    sweep: bool = Field(default=False, description="Time the whole grid of k and n blocks")

    @field_validator("space")
    @classmethod
    def _check_space(cls, space: dict[str, Any] | None) -> dict[str, Any] | None:
        with blaming("space"):
            for name, values in checked_values(space).items():
                for value in values:
                    checked_overrides({name: value})
        return space

    def check(self, settings: Settings) -> None:
        if self.quant is not None:
            self.quant.stage_for(self.problem())
        if self.epilogue and self.quant and self.quant.multiplier is not None:
            raise refusal("quant.multiplier", "cannot be used with an epilogue; give a_scale, b_scale and c_scale")
        n_multiple(self.epilogue, self.n)
        space = checked_values(self.space)
        most_threads = max([self.threads or 1, *space.get("threads", ())])
        problem = self.problem()
        limits.check_product(
            settings,
            problem,
            most_threads,
            self.cold,
            steps=parse_epilogue(self.epilogue),
            a_dtype=self.widest_a_dtype,
            m_block=problem.rows,
            encoding=self.named_encoding,
            other_bytes=memory.of_sweep(),  # for the probe, or for cold copies in a second layout
        )
        if self.cpu is None:  # a fleet's worker knows its own kernels and cores
            with blaming("space.kernel"):
                for name in space.get("kernel", ()):
                    find_kernel(name, host())
            if most_threads > (threads := self.threads or host().cores):
                raise refusal("space.threads", f"must not exceed threads, which is {threads}")
        if self.problem().macs > MOST_MACS:
            raise refusal("m × n × k × batch × multi", f"at most {MOST_MACS:,} can be tuned")
        limits.check(settings, "max_budget_s", "budget_s", self.budget_s)


class Interval(Reply):
    median: float
    low: float
    high: float


class Timed(Reply):
    """Seconds a call: the median and its 95% interval."""

    plan: PlanReply
    median_s: float
    low_s: float
    high_s: float
    samples: int


class Baseline(Timed):
    speedup: Interval = Field(description="Of the winner over this plan")
    significant: bool


class Trial(Reply):
    plan: PlanReply
    status: Literal["winner", "finalist", "slower", "wrong", "failed", "skipped"]
    reason: str
    median_s: float | None
    samples: int
    predicted_s: float
    compile_s: float


class Gain(Reply):
    """Factors whose product is the speed-up over the cost model's plan."""

    threads: float
    tile: float
    blocks: float


class Noise(Reply):
    spread: float = Field(description="0.02 is 2%")
    level: str = Field(description="quiet, moderate, noisy, or unknown after too few rounds")


class RooflineShare(Reply):
    share: float
    bound_s: float
    limit: str = Field(description="compute or bandwidth")


class Machine(Reply):
    """What a winner belongs to."""

    cpu: str
    arch: str
    features: list[str]
    isa: str
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int
    llvm_name: str
    vector_bits: int
    streaming_bits: int
    in_order: bool
    generator: str


class Winner(Reply):
    verdict: str
    problem: Sizes
    workload: str = Field(description="The output stage and the steps that the winner is for")
    a_dtype: str | None = Field(None, description="With encoding, null for a winner of version 0.1.0")
    encoding: str | None = Field(None, description="Of the weights")
    threads: int = Field(description="The most that a plan could use")
    weights: Warmth
    machine: Machine
    gops: float
    best: Timed


class Tuning(Winner):
    budget_s: float
    elapsed_s: float
    cancelled: bool
    improved: bool = Field(description="The winner is shown to be faster than the default")
    conclusive: bool = Field(description="The final had enough rounds to show a difference")
    ties: list[Timed]
    baselines: dict[str, Baseline]
    baselines_note: str
    gain: Gain | None
    noise: Noise
    roofline: RooflineShare | None
    trials: list[Trial]


class TuneResult(Tuning):
    model_config = ConfigDict(extra="allow")

    host: Host
    timed: Computed
    record_id: str | None = Field(description="The winner's id in /v1/records, if it was stored")
    roof: Roofline | None = Field(None, description="The measured rates behind `roofline`, for the winner's threads")
    yardstick: YardstickTiming | None = Field(default=None, description="Null if the budget left no time for it")
    log: list[LogLine] = Field([], description="The op log of the winner")
    notes: list[str]


class BestSoFar(Reply):
    plan: PlanReply
    median_s: float


class TuneProgress(Reply):
    """The result of a tuning that has not ended, or that was cut off."""

    model_config = ConfigDict(extra="allow")

    phase: str = Field(description="search or final")
    tried: int
    best: BestSoFar | None
    host: Host


class RecordState(Reply):
    id: str
    created: str
    applied_to: Machine | None = Field(description="The machine that was told to use it, if it did not measure it")
    mismatch: str | None = Field(description="Why this machine does not use it; null if it does")


class RecordSummary(Winner, RecordState):
    pass


class StoredRecord(Tuning, RecordState):
    pass

"""POST /v1/tune with `shapes`, and its result."""

from typing import Literal

from pydantic import Field

from gemm.spec import Encoding
from gemm.steps import parse_epilogue

from .. import limits, memory
from ..errors import ServiceError, blaming, refusal
from ..importers import Shape
from ..settings import Settings
from .base import Body, Label, Positive, Reply, examples
from .epilogue import Steps
from .fleet import FleetCpu
from .host import Host
from .plan import PlanReply
from .problem import Sizes
from .quant import Quant
from .run import AType, ByteType, Warmth, YardstickTiming
from .shape_workload import ShapeWorkload
from .tune import Interval, Machine, Tuning


class ModelTuneRequest(Body):
    """Tune every shape of a model or a list within one budget, and time the whole before and after."""

    model_config = examples(
        {"shapes": [{"m": 16, "n": 256, "k": 64, "count": 4}, {"m": 16, "n": 64, "k": 256, "count": 4}], "budget_s": 2}
    )

    shapes: list[Shape] = Field(min_length=1, fail_fast=True, description="As /v1/shapes gives them")
    budget_s: float = Field(60, gt=0, description="Seconds for the whole job; with under 5, it may take up to 5")
    threads: Positive | None = Field(None, description="The most to use; all usable cores unless given")
    quant: Quant | None = Field(None, description="Replaces every shape's own")
    epilogue: Steps | None = Field(None, description="Replaces every shape's own; [] times the bare products")
    a_dtype: AType | None = Field(None, description="Replaces every shape's own. A float A is quantized in the call.")
    encoding: str | None = Field(None, max_length=40, description="Replaces every shape's type of weights, as by Q4_0")
    cpu: FleetCpu = None
    label: Label | None = None
    model: str | None = Field(None, max_length=1000, description="Its name, for the lists of jobs and runs")

    def workload_for(self, shape: Shape) -> ShapeWorkload:
        quant = self.quant.keywords() if self.quant else None
        return ShapeWorkload.of(shape, quant, self.epilogue, self.a_dtype, self.encoding)

    def check(self, settings: Settings) -> None:
        limits.check(settings, "max_shapes", "shapes", len(self.shapes))
        limits.check(settings, "max_budget_s", "budget_s", self.budget_s)
        limits.check(settings, "max_threads", "threads", self.threads or 1)
        with blaming("encoding"):
            Encoding.named(self.encoding or "int8")
        for index, shape in enumerate(self.shapes):
            with blaming(f"shapes.{index}.epilogue"):
                parse_epilogue(shape.epilogue)
            try:
                # Of its search. A pass holds as many of the calls as the limit allows.
                problem, form = shape.problem, self.workload_for(shape)
                limits.check_product(
                    settings,
                    problem,
                    self.threads,
                    cold=True,
                    steps=form.steps,
                    a_dtype=form.a_dtype,
                    encoding=form.encoding,
                    m_block=problem.rows,
                    other_bytes=memory.of_yardstick(problem, cold=True),
                )
                if self.quant:
                    self.quant.stage_for(shape.problem)
            except ServiceError as error:
                sizes = f"{shape.m}x{shape.n}x{shape.k}"
                limit = {
                    name: value | {"of": sizes} for name, value in error.members.items() if isinstance(value, dict)
                }
                raise refusal(f"shapes.{index}", f"{sizes}: {error}", 422, **limit) from error


class ShapeTuning(Tuning):
    host: Host
    yardstick: YardstickTiming | None = Field(None, description="Null if the budget left no time for it")


class TunedShape(Reply):
    shape: Shape
    problem: Sizes
    workload: ShapeWorkload
    status: Literal["tuned", "shared", "model", "failed"] = Field(
        description="tuned: it was searched. shared: it takes the winner of a like shape with a close M. "
        "model: it has no winner. A winner may be the cost model's own plan: see `changed`"
    )
    changed: bool | None = Field(None, description="Whether its plan is another than the cost model's")
    reason: str | None = Field(None, description="Why it failed, or why its plan did not change")
    plan: PlanReply | None
    before_s: float | None = Field(None, description="One call in the pass, with the cost model's plan")
    after_s: float | None = None
    share: float | None = Field(None, description="Of its pass's time after tuning")
    tuning: ShapeTuning | None = None


class RuntimePass(Reply):
    """The same products in ONNX Runtime, without their bias and fused steps."""

    version: str
    weights: ByteType
    total_s: float
    exact: bool = Field(description="On random data of the full range")
    speedup: Interval = Field(description="Of the tuned pass over this")


class Pass(Reply):
    """Every call of one phase, in layer order, each with weights of its own."""

    phase: str
    calls: int
    timed_calls: int = Field(description="If fewer than `calls`, the totals are scaled up from these")
    timed_share: float = Field(description="Of the phase's predicted time, the share of the shapes in the totals")
    weight_bytes: int
    weights: Warmth
    rounds: int
    before_s: float
    after_s: float
    speedup: Interval = Field(description="before_s ÷ after_s. Only the shapes whose plans changed count in it.")
    finding: str | None = Field(
        None, description="faster, slower, within the noise, too few rounds to tell, or no plan changed"
    )
    bandwidth_limit_s: float = Field(description="The time to read the weights once")
    onnxruntime: list[RuntimePass]


class ModelTuneResult(Reply):
    kind: Literal["shapes"] = "shapes"
    summary: list[str]
    passes: list[Pass]
    shapes: list[TunedShape]
    notes: list[str]
    left_out: list[str] = Field([], description="What was not done, to keep to the budget")
    host: Host
    machine: Machine
    threads: int
    budget_s: float
    elapsed_s: float
    resumed: int = Field(description="How many searches an earlier, interrupted run of this job had done")
    cancelled: bool


class ModelTuneProgress(Reply):
    """The result of a job that has not ended."""

    kind: Literal["shapes"] = "shapes"
    activity: str
    host: Host

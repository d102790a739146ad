"""The answer of /v1/plan and `gemmtune plan`. It is arithmetic alone, so it needs no worker."""

import dataclasses
import math
from typing import Any, Literal

from pydantic import Field

from gemm.cpu import Cpu
from gemm.plan import Prediction, Rates, Roofline, Tile, arm_gemm, choose, describe, predict_beside, round_up, tile_of
from gemm.spec import Encoding, Problem, Workload

from .errors import refusal
from .schemas.base import Positive, Reply, examples
from .schemas.epilogue import Steps, n_multiple
from .schemas.host import Processor, describe_cpu
from .schemas.plan import DescribedPlan, TileSpec
from .schemas.problem import ProblemRequest, Sizes
from .schemas.quant import Quant

FOREIGN_TILE = (
    "Blocks, window and packed_bytes are for the tile given. The other fields describe gemmtune's own kernel with "
    "those blocks."
)


class PlanRequest(ProblemRequest):
    model_config = examples(
        {"m": 128, "n": 768, "k": 768, "batch": 2, "l1_bytes": "64 KiB", "l2_bytes": "1 MiB"},
        {"m": 1, "n": 4096, "k": 4096, "cpu": "graviton3", "threads": 4},
        {"m": 128, "n": 768, "k": 3072, "tile": {"out_height": 4, "out_width": 16, "k_unroll": 4}},
    )

    tile: TileSpec | None = Field(default=None, description="Plan for another library's kernel, which has this tile")
    threads: Positive | None = Field(default=None, description="The most to use; all the CPU's cores unless given")
    cold: bool = Field(default=False, description="The weights come from memory on every call, as in a large model")
    encoding: str = Field(
        default="int8", max_length=40, description="Of the weights: int8, a GGUF type such as Q4_K, or like nbits4-32z"
    )
    a_dtype: Literal["int8", "uint8", "float32", "float16"] | None = Field(
        default=None, description="A float A is quantized in each call. It is int8, or float32 for grouped weights."
    )
    quant: Quant | None = Field(
        default=None,
        description="Only its kind counts here. Without it, C is float32 if A is a float, and else a byte.",
    )
    epilogue: Steps | None = Field(default=None, description="With RoPE, an n block holds whole heads")

    def workload(self) -> Workload:
        problem, encoding = self.problem(), Encoding.named(self.encoding)
        a_dtype = self.a_dtype or ("float32" if encoding.is_grouped else "int8")
        is_float = a_dtype.startswith("float")
        if encoding.is_grouped and not is_float:
            raise refusal("a_dtype", f"must be float32 or float16 for weights in {encoding.name}, not {a_dtype}")
        stage, c_dtype = ("dequantize", "float32") if is_float else ("requantize", a_dtype)
        if self.quant:
            given = self.quant.stage_for(problem)
            stage, c_dtype = given.kind, given.out_type("int8").name
        return Workload(
            problem,
            a_dtype=a_dtype,
            encoding=encoding,
            stage=stage,
            c_dtype=c_dtype,
            steps=tuple(step["op"] for step in self.epilogue or ()),
            n_multiple=n_multiple(self.epilogue, problem.n),
            threads=self.threads,
            cold=self.cold,
        )


class PredictedTraffic(Reply):
    """The bytes that one call should move, on all threads together."""

    l1_bytes: int = Field(description="Into L1")
    l2_bytes: int = Field(description="Into L2")
    memory_bytes: int = Field(description="From memory")


class PredictedPlan(DescribedPlan):
    predicted_s: float = Field(description="The cost model's estimate, never below the roofline's. It is not a timing.")
    traffic: PredictedTraffic


class Plans(Reply):
    arm_gemm: PredictedPlan = Field(description="The whole K, and n from L2")
    arm_gemm_l1: PredictedPlan = Field(description="k from L1, and n from L2")
    model: PredictedPlan = Field(description="gemmtune's own rule")


class PlansReply(Reply):
    problem: Sizes
    cpu: Processor
    predicted: bool = Field(default=True, description="Always true: nothing was run")
    weights: Literal["warm", "cold"] = Field(description="Warm ones stay in whichever caches can hold them")
    plans: Plans
    roofline: Roofline | None = Field(
        description="At the rates of the predictions: a preset's, or this host's. None until the host has been probed."
    )
    notes: list[str]


def plans_for(request: PlanRequest, rates: Rates | None) -> PlansReply:
    """`rates` are this host's measured ones, if it has any."""
    workload, cpu, foreign = request.workload(), request.target_cpu(), request.tile and request.tile.tile()
    if foreign and workload.encoding.is_grouped:
        raise refusal("tile", f"is for a kernel of arm_gemm's kind, whose weights are bytes and not {request.encoding}")
    problem, heads, rates = workload.problem, workload.n_multiple, None if request.cpu else rates
    if foreign:
        workload = dataclasses.replace(workload, n_multiple=math.lcm(heads, foreign.out_width))
    tile = foreign or tile_of(choose(workload, cpu), cpu, workload.encoding)
    blockings = {rule: arm_gemm.blocking(rule, problem, tile, cpu.l1_bytes, cpu.l2_bytes) for rule in arm_gemm.RULES}
    blocks = {
        rule: {"k_block": each.k_block, "n_block": round_up(each.n_block, math.lcm(tile.out_width, heads))}
        for rule, each in blockings.items()
    }
    predictions = predict_beside(workload, cpu, rates, {rule: blocks[rule] | {"order": "rows"} for rule in blocks})
    plans = {name: _described(workload, prediction, cpu) for name, prediction in predictions.items()}
    # A rule's own figures, exactly as arm_gemm has them, go over those of our kernel when it takes these blocks.
    for rule, blocking in blockings.items():
        plans[rule] |= {"source": rule, "warnings": blocking.warnings}
        if not workload.encoding.is_grouped:  # arm_gemm has no such weights
            plans[rule] |= _for_tile(problem, tile, **blocks[rule])
    model = predictions["model"]
    if foreign:
        plans["model"] |= _for_tile(problem, tile, round_up(model.plan.k_block, tile.k_unroll), model.plan.n_block)
    return PlansReply(
        problem=Sizes(**vars(problem)),
        cpu=describe_cpu(cpu),
        weights="cold" if workload.cold else "warm",
        plans=Plans.model_validate(plans),
        roofline=model.roofline if request.cpu or rates else None,
        notes=[FOREIGN_TILE] if foreign else [],
    )


def _described(workload: Workload, prediction: Prediction, cpu: Cpu) -> dict[str, Any]:
    figures = {"predicted_s": prediction.seconds, "traffic": prediction.traffic._asdict()}
    return describe(workload, prediction.plan, cpu) | figures


def _for_tile(problem: Problem, tile: Tile, k_block: int, n_block: int) -> dict[str, Any]:
    return {
        "k_block": k_block,
        "n_block": n_block,
        "tile": vars(tile),
        "window": arm_gemm.window(problem, tile, n_block),
        "packed_bytes": arm_gemm.packed_bytes(problem, tile),
    }

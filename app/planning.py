"""The answer of /v1/plan and `gemmtune plan`. It is arithmetic alone, so it needs no worker."""

import dataclasses
import math
from typing import Any

from pydantic import Field

from gemm import isa
from gemm.cpu import Cpu
from gemm.plan import Plan, Tile, arm_gemm, choose, describe, tile_of
from gemm.plan.cost import CostModel, Rates
from gemm.plan.roofline import Roofline, predict
from gemm.plan.values import round_up
from gemm.spec import Problem, Workload
from gemm.tune.calibration import roofline_of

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
    quant: Quant | None = Field(default=None, description="Only the size of its output counts here, in the roofline")
    epilogue: Steps | None = Field(default=None, description="With RoPE, an n block holds whole heads")


class PredictedPlan(DescribedPlan):
    predicted_s: float = Field(description="The cost model's estimate, which ranks plans. It is not a timing.")


class Plans(Reply):
    arm_gemm: PredictedPlan = Field(description="The whole K, and n from L2")
    arm_gemm_l1: PredictedPlan = Field(description="k from L1, and n from L2")
    model: PredictedPlan = Field(description="gemmtune's own rule")


class PlansReply(Reply):
    problem: Sizes
    cpu: Processor
    predicted: bool = Field(default=True, description="Always true: nothing was run")
    plans: Plans
    roofline: Roofline | None = Field(description="From a preset's figures, or from this host's probe if it has one")
    notes: list[str]


def plans_for(request: PlanRequest, rates: Rates | None) -> PlansReply:
    """`rates` are this host's measured ones, if it has any."""
    problem, cpu = request.problem(), request.target_cpu()
    foreign, heads = request.tile.tile() if request.tile else None, n_multiple(request.epilogue, problem.n)
    multiple = math.lcm(heads, foreign.out_width if foreign else 1)
    workload = Workload(problem, n_multiple=heads, threads=request.threads)
    model = choose(dataclasses.replace(workload, n_multiple=multiple), cpu)
    tile = foreign or tile_of(model, cpu)
    costs, kernel = CostModel(workload, cpu), isa.find_kernel(model.kernel, cpu)

    def described(plan: Plan) -> dict[str, Any]:
        return describe(workload, plan, cpu) | {"predicted_s": costs.seconds(kernel, plan)}

    plans = {"model": described(model)}
    if foreign:
        plans["model"] |= _for_tile(problem, tile, round_up(model.k_block, tile.k_unroll), model.n_block)
    by_blocks: dict[tuple[int, int], dict[str, Any]] = {}  # the two rules often agree
    for rule in arm_gemm.RULES:
        # The rule's own figures, exactly as arm_gemm has them, over those of our kernel when it takes these blocks.
        blocking = arm_gemm.blocking(rule, problem, tile, cpu.l1_bytes, cpu.l2_bytes)
        k_block, n_block = blocking.k_block, round_up(blocking.n_block, math.lcm(tile.out_width, heads))
        if (k_block, n_block) not in by_blocks:
            fixed = {"kernel": model.kernel, "k_block": k_block, "n_block": n_block, "order": "rows"}
            ours = choose(workload, cpu, overrides=fixed)
            by_blocks[k_block, n_block] = described(ours) | _for_tile(problem, tile, k_block, n_block)
        plans[rule] = by_blocks[k_block, n_block] | {"source": rule, "warnings": blocking.warnings}
    return PlansReply(
        problem=Sizes(**vars(problem)),
        cpu=describe_cpu(cpu),
        plans=Plans.model_validate(plans),
        roofline=_roofline(request, problem, model, cpu, rates),
        notes=[FOREIGN_TILE] if foreign else [],
    )


def _for_tile(problem: Problem, tile: Tile, k_block: int, n_block: int) -> dict[str, Any]:
    return {
        "k_block": k_block,
        "n_block": n_block,
        "tile": vars(tile),
        "window": arm_gemm.window(problem, tile, n_block),
        "packed_bytes": arm_gemm.packed_bytes(problem, tile),
    }


def _roofline(request: PlanRequest, problem: Problem, plan: Plan, cpu: Cpu, rates: Rates | None) -> Roofline | None:
    c_itemsize = request.quant.stage_for(problem).out_type("int8").itemsize if request.quant else 1
    if request.cpu is not None:
        features = isa.find_kernel(plan.kernel, cpu).isa.needs
        return predict(problem, cpu, plan.threads, features, c_itemsize=c_itemsize)
    return roofline_of(Workload(problem, c_dtype=f"int{8 * c_itemsize}"), plan, cpu, rates) if rates else None

"""A question about Arm Compute Library, and the advice."""

from typing import Annotated, Literal

from pydantic import Field

from gemm.plan.acl import MODELS

from .base import Body, Positive, Reply, examples
from .plan import TileSpec
from .problem import ProblemRequest

Feature = Literal["neon", "dotprod", "i8mm", "sve", "sve2", "svei8mm", "sme", "sme2"]
BlockSize = Annotated[int, Field(ge=0, lt=1 << 32)]


class GemmConfig(Body):
    """The two sizes of arm_gemm::GemmConfig. 0 leaves the choice to the library."""

    inner_block_size: BlockSize = Field(0, description="Of K")
    outer_block_size: BlockSize = Field(0, description="Of N")


class AclRequest(ProblemRequest):
    """Give a `cpu` preset or the library's own `cpu_model`. On an Arm host, neither means the host."""

    model_config = examples(
        {"m": 128, "n": 3072, "k": 768, "cpu": "graviton3", "threads": 4},
        {"m": 196, "n": 1024, "k": 1000, "cpu_model": "A53", "l2_bytes": "1 MiB", "signed": False},
        {"m": 1, "n": 4096, "k": 4096, "cpu": "raspberry-pi-5", "override": {"outer_block_size": 100}},
    )

    cpu_model: str | None = Field(None, max_length=100, description=f"The library's CPUModel: {', '.join(MODELS)}")
    features: list[Feature] | None = Field(None, max_length=16, description="Default: the CPU's, or the model's")
    threads: Positive | None = Field(None, description="Default: the CPU's cores; 1 with a cpu_model alone")
    signed: bool = Field(True, description="int8, or uint8, for A, B and C alike")
    per_channel: bool = Field(True, description="There is a multiplier for each column")
    symmetric: bool = Field(True, description="B's zero point is 0")
    left_shift: bool = Field(False, description="Some shift is positive")
    override: GemmConfig | None = Field(None, description="Your own values, to be judged")


class OverrideOutcome(Reply):
    """The blocks that the library would make of your values."""

    safe: bool = Field(description="False if the output would be wrong")
    inner_block_size: int
    outer_block_size: int


class AclAdvice(Reply):
    acl_version: str
    cpu_model: str
    features: list[str]
    threads: int
    kernel: str = Field(description="What a build without SVE and SME selects")
    driver: str = Field(description="hybrid_fused, hybrid, interleaved or small_k")
    tile: TileSpec
    inner_block_size: int = Field(description="The K block that the library takes by itself")
    outer_block_size: int = Field(description="The N block that the library takes by itself")
    estimates: dict[str, int] = Field(description="The library's guess at cycles for each eligible kernel; no timing")
    uses_caches: bool = Field(description="Whether the library's built-in cache sizes had a part in its blocks")
    real_caches: GemmConfig = Field(description="The blocks that the real caches suggest: a prediction")
    safe_override: GemmConfig = Field(description="What to pass to get real_caches")
    override: OverrideOutcome | None
    warnings: list[str] = Field(description="Values that corrupt this kernel's output")
    notes: list[str]

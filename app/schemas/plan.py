"""Plans, as they are sent and as they are returned."""

from typing import Any, Literal

from pydantic import Field

from gemm.plan import Tile

from .base import Body, Positive, Reply

Order = Literal["rows", "columns"]
Rule = Literal["model", "arm_gemm", "arm_gemm_l1"]


class TileSpec(Body):
    """The part of C that a kernel holds in registers, and the depth that it takes in one step."""

    out_height: int = Field(ge=1, le=1024)
    out_width: int = Field(ge=1, le=1024)
    k_unroll: int = Field(ge=1, le=1024)

    def tile(self) -> Tile:
        return Tile(self.out_height, self.out_width, self.k_unroll)


class PlanChoices(Body):
    kernel: str | None = Field(default=None, max_length=100)
    k_block: Positive | None = None
    n_block: Positive | None = None
    m_block: Positive | None = None
    threads: Positive | None = None
    order: Order | None = None
    pack_a: bool | None = None
    prefetch: int | None = Field(default=None, ge=0, le=1 << 20)
    rule: Rule | None = Field(default=None, description="Where the blocks that are not given come from")


class PlanOverrides(PlanChoices):
    """A plan that the service returned, whole or in part. The fields that only describe it are ignored."""

    source: Any = None
    warnings: Any = None
    tile: Any = None
    window: Any = None
    packed_bytes: Any = None
    scratch_bytes: Any = None
    working_set: Any = None
    predicted_s: Any = None
    traffic: Any = None

    def overrides(self) -> dict[str, Any]:
        return self.model_dump(include=set(PlanChoices.model_fields), exclude_none=True)


class PlanReply(Reply):
    kernel: str = Field(description="Instruction set, method and register tile")
    k_block: int
    n_block: int
    m_block: int
    threads: int
    order: Order
    pack_a: bool
    prefetch: int
    source: str = Field(description="model, arm_gemm, arm_gemm_l1, tuned or caller")
    warnings: list[str]


class WorkingSet(Reply):
    """The bytes that should stay in each cache."""

    l1_bytes: int
    l2_bytes: int
    l3_bytes: int


class DescribedPlan(PlanReply):
    tile: TileSpec
    window: list[int] = Field(description="Work items: row tiles, batch, n blocks and multi, the first fastest")
    packed_bytes: int
    scratch_bytes: int = Field(description="Of all threads")
    working_set: WorkingSet

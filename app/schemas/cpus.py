"""A preset, as /v1/cpus lists it."""

from pydantic import Field

from .base import Reply


class CpuPreset(Reply):
    name: str = Field(description="What to send as `cpu`")
    title: str
    aliases: list[str]
    arch: str
    features: list[str]
    cores: int
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int = Field(description="0 if there is none")
    l2_sharers: int = Field(description="Cores behind one L2")
    vector_bits: int = Field(description="Of SVE, RISC-V V or HVX; otherwise 0")
    streaming_bits: int = Field(description="Of SME; otherwise 0")
    in_order: bool
    clock_hz: float
    macs_per_cycle: dict[str, float] = Field(description="One core's int8 peak, by feature; for sme, one cluster's")
    memory_bytes_per_s: float
    core_memory_bytes_per_s: float
    sources: list[str]
    unverified: list[str] = Field(description="Fields that are estimates or typical values, not taken from `sources`")


class CpuPresets(Reply):
    items: list[CpuPreset]

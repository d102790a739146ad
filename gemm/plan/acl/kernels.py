"""The library's AArch64 kernels for quantized output, in the order that it lists them, and its models of CPUs."""

from dataclasses import dataclass, field
from enum import StrEnum

from gemm.spec.errors import BadValueError

from ...cpu import Cpu
from ..values import Tile

VERSION = "24.11"

# Each CPUModel, with the features that such a core has.
MODELS: dict[str, tuple[str, ...]] = {
    "GENERIC": (),
    "GENERIC_FP16": (),
    "GENERIC_FP16_DOT": ("dotprod",),
    "A35": (),
    "A53": (),
    "A55r0": ("dotprod",),
    "A55r1": ("dotprod",),
    "A73": (),
    "A76": ("dotprod",),
    "A510": ("dotprod", "i8mm"),
    "X1": ("dotprod",),
    "N1": ("dotprod",),
    "V1": ("dotprod", "i8mm"),
    "A64FX": (),
}
_MODEL_OF_CORE = {
    "cortex-a53": "A53",
    "cortex-a55": "A55r1",
    "cortex-a510": "A510",
    "cortex-a520": "A510",
    "cortex-a76": "GENERIC_FP16_DOT",
    "cortex-a78": "GENERIC_FP16_DOT",
    "cortex-x1": "X1",
    "neoverse-n1": "N1",
    "neoverse-v1": "V1",
    "a64fx": "A64FX",
}


def model_of(cpu: Cpu) -> str:
    """The CPUModel that the library reads from this CPU's MIDR. Cores that it does not know are GENERIC."""
    if cpu.arch != "aarch64":
        raise BadValueError.at("cpu", f"Compute Library needs an Arm one, such as graviton3; {cpu.name} is {cpu.arch}")
    return _MODEL_OF_CORE.get(cpu.llvm_name, "GENERIC")


class Driver(StrEnum):
    FUSED = "hybrid_fused"  # reads A in place and requantizes inside the kernel
    HYBRID = "hybrid"  # reads A in place and requantizes afterwards
    INTERLEAVED = "interleaved"
    SMALL_K = "small_k"


# Per cycle, by model: multiply-accumulates; if interleaved, bytes of A prepared; unless fused, outputs requantized.
Speeds = dict[str, tuple[float, ...]]


@dataclass(frozen=True)
class Kernel:
    int8_name: str
    driver: Driver
    tile: Tile
    feature: str | None
    speeds: Speeds = field(default_factory=dict)  # without any, it is taken wherever it is eligible
    uint8_speeds: Speeds = field(default_factory=dict)  # where they differ
    k_above: int = 0
    k_at_most: int | None = None
    operand_bytes: int = 1

    def name(self, signed: bool) -> str:
        name = self.int8_name
        return "a64_" + (name if signed else name.replace("s8", "u8").replace("s16", "u16").replace("s32", "u32"))

    def speeds_on(self, model: str, signed: bool) -> tuple[float, ...]:
        speeds = self.speeds if signed else self.speeds | self.uint8_speeds
        return speeds.get(model, speeds["default"])


KERNELS = (
    Kernel(
        "hybrid_s8qa_mmla_4x16", Driver.FUSED, Tile(4, 16, 8), "i8mm",
        {"default": (47.74,), "A510": (27.99,), "V1": (62.26,)},
        {"default": (47.68,), "A510": (28.00,)},
    ),
    Kernel(
        "hybrid_s8qs_mmla_6x16", Driver.FUSED, Tile(6, 16, 8), "i8mm",
        {"default": (50.42,), "A510": (28.71,), "V1": (77.72,)},
    ),
    Kernel(
        "interleaved_s8s32_mmla_8x12", Driver.INTERLEAVED, Tile(8, 12, 8), "i8mm",
        {"default": (62.53, 3.70, 0.50), "A510": (48.22, 2.49, 0.29), "V1": (75.54, 8.06, 0.63)},
        {"default": (62.57, 4.10, 0.51), "A510": (47.66, 2.47, 0.29)},
        k_above=8,
    ),
    Kernel(
        "hybrid_s8s32_mmla_6x16", Driver.HYBRID, Tile(6, 16, 8), "i8mm",
        {"default": (55.27, 0.62), "A510": (33.62, 0.48), "V1": (63.94, 0.83)},
        {"default": (55.31, 0.62), "A510": (33.64, 0.48)},
    ),
    Kernel("smallK_hybrid_s8s32_dot_8x4", Driver.SMALL_K, Tile(8, 4, 4), "dotprod", k_at_most=32),
    Kernel("smallK_hybrid_s8s32_dot_6x4", Driver.SMALL_K, Tile(6, 4, 4), "dotprod", k_above=32, k_at_most=64),
    Kernel("gemm_s16_8x12", Driver.INTERLEAVED, Tile(8, 12, 1), None, operand_bytes=2),
    Kernel(
        "hybrid_s8qs_dot_6x16", Driver.FUSED, Tile(6, 16, 4), "dotprod",
        {"default": (27.5482,), "A55r1": (7.5301,), "A510": (15.71,), "V1": (52.09,)},
    ),
    Kernel(
        "hybrid_s8qa_dot_4x16", Driver.FUSED, Tile(4, 16, 4), "dotprod",
        {"default": (27.5482,), "A55r1": (7.5301,), "A510": (14.81,), "V1": (44.54,)},
    ),
    Kernel(
        "hybrid_s8s32_dot_6x16", Driver.HYBRID, Tile(6, 16, 4), "dotprod",
        {"default": (29.6736, 0.5591), "A55r1": (9.5238, 0.2279), "A510": (16.66, 0.48), "V1": (42.62, 0.83)},
        {"A510": (16.65, 0.48)},
    ),
    Kernel(
        "gemm_s8_8x12", Driver.INTERLEAVED, Tile(8, 12, 4), "dotprod",
        {"default": (29.0698, 3.9793, 0.4003), "A55r1": (15.361, 0.9341, 0.1636), "A510": (19.73, 3.38, 0.27),
         "V1": (51.14, 7.38, 0.65)},
    ),
    Kernel(
        "gemm_s8_4x4", Driver.INTERLEAVED, Tile(4, 4, 16), None,
        {"default": (7.97, 3.74, 0.34), "A55r0": (3.12, 2.18, 0.09), "A55r1": (3.12, 2.18, 0.09),
         "A510": (3.33, 2.89, 0.09)},
        {"default": (7.95, 4.09, 0.33), "A55r0": (2.25, 2.18, 0.09), "A55r1": (2.25, 2.18, 0.09),
         "A510": (2.64, 1.79, 0.10)},
    ),
)  # fmt: skip

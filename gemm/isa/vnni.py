"""`vpdpbusd`: four unsigned × signed bytes into each 32-bit lane, with no saturation."""

from dataclasses import dataclass

from gemm.ir import Value

from .common import BroadcastDot


@dataclass(frozen=True, kw_only=True)
class Vnni(BroadcastDot):
    name: str = "vnni"
    a_signed: bool = False
    chains: int = 10
    finishes_tiles: bool = True

    def instruction(self, sums: Value, a: Value, b: Value) -> Value:
        return sums.f.call(sums.type, f"llvm.x86.avx512.vpdpbusd.{32 * self.lanes}", sums, a, b)

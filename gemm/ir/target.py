"""The machine that code is generated for."""

from collections.abc import Iterable
from dataclasses import dataclass

import llvmlite.binding as llvm

from gemm.cpu.description import Cpu

from .types import Type

_LLVM_FEATURES = {
    "avx2": ("avx2", "fma", "f16c"),
    "avx512bw": ("avx512f", "avx512bw", "avx512vl", "avx512dq"),
    "amx": ("amx-tile", "amx-int8"),
    "svei8mm": ("sve", "i8mm"),
    "rvv": ("v",),
    "hvx": ("hvxv67", "hvx-length128b"),
}
# The triple, LLVM's name for the oldest CPU, and what every CPU of the architecture has.
_BASELINES = {
    "x86_64": ("x86_64-unknown-linux-gnu", "x86-64", ()),
    "aarch64": ("aarch64-unknown-linux-gnu", "generic", ("neon",)),
    "riscv64": ("riscv64-unknown-linux-gnu", "generic-rv64", ("m", "a", "f", "d", "c")),
    "hexagon": ("hexagon-unknown-linux-musl", "hexagonv67", ()),
}


@dataclass(frozen=True)
class Target:
    arch: str
    triple: str
    cpu: str
    features: tuple[str, ...]  # in LLVM's names
    vector_bits: int
    tune: str = "generic"

    @classmethod
    def of(cls, cpu: Cpu, features: Iterable[str], vector_bits: int = 128) -> "Target":
        """Code for `cpu` that uses only `features`, which are named as in `Cpu.features`."""
        own_triple = llvm.get_process_triple()
        triple, oldest, baseline = _BASELINES.get(cpu.arch, (own_triple, "", ()))
        if own_triple.replace("arm64", "aarch64").startswith(cpu.arch) and "linux" not in own_triple:
            triple = own_triple
        names = {*baseline, *(name for feature in features for name in _LLVM_FEATURES.get(feature, (feature,)))}
        if "v" in names:
            names.add(f"zvl{vector_bits}b")
        return cls(cpu.arch, triple, oldest, tuple(sorted(names)), vector_bits, cpu.llvm_name)

    @property
    def lanes(self) -> int:
        """32-bit values in one vector register."""
        return self.vector_bits // 32

    @property
    def has_qfloat(self) -> bool:
        """Whether vectors of floats are added and multiplied as `qfloat` describes, and not as IEEE does."""
        return "hvx-qfloat" in self.features

    def alignment(self, kind: Type) -> int:
        """What a load or store may assume. Hexagon would go byte by byte, and is only called with C's arrays."""
        return min(kind.element.nbytes, 4) if self.arch == "hexagon" else 1

    @property
    def attributes(self) -> str:
        text = '"frame-pointer"="none"'
        if self.arch in ("x86_64", "aarch64"):
            text += f' "tune-cpu"="{self.tune}"'
        if self.arch == "x86_64":
            text += f' "prefer-vector-width"="{self.vector_bits}" "min-legal-vector-width"="{self.vector_bits}"'
        if "sve" in self.features:  # a known length lets LLVM keep fixed-width vectors in SVE registers
            text += f" vscale_range({self.vector_bits // 128},{self.vector_bits // 128})"
        return text

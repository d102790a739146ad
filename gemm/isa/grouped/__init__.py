"""The instruction sets' methods for weights with a scale for each group of K."""

from collections.abc import Callable
from dataclasses import replace

from gemm.cpu import Cpu
from gemm.spec.encoding import Encoding

from ..description import Isa
from . import neon, neon_dot, neon_i8mm, portable, x86
from .layout import GroupedLayout
from .method import GroupedMethod

__all__ = ["METHODS", "GroupedLayout", "GroupedMethod", "for_encoding"]

# By instruction set. One that is not here uses the next in the catalog that is, and that the CPU has.
METHODS: dict[str, Callable[[Cpu, Encoding], tuple[GroupedMethod, ...]]] = {
    "avx512_vnni": x86.avx512_vnni,
    "avx_vnni": x86.avx_vnni,
    "avx512bw": x86.avx512bw,
    "avx2": x86.avx2,
    "sve_i8mm": neon_i8mm.sve_methods,
    "neon_i8mm": neon_i8mm.methods,
    "neon_dot": neon_dot.methods,
    "neon": neon.methods,
    "portable": portable.methods,
}


def for_encoding(isa: Isa, cpu: Cpu, encoding: Encoding) -> Isa:
    """The same instruction set, with its layout and methods for these weights."""
    return replace(isa, layout=GroupedLayout.of(encoding), methods=METHODS[isa.name](cpu, encoding))

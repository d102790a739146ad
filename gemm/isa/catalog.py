"""Which instruction sets and kernels a CPU can use."""

import functools
import os
from types import ModuleType

from gemm.cpu import Cpu, host
from gemm.spec.encoding import INT8, Encoding
from gemm.spec.errors import BadValueError

from . import (
    amx,
    avx2,
    avx512_vnni,
    avx512bw,
    avx_vnni,
    grouped,
    hvx,
    neon,
    neon_dot,
    neon_i8mm,
    portable,
    rvv,
    sme,
    sve,
    sve_i8mm,
)
from .description import Isa, Kernel

# Best first. Each module has NEEDS and describe(cpu), and is named after its instruction set.
# One that asks more of a CPU than its features also has runs_on(cpu).
_MODULES = (
    *(amx, avx512_vnni, avx_vnni, avx512bw, avx2),
    *(sme, sve_i8mm, neon_i8mm, sve, neon_dot, neon),
    *(rvv, hvx, portable),
)
MODULES: dict[str, ModuleType] = {module.__name__.rpartition(".")[2]: module for module in _MODULES}
_LOWERED = "-lowered"

dropped: set[Kernel] = set()  # those that failed their first-use check in this process


def available(cpu: Cpu, encoding: Encoding = INT8) -> tuple[Isa, ...]:
    """Best first. On this host, `GEMMTUNE_ISA` leaves only the one that it names."""
    forced = os.environ.get("GEMMTUNE_ISA", "").strip().lower()
    forced = forced if forced and _is_host(cpu) else ""
    found = _forced(forced, cpu) if forced else _supported(cpu)
    if encoding.is_grouped:
        found = _for_grouped(forced, cpu, encoding)
    return tuple(isa for isa in found if usable(isa)) if dropped else found


def best(cpu: Cpu, encoding: Encoding = INT8) -> Isa:
    if not (found := available(cpu, encoding)):
        raise RuntimeError("every kernel for this CPU failed its comparison with the reference")
    return found[0]


def usable(isa: Isa) -> tuple[Kernel, ...]:
    return tuple(kernel for kernel in isa.kernels if kernel not in dropped)


def kernels(cpu: Cpu, encoding: Encoding = INT8) -> tuple[Kernel, ...]:
    return tuple(kernel for isa in available(cpu, encoding) for kernel in usable(isa))


def find_kernel(name: str, cpu: Cpu, encoding: Encoding = INT8) -> Kernel:
    for isa in available(cpu, encoding):
        for kernel in isa.kernels:
            if kernel.name == name and kernel not in dropped:
                return kernel
    usable_names = ", ".join(kernel.name for kernel in kernels(cpu, encoding))
    for_weights = f" for {encoding.dtype} weights" * encoding.is_grouped
    raise BadValueError("kernel", f"{name!r} cannot run on {cpu.name}{for_weights}, which has {usable_names}")


def _is_host(cpu: Cpu) -> bool:
    own = host()
    return (cpu.name, cpu.arch, cpu.features) == (own.name, own.arch, own.features)


@functools.lru_cache(maxsize=128)
def _supported(cpu: Cpu) -> tuple[Isa, ...]:
    found = (module.describe(cpu) for module in MODULES.values() if not _lacking(module, cpu))
    return tuple(sorted(found, key=lambda isa: (not isa.needs, not isa.preferred)))


@functools.lru_cache(maxsize=512)
def _for_grouped(forced: str, cpu: Cpu, encoding: Encoding) -> tuple[Isa, ...]:
    """The sets that have methods for grouped weights. A forced one that has none gives way to the next that has."""
    if not forced:
        return tuple(grouped.for_encoding(isa, cpu, encoding) for isa in _supported(cpu) if isa.name in grouped.METHODS)
    names, is_lowered = list(MODULES), forced.endswith(_LOWERED)
    later = names[names.index(forced.removesuffix(_LOWERED)) :]
    name = next(name for name in later if name in grouped.METHODS and (is_lowered or not _lacking(MODULES[name], cpu)))
    isa = grouped.for_encoding(MODULES[name].describe(cpu), cpu, encoding)
    return (isa.lowered_for(cpu) if is_lowered else isa,)


def _lacking(module: ModuleType, cpu: Cpu) -> str:
    if missing := module.NEEDS - cpu.features:
        return ", ".join(sorted(missing))
    if hasattr(module, "runs_on") and not module.runs_on(cpu):
        return f"a vector length that it can use: it has {cpu.vector_bits} bits"
    return ""


@functools.lru_cache(maxsize=128)
def _forced(name: str, cpu: Cpu) -> tuple[Isa, ...]:
    module = MODULES.get(name.removesuffix(_LOWERED))
    if module is None:
        raise BadValueError("GEMMTUNE_ISA", f"must be one of {', '.join(MODULES)}, not {name!r}")
    if name.endswith(_LOWERED):
        return (module.describe(cpu).lowered_for(cpu),)
    if lacking := _lacking(module, cpu):
        raise BadValueError("GEMMTUNE_ISA", f"is {name}, but this CPU lacks {lacking}")
    return (module.describe(cpu),)

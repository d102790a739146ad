"""Which instruction sets and kernels a CPU can use."""

import functools
import os
from types import ModuleType

from gemm.cpu import Cpu, host
from gemm.spec.errors import BadValueError

from . import (
    amx,
    avx2,
    avx512_vnni,
    avx512bw,
    avx_vnni,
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


def available(cpu: Cpu) -> tuple[Isa, ...]:
    """Best first. On this host, `GEMMTUNE_ISA` leaves only the one that it names."""
    forced = os.environ.get("GEMMTUNE_ISA", "").strip().lower()
    found = _forced(forced, cpu) if forced and _is_host(cpu) else _supported(cpu)
    return tuple(isa for isa in found if usable(isa)) if dropped else found


def best(cpu: Cpu) -> Isa:
    if not (found := available(cpu)):
        raise RuntimeError("every kernel for this CPU failed its comparison with the reference")
    return found[0]


def usable(isa: Isa) -> tuple[Kernel, ...]:
    return tuple(kernel for kernel in isa.kernels if kernel not in dropped)


def kernels(cpu: Cpu) -> tuple[Kernel, ...]:
    return tuple(kernel for isa in available(cpu) for kernel in usable(isa))


def find_kernel(name: str, cpu: Cpu) -> Kernel:
    for isa in available(cpu):
        for kernel in isa.kernels:
            if kernel.name == name and kernel not in dropped:
                return kernel
    usable_names = ", ".join(kernel.name for kernel in kernels(cpu))
    raise BadValueError("kernel", f"{name!r} cannot run on {cpu.name}, which has {usable_names}")


def _is_host(cpu: Cpu) -> bool:
    own = host()
    return (cpu.name, cpu.arch, cpu.features) == (own.name, own.arch, own.features)


@functools.lru_cache(maxsize=128)
def _supported(cpu: Cpu) -> tuple[Isa, ...]:
    found = (module.describe(cpu) for module in MODULES.values() if not _lacking(module, cpu))
    return tuple(sorted(found, key=lambda isa: (not isa.needs, not isa.preferred)))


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

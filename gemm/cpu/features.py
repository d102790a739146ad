"""The instructions that this process may execute.

The answers come from the processor and the auxiliary vector, never from /proc or /sys: under an emulator those
describe the machine that runs the emulator.
"""

import ctypes
import mmap
import os
import struct
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

_AT_HWCAP, _AT_HWCAP2 = 16, 26
_PR_SVE_GET_VL, _PR_SME_GET_VL = 51, 64
_SYS_ARCH_PRCTL, _ARCH_GET_XCOMP_PERM, _ARCH_REQ_XCOMP_PERM, _XTILEDATA = 158, 0x1022, 0x1023, 18

# Bits that must all be set, in HWCAP and in HWCAP2. The second bit of sme is its int8 outer product.
_ARM_BITS = {
    "neon": (1 << 1, 0),
    "dotprod": (1 << 20, 0),
    "i8mm": (0, 1 << 13),
    "sve": (1 << 22, 0),
    "sve2": (1 << 22, 1 << 1),
    "svei8mm": (1 << 22, 1 << 9),
    "sme": (0, 1 << 23 | 1 << 26),
    "sme2": (0, 1 << 23 | 1 << 26 | 1 << 37),
}
_ARM_READS_ID_REGISTERS = 1 << 11
_RISCV_V = 1 << (ord("v") - ord("a"))

_AVX2 = ("avx2", "fma", "f16c")
_AVX512 = (*_AVX2, "avx512f", "avx512vl", "avx512dq", "avx512bw")
_X86_FLAGS = {
    "avx2": _AVX2,
    "avxvnni": (*_AVX2, "avxvnni"),
    "avx512bw": _AVX512,
    "avx512vnni": (*_AVX512, "avx512vnni"),
    "amx": (*_AVX512, "amx-tile", "amx-int8"),
}

# Two registers that no system call reports, each as a function of two instructions.
READ_MIDR = struct.pack("<2I", 0xD5380000, 0xD65F03C0)  # mrs x0, midr_el1; ret
READ_VLENB = struct.pack("<2I", 0xC2202573, 0x00008067)  # csrr a0, vlenb; ret


@dataclass(frozen=True)
class Features:
    names: frozenset[str] = frozenset()
    vector_bits: int = 0
    streaming_bits: int = 0
    llvm_name: str = "generic"
    midr: int = 0  # of the Arm core that answered


def x86(flags: Mapping[str, bool], llvm_name: str, request_amx: Callable[[], bool]) -> Features:
    """From LLVM's reading of CPUID, which also checks that the system saves the wide registers."""
    names = {name for name, needed in _X86_FLAGS.items() if all(flags.get(flag) for flag in needed)}
    if "amx" in names and not request_amx():
        names.remove("amx")
    return Features(frozenset(names), llvm_name=llvm_name)


def arm(hwcap: int, hwcap2: int, prctl: Callable[[int], int], midr: int = 0) -> Features:
    names = {name for name, (one, two) in _ARM_BITS.items() if hwcap & one == one and hwcap2 & two == two}

    def length_in_bits(family: str, request: int) -> int:
        answer = prctl(request) if family in names else -1
        if answer <= 0:  # a kernel cannot be laid out for vectors of unknown length
            names.difference_update([name for name in names if name.startswith(family)])
            return 0
        return (answer & 0xFFFF) * 8

    vector_bits, streaming_bits = length_in_bits("sve", _PR_SVE_GET_VL), length_in_bits("sme", _PR_SME_GET_VL)
    return Features(frozenset(names), vector_bits, streaming_bits, midr=midr)


def riscv(hwcap: int, read_vlenb: Callable[[], int]) -> Features:
    vector_bits = 8 * read_vlenb() if hwcap & _RISCV_V else 0
    return Features(frozenset({"rvv"} if vector_bits else ()), vector_bits)


def probe(arch: str) -> Features:
    """This process's features. Arm cores under macOS are described by `macos.features` instead."""
    if arch == "x86_64":
        from llvmlite import binding

        return x86(binding.get_host_cpu_features(), binding.get_host_cpu_name(), _request_amx)
    if sys.platform != "linux":
        return Features(frozenset({"neon"} if arch == "aarch64" else ()))
    libc = ctypes.CDLL(None)
    libc.getauxval.argtypes, libc.getauxval.restype = [ctypes.c_ulong], ctypes.c_ulong
    libc.prctl.argtypes = [ctypes.c_int] + [ctypes.c_ulong] * 4
    hwcap = libc.getauxval(_AT_HWCAP)
    if arch == "aarch64":
        midr = _execute(READ_MIDR) if hwcap & _ARM_READS_ID_REGISTERS else 0
        return arm(hwcap, libc.getauxval(_AT_HWCAP2), lambda request: libc.prctl(request, 0, 0, 0, 0), midr)
    if arch == "riscv64":
        return riscv(hwcap, lambda: _execute(READ_VLENB))
    return Features()


def _request_amx() -> bool:
    """Linux faults a process that touches the tile registers without asking first."""
    if sys.platform != "linux":
        return False
    syscall, word = ctypes.CDLL(None).syscall, ctypes.c_long
    granted = ctypes.c_ulong()
    return (
        syscall(word(_SYS_ARCH_PRCTL), word(_ARCH_REQ_XCOMP_PERM), word(_XTILEDATA)) == 0
        and syscall(word(_SYS_ARCH_PRCTL), word(_ARCH_GET_XCOMP_PERM), ctypes.byref(granted)) == 0
        and bool(granted.value >> _XTILEDATA & 1)
    )


def _execute(code: bytes) -> int:
    """What the code returns, or 0 where mapping code is forbidden.

    It is mapped from a file, so that the system makes the instruction cache see it.
    """
    try:
        with os.fdopen(os.memfd_create("gemmtune"), "r+b", buffering=0) as file:
            file.write(code)
            protection = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC  # ctypes wants a writable buffer
            with mmap.mmap(file.fileno(), len(code), mmap.MAP_PRIVATE, protection) as page:
                address = ctypes.addressof(ctypes.c_char.from_buffer(page))
                return ctypes.CFUNCTYPE(ctypes.c_uint64)(address)()
    except (OSError, AttributeError):  # some builds of Python have no memfd_create
        return 0

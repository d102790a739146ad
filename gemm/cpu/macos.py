"""What sysctl says about cores, caches and features. A key that the system lacks reads as empty."""

import ctypes
from collections.abc import Callable

from .caches import Caches
from .features import Features

Sysctl = Callable[[str], bytes]

_ARM_FEATURES = {"dotprod": "FEAT_DotProd", "i8mm": "FEAT_I8MM", "sme": "FEAT_SME", "sme2": "FEAT_SME2"}


def read_sysctl(key: str) -> bytes:
    value = ctypes.create_string_buffer(256)
    size = ctypes.c_size_t(len(value))
    failed = ctypes.CDLL(None).sysctlbyname(key.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0))
    return b"" if failed else value.raw[: size.value]


def model_name(sysctl: Sysctl) -> str:
    return sysctl("machdep.cpu.brand_string").rstrip(b"\0").decode(errors="replace")


def big_cores(sysctl: Sysctl) -> int:
    return _number(sysctl, "hw.perflevel0.physicalcpu") or _number(sysctl, "hw.physicalcpu") or 1


def caches(sysctl: Sysctl) -> Caches:
    # Level 0 is the fastest. Where there are levels, the plain keys describe the efficiency cores.
    prefix = "hw.perflevel0" if sysctl("hw.perflevel0.physicalcpu") else "hw"
    l1, l2, l3, sharers = (
        _number(sysctl, f"{prefix}.{key}") for key in ("l1dcachesize", "l2cachesize", "l3cachesize", "cpusperl2")
    )
    return Caches("sysctl", l1, l2, l3 if l2 else None, sharers or 1)


def features(sysctl: Sysctl) -> Features:
    """Of an Apple Arm core. Each has NEON and the dot product, though macOS 11 has no key to say so."""
    names = {name for name, key in _ARM_FEATURES.items() if _number(sysctl, f"hw.optional.arm.{key}")}
    streaming_bits = 8 * _number(sysctl, "hw.optional.arm.sme_max_svl_b") if "sme" in names else 0
    if not streaming_bits:
        names -= {"sme", "sme2"}
    return Features(frozenset(names | {"neon", "dotprod"}), streaming_bits=streaming_bits)


def _number(sysctl: Sysctl, key: str) -> int:
    return int.from_bytes(sysctl(key), "little")

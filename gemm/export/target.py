"""The CPU and the operating system that a bundle is for."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from gemm.cpu import Cpu, host, presets
from gemm.spec.errors import BadValueError

_TRIPLES = {
    "linux": {
        "x86_64": "x86_64-unknown-linux-gnu",
        "aarch64": "aarch64-unknown-linux-gnu",
        "riscv64": "riscv64-unknown-linux-gnu",
        "hexagon": "hexagon-unknown-linux-musl",
    },
    "android": {"x86_64": "x86_64-unknown-linux-android", "aarch64": "aarch64-unknown-linux-android"},
    "macos": {"x86_64": "x86_64-apple-macosx11.0", "aarch64": "arm64-apple-macosx11.0"},
}
SYSTEMS = tuple(_TRIPLES)
_LENGTHS = {"sve": ("vector_bits", 2048), "rvv": ("vector_bits", 65536), "sme": ("streaming_bits", 2048)}


def usual_system(cpu: Cpu) -> str:
    if cpu.name == host().name:
        return "macos" if sys.platform == "darwin" else "linux"
    return "macos" if cpu.name.lower().startswith("apple") else "linux"


def triple(cpu: Cpu, system: str) -> str:
    if system not in SYSTEMS:
        raise BadValueError("system", f"must be one of {', '.join(SYSTEMS)}, not {system!r}")
    if cpu.arch not in _TRIPLES[system]:
        raise BadValueError("system", f"{system} has bundles for {' and '.join(_TRIPLES[system])}, not for {cpu.arch}")
    return _TRIPLES[system][cpu.arch]


def cpu_of_machine(machine: Mapping[str, Any], cores: int) -> Cpu:
    """The CPU of a tuning record. It comes from elsewhere, and LLVM aborts on a machine that cannot exist."""
    arch, features = machine["arch"], frozenset(machine["features"])
    known = {feature for entry in presets() if entry.cpu.arch == arch for feature in entry.cpu.features}
    if not known:
        raise BadValueError("machine.arch", f"must be one of {', '.join(_TRIPLES['linux'])}, not {arch!r}")
    if unknown := features - known:
        raise BadValueError("machine.features", f"has {min(unknown)!r}, which is not a feature of {arch}")
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,39}", machine["llvm_name"]):
        raise BadValueError("machine.llvm_name", "must be LLVM's name for a CPU")
    for feature, (field, most) in _LENGTHS.items():
        if feature in features and not (128 <= machine[field] <= most and machine[field].bit_count() == 1):
            raise BadValueError(f"machine.{field}", f"must be a power of two from 128 to {most} for {feature}")
    if min(machine["l1_bytes"], machine["l2_bytes"]) < 1:
        raise BadValueError("machine.l1_bytes", "and machine.l2_bytes must be positive")
    same = ("l1_bytes", "l2_bytes", "l3_bytes", "llvm_name", "vector_bits", "streaming_bits", "in_order")
    return Cpu(machine["cpu"], arch, features, cores, **{field: machine[field] for field in same})

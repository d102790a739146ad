"""This host as a `Cpu`."""

import dataclasses
import functools
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

from . import linux, macos
from .caches import Caches, best_known
from .catalog import by_part, presets
from .description import Cpu
from .features import Features, probe

_ARCH_NAMES = {"amd64": "x86_64", "arm64": "aarch64"}


@functools.cache
def host() -> Cpu:
    machine = platform.machine().lower() or "unknown"
    arch = _ARCH_NAMES.get(machine, machine)
    if sys.maxsize < 1 << 32 and arch in ("x86_64", "aarch64", "riscv64"):
        arch += "-32"  # a 32-bit Python on a 64-bit system cannot call that system's kernels
    if sys.platform == "linux":
        return on_linux(Path("/"), arch, probe(arch), sorted(os.sched_getaffinity(0)))
    if sys.platform == "darwin":
        features = macos.features(macos.read_sysctl) if arch == "aarch64" else probe(arch)
        return on_macos(macos.read_sysctl, arch, features)
    return _assemble(platform.processor(), arch, probe(arch), os.cpu_count() or 1, Caches("default"), None)


def on_linux(root: Path, arch: str, features: Features, allowed: Sequence[int]) -> Cpu:
    """The machine whose /sys and /proc are under `root`, for a process that may run on the `allowed` CPUs."""
    parts = linux.arm_parts(root, allowed) if arch == "aarch64" else {}
    big = linux.big_cpus(root, arch, allowed, parts)
    typical = linux.typical_cpu(big, parts)
    part = parts.get(typical) or (linux.part_of(features.midr) if features.midr else None)
    known = by_part(part)
    if known:
        name = known.cpu.name
    elif part:
        name = f"aarch64 implementer {part[0]:#04x} part {part[1]:#05x}"
    else:
        name = linux.model_name(root) if arch == "x86_64" else ""
    cores = min(len(big), linux.quota(root) or len(big))
    cpu = _assemble(name, arch, features, cores, linux.caches(root, typical, big), known.cpu if known else None)
    return dataclasses.replace(cpu, preferred_cpus=tuple(big) if len(big) < len(allowed) else ())


def on_macos(sysctl: macos.Sysctl, arch: str, features: Features) -> Cpu:
    """macOS cannot pin threads, so no CPUs are preferred; only the count leaves the efficiency cores out."""
    name = macos.model_name(sysctl)
    chip = "-".join(name.lower().split()[:2])  # "Apple M2 Max" has the cores of apple-m2
    known = next((entry.cpu for entry in presets() if (entry.cpu.name, entry.cpu.arch) == (chip, arch)), None)
    return _assemble(name, arch, features, macos.big_cores(sysctl), macos.caches(sysctl), known)


def _assemble(name: str, arch: str, features: Features, cores: int, found: Caches, known: Cpu | None) -> Cpu:
    """A known core fills gaps in the caches and names the schedule. It never adds a feature."""
    table = [Caches("preset", known.l1_bytes, known.l2_bytes, known.l3_bytes, known.l2_sharers)] if known else []
    caches = best_known(found, *table)
    return Cpu(
        name=name or arch,
        arch=arch,
        features=features.names,
        cores=cores,
        l1_bytes=caches.l1_bytes,
        l2_bytes=caches.l2_bytes,
        l3_bytes=caches.l3_bytes or 0,
        l2_sharers=min(caches.l2_sharers, cores),
        cache_source=caches.source,
        llvm_name=known.llvm_name if known else features.llvm_name,
        vector_bits=features.vector_bits,
        streaming_bits=features.streaming_bits,
        in_order=known.in_order if known else False,
    )

"""Presets: CPUs by the names that people use. The figures are in presets.toml."""

import difflib
import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gemm.spec.errors import BadTypeError, BadValueError

from .caches import parse_size
from .description import CacheSpeeds, CoreCosts, Cpu

Part = tuple[int, int]  # implementer and part number, from an Arm core's MIDR register


@dataclass(frozen=True)
class Preset:
    cpu: Cpu
    title: str
    aliases: tuple[str, ...]
    parts: tuple[Part, ...]  # by which a host is known to have this core
    little: bool  # the slow partner in a big.LITTLE pair
    sources: tuple[str, ...]
    unverified: tuple[str, ...]  # fields of `cpu` that are estimates or typical values, not taken from `sources`


@functools.cache
def presets() -> tuple[Preset, ...]:
    document = tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))
    entries = document["cpus"]
    return tuple(_build(name, entry, entries, document["sources"]) for name, entry in entries.items())


def preset(name: str) -> Cpu:
    """The CPU of that name or alias. Case, spaces and punctuation do not count."""
    if not isinstance(name, str):
        raise BadTypeError.at("cpu", f"must be the name of a preset, not {type(name).__name__}")
    known = _by_key()
    if cpu := known.get(_key(name)):
        return cpu
    typed = _key(name)[:40]
    near = [key for key in known if len(typed) > 1 and typed in key] + difflib.get_close_matches(typed, known, n=4)
    if suggestions := list(dict.fromkeys(known[key].name for key in near))[:6]:
        raise BadValueError.at("cpu", f"{name[:40]!r} is not a preset. Did you mean {' or '.join(suggestions)}?")
    raise BadValueError.at(
        "cpu", f"{name[:40]!r} is not a preset. Choose from {', '.join(p.cpu.name for p in presets())}"
    )


def by_part(part: Part | None) -> Preset | None:
    return next((entry for entry in presets() if part in entry.parts), None) if part else None


def with_figures(cpu: Cpu) -> Cpu:
    """Where the figures for a prediction come from: `cpu` itself, or for a host the preset of its kind of core."""
    return cpu if cpu.macs_per_cycle else _of_core(cpu.llvm_name) or cpu


@functools.cache
def _of_core(llvm_name: str) -> Cpu | None:
    return next((entry.cpu for entry in presets() if entry.cpu.llvm_name == llvm_name), None)


@functools.cache
def _by_key() -> dict[str, Cpu]:
    return {_key(alias): entry.cpu for entry in presets() for alias in (entry.cpu.name, *entry.aliases)}


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _build(name: str, own: dict[str, Any], entries: dict[str, Any], sources: dict[str, str]) -> Preset:
    core = entries[own["core"]] if "core" in own else {}
    figures = core | own
    cpu = Cpu(
        name=name,
        arch=figures.get("arch", "aarch64"),
        features=frozenset(figures["features"]),
        cores=figures["cores"],
        l1_bytes=parse_size(figures["l1_bytes"]),
        l2_bytes=parse_size(figures["l2_bytes"]),
        l3_bytes=parse_size(figures.get("l3_bytes", 0)),
        l2_sharers=figures.get("l2_sharers", 1),
        cache_source="preset",
        llvm_name=figures.get("llvm_name", own.get("core", name)),
        vector_bits=figures.get("vector_bits", 0),
        streaming_bits=figures.get("streaming_bits", 0),
        in_order=figures.get("in_order", False),
        clock_hz=figures["clock_hz"],
        macs_per_cycle=tuple(figures["macs_per_cycle"].items()),
        memory_bytes_per_s=figures["memory_bytes_per_s"],
        core_memory_bytes_per_s=figures["core_memory_bytes_per_s"],
        costs=CoreCosts(**figures.get("costs", {})),
        cache_speeds=CacheSpeeds(**figures.get("cache_speeds", {})),
    )
    inherited = [field for field in core.get("unverified", ()) if field not in own]
    return Preset(
        cpu=cpu,
        title=own["title"],
        aliases=tuple(own.get("aliases", ())),
        parts=tuple(map(tuple, own.get("parts", ()))),
        little=figures.get("little", False),
        sources=tuple(sources[key] for key in dict.fromkeys((*own["sources"], *core.get("sources", ())))),
        # No source gives a sustained bandwidth, which depends on the board and its memory.
        unverified=(*own.get("unverified", ()), *inherited, "memory_bytes_per_s", "core_memory_bytes_per_s"),
    )

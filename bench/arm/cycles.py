"""From a trace to cycles, by llvm-mca's model of the core: all data is in L1, and every branch is foreseen."""

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

_WINDOW, _RUN_UP = 600, 200  # instructions that are counted, and those before them that fill the pipeline
_WINDOWS, _LEAST_WINDOWS, _STRATA = 48, 5, 16
# LLVM's models make the whole of a load into one lane wait for the register's old value. A core loads at once.
# XNNPACK fills lane 0 and then lane 1 in each turn, so the first is rated as the same load into both lanes.
_INTO_LANE_0 = re.compile(r"ld2 \{ (v\d+)\.d, (v\d+)\.d \}\[0\]")


class Trace(NamedTuple):
    """Of every instruction that was run, its index in `addresses` and `words`."""

    order: np.ndarray
    addresses: np.ndarray
    words: np.ndarray

    @classmethod
    def read(cls, folder: Path, number: int) -> "Trace":
        table, starts, at = np.fromfile(folder / "blocks", "<u4"), [], 0
        addresses = np.zeros(len(table), np.int64)
        while at < len(table):
            low, high, length = table[at : at + 3].tolist()
            starts.append(at := at + 3)
            addresses[at : at + length] = (high << 32 | low) + 4 * np.arange(length)
            at += length
        firsts = np.array(starts, np.int32)[np.fromfile(folder / f"{number}.trace", "<u4")]
        lengths = table[firsts - 1].astype(np.int32)
        order = np.repeat(firsts - (np.cumsum(lengths, dtype=np.int32) - lengths), lengths)
        return cls(order + np.arange(len(order), dtype=np.int32), addresses, table)


def cycles(trace: Trace, core: str, corrected: bool = True) -> np.ndarray:
    """For each of the trace's `words`, the cycles in all for which it was the next to retire."""
    positions, weights = _sample(trace.order)
    sample = trace.order[positions]
    words, inverse = np.unique(trace.words[sample], return_inverse=True)
    written = [correction(line) if corrected else line for line in disassemble(words)]
    lines = np.array(_modelled(written, core), object)
    if np.mean(lines[inverse] == "nop") > 0.05:
        raise RuntimeError("llvm-mca's model lacks more than a twentieth of the instructions")
    program = lines[inverse]
    for last in np.flatnonzero(np.diff(positions, append=0) != 1):
        if program[last].startswith("movprfx"):  # only the instruction that it prefixes may follow
            program[last] = "nop"
    timeline = _mca(program.tolist(), core, "-timeline", "-timeline-max-cycles=0")["TimelineView"]
    retired = np.maximum.accumulate([entry["CycleRetired"] for entry in timeline["TimelineInfo"]])
    return np.bincount(sample, np.diff(retired, prepend=0) * weights, len(trace.words))


def correction(line: str) -> str:
    return _INTO_LANE_0.sub(r"ld2r { \1.2d, \2.2d }", line)


def disassemble(words: np.ndarray) -> list[str]:
    text = " ".join(f"{byte:#04x}" for byte in words.astype("<u4").tobytes())
    lines = _run(["llvm-mc-19", "--disassemble", "-triple=aarch64", "-mattr=+all"], text).splitlines()
    instructions = [" ".join(line.partition("//")[0].split()) for line in lines]
    instructions = [line for line in instructions if line and line[0] != "."]
    if len(instructions) != len(words):
        raise RuntimeError("llvm-mc could not read every instruction")
    return instructions


def _sample(order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions in the trace, and how many each stands for.

    Windows are sorted by the code that they run, so that a short, slow phase gets samples of its own.
    """
    count = len(order) // _WINDOW
    if count <= 2 * _WINDOWS:
        return np.arange(len(order)), np.ones(len(order))
    windows = order[: count * _WINDOW].reshape(count, _WINDOW)
    runs = np.bincount(order)[windows]
    # The instructions of one loop run equally often, so a window's main loop is known by its first such instruction.
    inside = runs == np.sort(runs, axis=1)[:, _WINDOW // 2, None]
    loops, mixed = np.where(inside, windows, order.max()).min(axis=1), _WINDOW - inside.sum(axis=1)
    kinds, stratum, sizes = np.unique(2 * loops + (mixed > 0), return_inverse=True, return_counts=True)
    stratum[np.isin(stratum, np.argsort(-sizes)[_STRATA:])] = len(kinds)
    positions, weights = [], []
    for members in (np.flatnonzero(stratum == each) for each in np.unique(stratum)):
        members = members[np.argsort(mixed[members], kind="stable")]
        taken = min(max(round(_WINDOWS * len(members) / count), _LEAST_WINDOWS), len(members))
        for window in members[(2 * np.arange(taken) + 1) * len(members) // (2 * taken)]:
            positions.append(np.arange(max(window * _WINDOW - _RUN_UP, 0), (window + 1) * _WINDOW))
            weights.append((positions[-1] >= window * _WINDOW) * len(members) / taken)
    return np.concatenate(positions), np.concatenate(weights) * len(order) / (count * _WINDOW)


def _modelled(lines: list[str], core: str) -> list[str]:
    """With `nop` for each instruction that the core's model lacks, such as a hint of pointer authentication."""
    known = _mca(lines, core, "-skip-unsupported-instructions=any", "-summary-view")["Instructions"]
    names = {line.split()[0] for line in known}
    return [line if line.split()[0] in names else "nop" for line in lines]


def _mca(lines: list[str], core: str, *options: str) -> dict:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=1", "-call-latency=1", "-json"]
    return json.loads(_run([*command, "-all-views=false", *options], "\n".join(lines)))["CodeRegions"][0]


def _run(command: list[str], text: str) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr[-1000:])
    return done.stdout

"""Calls on the emulated machine, as simulated cycles and cache traffic."""

import hashlib
import itertools
import json
import pickle
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gemm.files import write_atomically
from gemm.ir import Module
from gemm.runtime.compiler import object_code
from gemmtune.race.shapes import Shape

from . import ggml_build
from .cycles import Trace, correction, cycles, disassemble
from .machine import INSTALLED, Machine

_MULTIPLY = re.compile(r"(\w*(?:dot|mmla|mlal|mull))2? [vz]")
_LISTED_SHARE = 0.005  # of the cycles: a stretch of code that takes less is left out of the listing


class Result(NamedTuple):
    cycles: float
    uncorrected_cycles: float  # by LLVM's model as it is: see `correction`
    multiply: str  # the vector multiply that it runs most often
    fills: tuple[int, int]  # bytes into L1 and into L2; 0 unless the machine has `caches`
    plan: dict[str, Any] | None
    profile: dict[str, float]  # cycles by generated function, and in `other` code
    listing: list[str]  # the hot instructions, each with its runs and cycles


class Simulator:
    def __init__(self, machine: Machine, folder: Path, guest: subprocess.Popen[str]) -> None:
        self._machine, self._folder, self._guest = machine, folder, guest
        self._functions: list[tuple[int, int, str]] = []
        self._marks_cycles = 0.0
        self._marks_cycles = self._result().cycles  # the guest begins with an empty call

    def ours(self, job: str, shape: Shape, plan: dict[str, Any] | None = None) -> Result:
        self._send({"job": job, "shape": shape, "peer": None, "plan": plan})
        return self._result()

    def peer(self, job: str, shape: Shape, name: str) -> Result:
        """Simulated once for each version of the peers and of this tool's method."""
        versions = sorted(path.name for path in (INSTALLED / "site").glob("*.dist-info"))
        method = Path(__file__).with_name("cycles.py").read_text()
        key = hashlib.sha256(repr((self._machine, job, shape, name, versions, method)).encode()).hexdigest()
        path = INSTALLED / "results" / f"{key[:24]}.json"
        if not path.exists():
            if name == "ggml":
                ggml_build.build(INSTALLED, self._machine.core)
            self._send({"job": job, "shape": shape, "peer": name})
            write_atomically(path, [json.dumps(self._result()).encode()], durable=False)
        return Result(*json.loads(path.read_text()))

    def fills(self) -> dict[tuple[int, int], tuple[int, int]]:
        """The bytes that the last call took into L1 and L2, for each pair of their sizes."""
        lines = map(str.split, (self._folder / "1.fills").read_text().splitlines())
        sizes = itertools.product(*self._machine.cache_sizes)
        return {pair: (int(l1), int(l2)) for pair, (l1, l2) in zip(sizes, lines, strict=True)}

    def _send(self, message: object) -> None:
        print(json.dumps(message), file=self._guest.stdin, flush=True)

    def _receive(self) -> dict[str, Any]:
        if not (line := self._guest.stdout and self._guest.stdout.readline()):
            raise RuntimeError("the emulated Python ended early")
        return json.loads(line)

    def _result(self) -> Result:
        while "plan" not in (message := self._receive()):
            if "compile" in message:
                target, text = pickle.loads((self._folder / message["compile"]).read_bytes())
                module = Module(target)
                module.declarations["all"] = text
                self._send(object_code(module).hex())
            else:
                self._note_functions(self._folder / message["loaded"])
        trace = Trace.read(self._folder, 1)
        taken, runs = cycles(trace, self._machine.core), np.bincount(trace.order, minlength=len(trace.words))
        ran = np.flatnonzero(runs)
        addresses, lines = trace.addresses[ran], disassemble(trace.words[ran])
        names = np.full(len(ran), "other", object)
        for start, end, name in self._functions:
            names[(start <= addresses) & (addresses < end)] = name
        profile = {name: float(taken[ran][names == name].sum()) for name in dict.fromkeys(["other", *names])}
        profile["other"] -= self._marks_cycles
        multiplies: Counter[str] = Counter()
        for line, count in zip(lines, runs[ran].tolist(), strict=True):
            if match := _MULTIPLY.match(line):
                multiplies[match[1]] += count
        total = uncorrected = sum(profile.values())
        if any(correction(line) != line for line in lines):
            uncorrected = float(cycles(trace, self._machine.core, corrected=False).sum()) - self._marks_cycles
        return Result(
            cycles=total,
            uncorrected_cycles=uncorrected,
            multiply=max(multiplies, key=multiplies.__getitem__, default=""),
            fills=next(iter(self.fills().values()), (0, 0)),
            plan=message["plan"],
            profile=profile,
            listing=list(_listing(names, lines, runs[ran], taken[ran])),
        )

    def _note_functions(self, path: Path) -> None:
        """The guest says where one public function lies, and the others lie as in the object file."""
        table = subprocess.check_output(["llvm-nm-19", "--print-size", "--defined-only", path], text=True)
        symbols = [
            (int(at, 16), int(size, 16), kind, name) for at, size, kind, name in map(str.split, table.splitlines())
        ]
        offset, public = next((at, name) for at, _, kind, name in symbols if kind == "T")
        self._send(public)
        base = self._receive()["address"] - offset
        self._send(None)
        self._functions += [(base + at, base + at + size, name) for at, size, kind, name in symbols if kind in "tT"]


def _listing(names: np.ndarray, lines: list[str], runs: np.ndarray, taken: np.ndarray) -> Iterator[str]:
    for part in np.split(np.arange(len(runs)), np.flatnonzero(np.diff(runs)) + 1):
        total, count = taken[part].sum(), runs[part[0]]
        if total >= _LISTED_SHARE * taken.sum():
            share, each = total / taken.sum(), total / count
            yield f"{names[part[0]]}: {share:.1%}, {count} runs of {len(part)} instructions in {each:.1f} cycles"
            yield from (f"    {lines[at]}" for at in part)


@contextmanager
def simulator(machine: Machine) -> Iterator[Simulator]:
    with tempfile.TemporaryDirectory() as name, machine.start(Path(name), "bench.arm.guest") as guest:
        try:
            yield Simulator(machine, Path(name), guest)
        finally:
            guest.kill()

"""Results that other libraries computed, through bundles: python -m tests.export.reference_cases VECTORS [TARGET...]"""

import json
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from gemm import GroupedWeights, reference
from gemm.export import WantedLoop, WantedProduct
from gemm.spec import Problem
from gemm.steps import parse_epilogue
from tests.export.program import Program
from tests.export.targets import TARGETS

USUAL_TARGETS = ("hexagon", "riscv", "graviton3", "neoverse-n1", "native")  # the longest first
WITHOUT_GROUPED = ("hexagon", "riscv")  # one takes no float A, and the other has only the portable code for them


class Gemm:
    def __init__(self, name, case):
        self.name, self.case = name, case
        multi, batch, m, k = case["a"].shape
        quant = {"c_scale": 1, "out_dtype": case["expected"].dtype.name}
        quant |= {"rounding": case["rounding"], "b_zero_point": case["b_zero_point"]}
        problem, types = Problem(m, case["b"].shape[-1], k, batch, multi), (case["a"].dtype.name, case["b"].dtype.name)
        self.wanted = WantedProduct.of(problem, quant, None, *types, threads=2, names=(name,))

    def add_to(self, program):
        """B is packed from both of its orders. One call does the whole window, and the other goes piece by piece."""
        case, problem = self.case, self.wanted.workload.problem
        weights = {key: case[key] for key in ("bias", "a_zero_point", "c_zero_point", "out_min", "out_max")}
        weights |= {key: case[key] for key in ("a_scale", "c_scale") if key in case} | {"clamp": True}
        for key in {"multiplier", "shift", "b_scale", "b_zero_point"} & case.keys():
            if np.ndim(case[key]) or key in ("multiplier", "shift"):
                dtype = np.float32 if key == "b_scale" else np.int32
                weights[f"{key}s"] = np.full((problem.multi, problem.n), case[key], dtype)
            elif key == "b_scale" or self.wanted.workload.encoding.zero_points != "none":
                weights[key] = case[key]
        self.outputs, self.errors = [], []
        for pieces, b in ((1, {"b": case["b"]}), (3, {"b": case["b"].swapaxes(1, 2), "transposed": True})):
            packed, error = program.pack(self.name, **weights, **b)
            self.outputs.append(c := program.output(case["expected"].shape, case["expected"].dtype))
            rows = problem.batch * problem.m
            self.errors += [error, program.call(self.name, pieces, packed=packed, m=rows, a=case["a"], c=c)]

    def wrong(self, got):
        return got != self.case["expected"]


class Grouped:
    """The file's own bytes are packed. C must be near the exact product, and have the bits of the library's."""

    def __init__(self, name, case):
        self.name, self.case, (n, k) = name, case, map(int, case["shape"])
        if case["type"] == "MatMulNBits":
            arrays = {key: case[key] for key in ("b", "scales", "zero_points") if key in case}
            weights = GroupedWeights.from_matmul_nbits(
                **arrays, k=k, n=n, bits=case["bits"], block_size=case["block_size"]
            )
            self.members = arrays | {"block_size": case["block_size"]}
        else:
            weights, self.members = GroupedWeights.from_gguf(case["data"], case["type"], (n, k)), {"b": case["data"]}
        self.members |= {"b_bytes": self.members["b"].size, "bias": case.get("bias", 0)}
        self.librarys = reference.grouped_matmul(case["a"], weights.values(), case.get("bias"))
        problem, types = Problem(case["a"].size // k, n, k), (case["a"].dtype.name, weights.encoding.name)
        self.wanted = WantedProduct.of(problem, None, None, *types, threads=2, names=(name,))

    def add_to(self, program):
        packed, error = program.pack(self.name, **self.members)
        self.outputs, rows = [program.output(self.librarys.shape, np.float32)], self.wanted.workload.problem.m
        self.errors = [error, program.call(self.name, 0, packed=packed, m=rows, a=self.case["a"], c=self.outputs[0])]

    def wrong(self, got):
        exact = self.case["a"].astype(np.float64) @ self.case["dequantized"].T + self.case.get("bias", 0)
        return ~(np.abs(got - exact) <= self.case["atol"]) | (got != self.librarys)


class _Loop:
    def __init__(self, name, case, step, x, rows, **inputs):
        self.name, self.case, self.x, self.rows, self.inputs = name, case, x, rows, inputs
        self.wanted = WantedLoop(parse_epilogue([step]), x.dtype.name, name)

    def add_to(self, program):
        out = program.output(self.x.shape, self.case["expected"].dtype)
        self.outputs = [out]
        sizes = {"m": self.rows, "n": self.x.size // self.rows}
        self.errors = [program.call(self.name, 2, **sizes, x=self.x, out=out, **self.inputs)]


class Rope(_Loop):
    """The batch is folded into the rows."""

    def __init__(self, name, case):
        batch, tokens, _, head_dim = case["x"].shape
        if "weights" in case:
            step = {"op": "rope_with_weights", "weights": "weights"}
            inputs = {"weights": np.tile(case["weights"][:tokens], (batch, 1))}
        else:
            step = {"op": "rope", "freq_factors": case.get("freq_factors")} | json.loads(case["params"])
            inputs = {"positions": np.tile(case["positions"], batch)}
        super().__init__(name, case, step | {"head_dim": head_dim}, case["x"], batch * tokens, **inputs)

    def wrong(self, got):
        return ~(np.abs(got.astype(np.float64) - self.case["expected"]) <= self.case["atol"])


class Elementwise(_Loop):
    def __init__(self, name, case):
        step, inputs = {"op": case["op"]}, {}
        if "rhs" in case:
            step["rhs"], inputs["y"] = "y", case["rhs"]
        super().__init__(name, case, step, case["lhs"], len(case["lhs"]), **inputs)

    def wrong(self, got):
        expected = self.case["expected"]
        far = np.abs(got.view(np.int32).astype(np.int64) - expected.view(np.int32)) > self.case["max_ulp"]
        if expected.dtype != np.float32:
            return far
        return np.where(np.isnan(expected), ~np.isnan(got), far | (np.isinf(got) != np.isinf(expected)))


SUITES = {"gemm": Gemm, "grouped": Grouped, "rope": Rope, "elementwise": Elementwise}


def read_cases(vectors, suites):
    cases = {}
    for suite in suites:
        if not (paths := sorted((vectors / suite).rglob("*.npz"))):
            sys.exit(f"{vectors / suite} holds no cases")
        for path in paths:
            with np.load(path) as file:
                case = {key: value.item() if value.ndim == 0 else value for key, value in file.items()}
            cases[path.relative_to(vectors)] = SUITES[suite](f"case{len(cases)}", case)
    return cases


def check(vectors, name):
    """Whether all passed, and the report."""
    start, target = time.monotonic(), TARGETS[name]
    cases = read_cases(vectors, [suite for suite in SUITES if suite != "grouped" or name not in WITHOUT_GROUPED])
    wanted = [case.wanted for case in cases.values()]
    program = Program(target, *([w for w in wanted if isinstance(w, kind)] for kind in (WantedProduct, WantedLoop)))
    for case in cases.values():
        case.add_to(program)
    with tempfile.TemporaryDirectory() as folder:
        program.run(Path(folder))
    passed, failures = Counter(), []
    for path, case in cases.items():
        wrong = sum(case.wrong(program.read(output)).sum() for output in case.outputs)
        if fault := program.error(*case.errors) or (wrong and f"{wrong} values differ"):
            failures.append(f"FAIL {name} {path}: {fault}")
        else:
            passed[path.parts[0]] += 1
    plans = [each["plan"] for kernel in program.kernels.values() for each in kernel.get("plans", ())]
    methods = ", ".join(sorted({plan["kernel"].rpartition("_")[0] for plan in plans}))
    counts = ", ".join(f"{count} {suite}" for suite, count in passed.items())
    summary = f"{name} ({methods}): passed {counts}; {len(failures)} failed; {time.monotonic() - start:.0f} s"
    return not failures, "\n".join([*failures, summary])


def main(vectors, *names):
    names = names or USUAL_TARGETS
    if unknown := set(names) - TARGETS.keys():
        sys.exit(f"{min(unknown)} is not one of {', '.join(TARGETS)}")
    if missing := {what for name in names for what in TARGETS[name].missing}:
        sys.exit(f"missing: {', '.join(sorted(missing))}")
    all_passed = True
    with ProcessPoolExecutor(2) as pool:
        for passed, report in pool.map(check, [Path(vectors)] * len(names), names):
            print(report, flush=True)
            all_passed &= passed
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

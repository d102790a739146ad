"""The cost model's cycles against simulated ones, with all data in L1: `python -m bench.arm.costs [--fit]`.

It checks the eight shapes of the simulated race. With --fit it first fits each core's costs to other shapes, and
prints them for gemm/cpu/presets.toml. It ends with 1 if a shape is off by more than 10%.
"""

import argparse
import dataclasses
import sys
from typing import Any

from gemm.cpu import Cpu, preset
from gemm.plan import Plan
from gemm.spec import Problem, Workload
from gemmtune.race.shapes import Shape, parse_shape, shape_name

from ..fitting import Call, as_toml, fitted, modelled_cycles
from .__main__ import SHAPES
from .machine import CORES, Machine
from .simulator import Simulator, simulator

_TOLERANCE = 0.1
_JOBS: dict[str, dict[str, Any]] = {
    "requantized": {"rounding": "onnx"},
    "dynamic": {"a_dtype": "float32", "c_dtype": "float32", "stage": "dequantize", "rounding": None},
}
# Each makes one of the costs stand out.
_FITTED_TO: list[tuple[Shape, dict[str, Any]]] = [
    ((1, 192, 64), {}), ((1, 768, 512), {}), ((2, 512, 512), {}), ((8, 256, 512), {}), ((24, 96, 96), {}),
    ((24, 192, 2048), {}), ((96, 256, 32), {}), ((384, 16, 48), {}), ((96, 16, 1024), {}), ((59, 120, 200), {}),
    ((48, 256, 256), {"k_block": 32}), ((48, 256, 64), {"k_block": 32, "n_block": 32}),
    ((48, 384, 64), {"m_block": 12, "n_block": 32}), ((12, 768, 64), {}), ((192, 112, 32), {}),
]  # fmt: skip


def call(core: Simulator, job: str, shape: Shape, fields: dict[str, Any] | None = None) -> Call:
    result = core.ours(job, shape, fields or None)
    assert result.plan
    plan = dataclasses.replace(Plan(**result.plan), warnings=())
    # The cost model leaves out the Python around the call.
    return Call(Workload(Problem(*shape), threads=1, **_JOBS[job]), plan, result.cycles - result.profile["other"])


def worst_error(core: Simulator, cpu: Cpu, shapes: list[Shape]) -> float:
    print(f"\n{cpu.name}: modelled cycles / simulated cycles\n{'':14}" + "".join(f"{job:>13}" for job in _JOBS))
    errors = []
    for shape in shapes:
        calls = [call(core, job, shape) for job in _JOBS]
        ratios = [modelled_cycles(each.workload, each.plan, cpu) / each.cycles for each in calls]
        errors += [abs(ratio - 1) for ratio in ratios]
        print(f"{shape_name(shape):14}" + "".join(f"{ratio:13.3f}" for ratio in ratios), flush=True)
    print(f"off by {sum(errors) / len(errors):.1%} on average, and by {max(errors):.1%} at worst")
    return max(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument("--core", choices=CORES, action="append", help="may be repeated (default: all)")
    parser.add_argument("--fit", action="store_true")
    args, worst = parser.parse_args(), 0.0
    for name in args.core or CORES:
        with simulator(Machine(name)) as core:
            cpu = preset(name)
            if args.fit:
                costs = fitted([call(core, job, *each) for job in _JOBS for each in _FITTED_TO], cpu)
                print(as_toml(name, costs))
                cpu = dataclasses.replace(cpu, costs=costs)
            worst = max(worst, worst_error(core, cpu, args.shapes or SHAPES))
    return int(worst > _TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())

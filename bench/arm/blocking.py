"""The model rule's blocks against arm_gemm's two rules, in simulated caches: `python -m bench.arm.blocking`.

For each shape and pair of cache sizes, the three plans run on an emulated Neoverse N1 with LRU caches and no
prefetcher. Ours should take in no more than 1.1 times the better rule's bytes at either level. Beyond that, its
simulated cycles and its bytes together, priced as the cost model prices them, must be no more than either rule's.
A plan is traced once, through all the sizes. It ends with 1 if a plan fails.
"""

import argparse
import functools
import itertools
import statistics
import sys

from gemm.cpu import Cpu, preset, with_caches
from gemm.plan import RULES, Plan, choose, predict
from gemm.plan.cost import HALF_EXPOSED
from gemm.spec import Problem, Workload
from gemmtune.race.shapes import Shape, parse_shape, shape_name

from .machine import Machine
from .simulator import Simulator, simulator

SHAPES: list[Shape] = [(32, 256, 8192), (24, 3072, 512), (768, 96, 512), (128, 384, 1024)]
_L1_SIZES, _L2_SIZES = (32 << 10, 64 << 10, 128 << 10), (256 << 10, 1 << 20, 2 << 20)
_ALLOWED = 1.1
_NEGLIGIBLE_BYTES = 64 << 10  # about what Python itself moves in a call


@functools.cache
def _simulated(core: Simulator, shape: Shape, plan: Plan) -> tuple[float, dict[tuple[int, int], tuple[int, int]]]:
    return core.ours("requantized", shape, plan.to_dict()).cycles, core.fills()


def _priced(cycles: float, fills: tuple[int, int], cpu: Cpu) -> float:
    speeds, (into_l1, into_l2) = cpu.cache_speeds, fills
    from_l2 = (into_l1 - into_l2) * speeds.exposed / speeds.l2_bytes_per_cycle
    return cycles + from_l2 + into_l2 * HALF_EXPOSED / speeds.l3_bytes_per_cycle


def compare(core: Simulator, shape: Shape, cpu: Cpu) -> tuple[str, list[float]]:
    """Prints one row. Returns its verdict, and how far the predicted traffic is from the simulated."""
    workload = Workload(Problem(*shape), rounding="onnx", threads=1)
    plans = [choose(workload, cpu, rule=rule) for rule in RULES]
    cycles, by_sizes = zip(*(_simulated(core, shape, plan) for plan in plans), strict=True)
    fills = [each[cpu.l1_bytes, cpu.l2_bytes] for each in by_sizes]
    predicted = [predict(workload, cpu, plan=plan).traffic[:2] for plan in plans]
    ours, better = fills[0], [min(level) for level in zip(*fills[1:], strict=True)]
    ours_priced, *theirs_priced = (_priced(*each, cpu) for each in zip(cycles, fills, strict=True))
    is_within = all(own <= _ALLOWED * theirs + _NEGLIGIBLE_BYTES for own, theirs in zip(ours, better, strict=True))
    verdict = "within" if is_within else "paid for" if ours_priced <= min(theirs_priced) else "OVER"
    cells = [
        shape_name(shape), f"{cpu.l1_bytes >> 10}, {cpu.l2_bytes >> 10}",
        f"{plans[0].k_block}, {plans[0].n_block}, {plans[0].m_block}",
        *(f"{l1 / 2**20:.1f}, {l2 / 2**20:.1f}" for l1, l2 in (predicted[0], *fills)),
        f"{cycles[0] / min(cycles[1:]):.3f}", f"{ours_priced / min(theirs_priced):.3f}", verdict,
    ]  # fmt: skip
    print(f"| {' | '.join(cells)} |", flush=True)
    pairs = zip(itertools.chain(*predicted), itertools.chain(*fills), strict=True)
    return verdict, [abs(guess / found - 1) for guess, found in pairs if found > 4 * _NEGLIGIBLE_BYTES]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    shapes = parser.parse_args().shapes or SHAPES
    machine = Machine("neoverse-n1", _L1_SIZES[0], _L2_SIZES[0], True, _L1_SIZES[1:], _L2_SIZES[1:])
    cpus = [with_caches(preset(machine.core), *sizes) for sizes in itertools.product(_L1_SIZES, _L2_SIZES)]
    header = ["M×N×K", "L1, L2 in KiB", "k, n, m", "predicted", *RULES, "cycles", "priced", "verdict"]
    print("MiB into L1 and L2; and our cycles, alone and with the bytes priced, over the better rule's\n")
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    with simulator(machine) as core:
        verdicts, errors = zip(*(compare(core, shape, cpu) for shape in shapes for cpu in cpus), strict=True)
    print("\n" + ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in ("within", "paid for", "OVER")))
    off = sorted(itertools.chain(*errors)) or [0.0]
    print(f"Predicted traffic is off by {statistics.median(off):.0%} at the median, and {off[-1]:.0%} at worst.")
    return int("OVER" in verdicts)


if __name__ == "__main__":
    sys.exit(main())

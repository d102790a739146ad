"""Race whole calls on a simulated Arm core: gemmtune against the peers' own AArch64 builds.

qemu records every instruction of one call from Python, packing of A and output stage included. llvm-mca runs a sample
of that trace through its model of the core. The result is a simulation and no timing: all data is in L1, every branch
is foreseen, and a load never waits for a store. Each contestant gets its share of the core's peak, and the multiply
that it uses most. Cycles are blind to block sizes, so --caches adds the MiB that L1 and L2 take in during the call.
One fault of LLVM's models, which slows XNNPACK's i8mm loop, is corrected; the summary gives both ratios.

It needs micromamba, and Debian 12's gcc, qemu-user, libstdc++6-arm64-cross and llvm-19. The first run installs an
AArch64 Python into $GEMMTUNE_SIMULATOR, by default .cache/simulator, where the peers' results are kept too. A job that
is a GGUF type races ggml, which it first builds there with cmake and g++-aarch64-linux-gnu.
"""

import argparse
import json
import sys
from math import prod
from statistics import geometric_mean

from gemm.cpu.caches import parse_size
from gemm.spec.encoding import GGUF_ENCODINGS
from gemmtune.race.shapes import Shape, parse_shape, shape_name

from .jobs import JOBS
from .machine import CORES, Machine
from .simulator import Result, Simulator, simulator

SHAPES: list[Shape] = [
    (1, 1024, 1024), (4, 1024, 1024), (16, 768, 768), (128, 384, 384),
    (128, 768, 768), (784, 64, 288), (64, 64, 64), (97, 333, 301),
]  # fmt: skip


def race(core: Simulator, job: str, shape: Shape, args: argparse.Namespace) -> dict[str, Result]:
    results = {"ours": core.ours(job, shape, args.plan)}
    if not args.ours:
        results |= {name: core.ours(job, shape, plan) for name, plan in JOBS[job].other_plans.items()}
        results |= {name: core.peer(job, shape, name) for name in JOBS[job].peers}
    return results


def report(machine: Machine, shape: Shape, results: dict[str, Result], ratio: str, args: argparse.Namespace) -> None:
    least_cycles, ours = prod(shape) / CORES[machine.core].peak, results["ours"]
    cells = (f"{name} {least_cycles / result.cycles:5.1%} {result.multiply}" for name, result in results.items())
    print(f"{shape_name(shape):13}", f"{(ours.plan or {}).get('kernel'):20}", *cells, ratio, sep="  ")
    if machine.caches:
        fills = (f"{name} {r.fills[0] / 2**20:.2f}, {r.fills[1] / 2**20:.2f}" for name, r in results.items())
        print("    MiB into L1, L2:", *fills, sep="  ")
    if args.profile:
        print(f"    cycles: at peak {least_cycles:.0f}", *(f"{f} {n:.0f}" for f, n in ours.profile.items()), sep="  ")
    if args.show:
        print(*results[args.show].listing, sep="\n")
    sys.stdout.flush()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument("--core", choices=CORES, action="append", help="may be repeated (default: neoverse-n1)")
    parser.add_argument("--job", choices=JOBS, action="append", help="may be repeated (default: requantized)")
    parser.add_argument("--plan", type=json.loads, help="fields of our plan, as JSON")
    parser.add_argument("--ours", action="store_true", help="leave the other contestants out")
    parser.add_argument("--profile", action="store_true", help="print our cycles by function")
    parser.add_argument("--show", metavar="CONTESTANT", help="print its hot instructions")
    parser.add_argument("--caches", action="store_true", help="also simulate the caches, which is slower")
    parser.add_argument("--l1", type=parse_size, default=Machine.l1_bytes, metavar="SIZE", help="(default: 64K)")
    parser.add_argument("--l2", type=parse_size, default=Machine.l2_bytes, metavar="SIZE", help="(default: 1M)")
    parser.add_argument("--need", type=float, default=0, help="fail below this mean ratio")
    parser.add_argument("--need-worst", type=float, default=0, help="fail if one shape is below this ratio")
    args, failed = parser.parse_intermixed_args(), False
    if args.caches and any("sve" in CORES[name].features for name in args.core or ()):
        parser.error("--caches is for neoverse-n1, since qemu 7.2 hides SVE's loads from plug-ins")
    for machine in (Machine(name, args.l1, args.l2, args.caches) for name in args.core or [Machine.core]):
        with simulator(machine) as core:
            for job in args.job or ["requantized"]:
                ratios, uncorrected = [], []
                block = GGUF_ENCODINGS[job].group if job in GGUF_ENCODINGS else 1  # a row is whole blocks
                for shape in (shape for shape in args.shapes or SHAPES if not shape[2] % block):
                    results = race(core, job, shape, args)
                    ours, *others = results.values()
                    if others:
                        ratios.append(min(other.cycles for other in others) / ours.cycles)
                        uncorrected.append(min(other.uncorrected_cycles for other in others) / ours.cycles)
                    report(machine, shape, results, f"{ratios[-1]:.2f}x" if others else "", args)
                summary = f"{machine.core}, {job}, simulated"
                if ratios:
                    summary += f": {geometric_mean(ratios):.2f}x the best peer (worst {min(ratios):.2f}x)"
                    if uncorrected != ratios:
                        summary += f"; uncorrected, {geometric_mean(uncorrected):.2f}x ({min(uncorrected):.2f}x)"
                    failed |= geometric_mean(ratios) < args.need or min(ratios) < args.need_worst
                print(summary, end="\n\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

"""Each Arm kernel's inner loop as a share of its instruction's peak, by llvm-mca: a model of the core, not a timing.

    python -m bench.inner_loops [PRESET ...] [--show KERNEL]

The peak is the preset's, for the instruction that the loop uses. The loop is the one that users run, from the whole
generated product, and for a kernel that can read A in place it is the slower of its two forms.
"""

import argparse
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

from gemm.codegen.finish import ACCUMULATE, OutputSpec
from gemm.codegen.matmul import MatMulSpec
from gemm.codegen.prepare import InputSpec
from gemm.cpu import preset
from gemm.isa import Kernel, available
from gemm.runtime.compiler import assembly

TARGETS = {"neoverse-n1": 0.9, "neoverse-n2": 0.9, "neoverse-v1": 0.9, "neoverse-v2": 0.9, "cortex-a55": 0.8}
LEAST_ROWS = 4  # a lower tile is for a few rows: it loads a vector of B for every one or two multiplies
_MULTIPLY = re.compile(r"(sdot|smmla|smlal2?|smull2?)\s")
_TURNS = 100


def product_spec(kernel: Kernel, in_place: bool = False) -> MatMulSpec:
    dtype = "int8" if kernel.method.a_signed else "uint8"
    return MatMulSpec(kernel, InputSpec(dtype, k_tail=0, in_place=in_place), (OutputSpec(ACCUMULATE, n_tail=0),))


def inner_loops(text: str, name: str = "multiply") -> Iterator[list[str]]:
    """The instructions of each multiplying function's loops that hold no other, in any architecture's assembly."""
    label = "\ntiles:" if "\ntiles:" in text else f"\n{name}:"  # the first is Strassen's
    function = text.partition(label)[2].partition(".Lfunc_end")[0]
    _, *pieces = re.split(r"^(\.LBB\w+):.*$", function, flags=re.MULTILINE)
    for label, block in zip(pieces[::2], pieces[1::2], strict=True):
        lines = [" ".join(line.split()) for line in block.splitlines() if line.strip()[:1] not in "./#"]
        ends = [index for index, line in enumerate(lines) if line.endswith(label) or ":endloop0" in line]
        if ends:
            yield lines[: ends[0] + 1]


def main_loop(kernel: Kernel, in_place: bool = False) -> list[str]:
    """The loop of a whole tile; the others serve the last rows."""
    return max(inner_loops(assembly(product_spec(kernel, in_place).build())), key=lambda loop: len(_multiplies(loop)))


def _multiplies(loop: list[str]) -> list[str]:
    return [line for line in loop if _MULTIPLY.match(line)]


def cycles(lines: list[str], llvm_name: str) -> float:
    """Per turn, once the pipeline is full."""
    tool = shutil.which("llvm-mca-19") or shutil.which("llvm-mca") or sys.exit("llvm-mca is missing: install llvm-19")

    def total(turns: int) -> int:
        command = [tool, "-mtriple=aarch64", f"-mcpu={llvm_name}", f"-iterations={turns}", "-all-views=0"]
        source = re.sub(r"\.LBB\w+", ".", "\n".join(lines))
        report = subprocess.run([*command, "-summary-view"], input=source, capture_output=True, text=True, check=True)
        return int(report.stdout.partition("Total Cycles:")[2].split()[0])

    return (total(2 * _TURNS) - total(_TURNS)) / _TURNS


class Rating(NamedTuple):
    macs_per_cycle: float
    share: float
    load_bound: float  # the share that the loop's loads would allow if they were all that it did


def rate(kernel: Kernel, llvm_name: str) -> Rating:
    loops = (main_loop(kernel, in_place) for in_place in {False, kernel.can_read_a_in_place})
    turn, loop = max((cycles(loop, llvm_name), loop) for loop in loops)
    macs = kernel.out_height * kernel.out_width * kernel.isa.layout.k_step / kernel.method.limits.parts**2
    peak = kernel.isa.macs_per_cycle * kernel.method.speed
    loading = cycles([line for line in loop if line.startswith("ld")], llvm_name)
    return Rating(macs / turn, macs / turn / peak, macs / loading / peak)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("presets", nargs="*", default=list(TARGETS), metavar="PRESET")
    parser.add_argument("--show", metavar="KERNEL", help="print this kernel's loop instead")
    args, misses = parser.parse_args(), 0
    for cpu in map(preset, args.presets):
        sets = [isa for isa in available(cpu) if isa.name not in ("portable", "sme")]
        for kernel in (kernel for isa in sets if isa.name != "neon" or len(sets) == 1 for kernel in isa.kernels):
            if args.show:
                if kernel.name == args.show:
                    print(*main_loop(kernel), sep="\n")
                continue
            macs, share, load_bound = rate(kernel, cpu.llvm_name)
            target = TARGETS.get(cpu.name, 0) if kernel.out_height >= LEAST_ROWS else 0
            verdict = f"{'meets' if share >= target else 'MISSES'} {target:.0%}" if target else ""
            verdict += f"its loads alone allow {load_bound:.0%}" if load_bound < 1 else ""
            print(f"{cpu.name:14}{kernel.name:24}{share:5.0%}{macs:7.1f} MACs/cycle  {verdict}", flush=True)
            misses += share < target
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())

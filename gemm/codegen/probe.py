"""Loops that show what a core can do at best. Each work item is one turn."""

from dataclasses import dataclass

from gemm.ir import I32, VOID, Module, Target, Value, entry_point
from gemm.isa import Kernel
from gemm.isa.common import pinned

from .multiply import multiply_function

PROBE_DEPTH = 256
READ_STREAMS = (1, 4)
_READ_VECTORS = 8
_REGISTER_ROUNDS = 4


@dataclass(frozen=True)
class PeakSpec:
    """One tile over PROBE_DEPTH values of K: from registers alone where the method can, and otherwise from L1."""

    kernel: Kernel

    @property
    def target(self) -> Target:
        return self.kernel.isa.target

    def build(self) -> Module:
        return self._from_registers() or self._from_l1()

    def _from_registers(self) -> Module | None:
        module, kernel = Module(self.target), self.kernel
        f, _, scratch, begin, end, _ = entry_point(module)
        zeros = kernel.method.zeros(f, kernel.out_height, kernel.out_width)
        if not zeros or pinned(zeros[0]) is zeros[0]:  # unpinned, LLVM would take the arithmetic out of the loop
            return None
        carry = [*zeros[:1] * 4, *zeros]
        with f.loop(begin * PROBE_DEPTH, end * PROBE_DEPTH, 4 * _REGISTER_ROUNDS, carry, nonempty=True) as loop:
            operands, sums = loop.carried[:4], loop.carried[4:]

            def operand(index: int) -> Value:
                operands[index] = pinned(operands[index])
                return operands[index]

            for _ in range(_REGISTER_ROUNDS):
                sums = [new for old in sums if (new := kernel.method.arithmetic_alone(old, operand)) is not None]
            if not sums:
                return None
            loop.carry(*operands, *sums)
        scratch.store(sum(sums[1:], sums[0]))
        return module

    def _from_l1(self) -> Module:
        module, kernel = Module(self.target), self.kernel
        f, _, scratch, begin, end, _ = entry_point(module)
        multiply = multiply_function(module, kernel, a_in_place=False, prefetch=0)
        height, width, depth, zero = map(f.integer, (kernel.out_height, kernel.out_width, PROBE_DEPTH, 0))
        sums = scratch + 2 * PROBE_DEPTH * max(kernel.out_height, kernel.isa.layout.width)
        with f.loop(begin, end):
            f.call(VOID, multiply, scratch, zero, scratch, zero, sums, width * 4, height, width, depth, zero, sums)
        return module

    @property
    def scratch_bytes(self) -> int:
        height, width = self.kernel.out_height, self.kernel.out_width
        return 2 * PROBE_DEPTH * max(height, width) + 4 * height * width


@dataclass(frozen=True)
class ReadSpec:
    """Reads `streams` stretches of `length` bytes side by side. After `passes` items it goes on to the next ones."""

    target: Target
    streams: int

    @property
    def step_bytes(self) -> int:
        return _READ_VECTORS * self.target.vector_bits // 8 // self.streams

    def build(self) -> Module:
        module, vector = Module(self.target), I32 * self.target.lanes
        f, args, scratch, begin, end, _ = entry_point(module)
        data, length = args.pointer("data"), args.integer("length")
        with f.loop(begin, end) as item:
            first = item.index // args.integer("passes") * self.streams
            starts = [data + length * (first + stream) for stream in range(self.streams)]
            with f.loop(0, length, self.step_bytes, carry=[f.constant(vector, 0)] * _READ_VECTORS) as loop:
                places = [
                    start + loop.index + at for start in starts for at in range(0, self.step_bytes, vector.nbytes)
                ]
                loop.carry(*(pinned(old ^ at.load(vector)) for old, at in zip(loop.carried, places, strict=True)))
            scratch.store(sum(loop.results, scratch.load(vector)))
        return module

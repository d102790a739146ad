"""SME: `smopa` adds the outer product of a vector of rows and a vector of columns to one of four square ZA tiles.

Only the multiply runs in streaming mode, so the CPU needs no SVE outside it. A few rows go to NEON's `sdot`, which
reads the same packed B.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.ir import I8, I16, I32, I64, PTR, VOID, Function, Target, Value

from . import neon_dot
from .arm import Plain, Sve, all_true, macs_per_cycle, scalable, scalable_attributes, whole_panels
from .description import Destination, Isa, Layout, Method, Step

NEEDS = neon_dot.NEEDS | {"sme"}
_SHAPES = ((2, 2), (1, 4), (4, 1))  # in ZA tiles


class _Za:
    """The instructions, on tiles of `side` × `side` sums."""

    def __init__(self, f: Function, side: int) -> None:
        self._f, self._side = f, side
        self.registers: Plain = Sve(side)

    def _call(self, name: str, *arguments: Value | int) -> None:
        operands = (self._f.constant(I32, a) if isinstance(a, int) else a for a in arguments)
        self._f.call(VOID, f"llvm.aarch64.sme.{name}", *operands)

    def acquire(self) -> None:
        """A caller may have left its own data in ZA, and TPIDR2_EL0 then points to where that must be saved.

        This is the calling convention's lazy save. LLVM's own would call the C library's `__arm_tpidr2_save`.
        """
        f = self._f
        pending = f.call(I64, "llvm.aarch64.sme.get.tpidr2")
        with f.when(pending.ne(0)):
            block = f.emit(PTR, f"inttoptr {pending} to ptr")
            buffer, slices = block.load(PTR), (block + 8).load(I16).to(I64, signed=False)
            with f.when(block.load(I64).ne(0)), f.loop(0, slices) as each:
                self._call("str", each.index.to(I32), buffer + each.index * (4 * self._side), 0)
            self._call("set.tpidr2", f.integer(0))
        self._call("za.enable")

    def release(self) -> None:
        self._call("za.disable")

    def zero(self) -> None:
        self._call("zero", 255)

    def multiply(self, tile: int, a: Value, b: Value) -> None:
        self._call("smopa.wide", tile, all_true(self._f, I8), all_true(self._f, I8), a, b)

    def store(self, tile: int, row: Value, address: Value) -> None:
        self._call("st1w.horiz", all_true(self._f, I32), address, tile, row.to(I32))

    def add_to(self, tile: int, row: Value, address: Value) -> None:
        f, old = self._f, address.load(scalable(I32))
        operands = (Value(f, old.type, "poison"), all_true(f, I32), f.constant(I32, tile), row.to(I32))
        address.store(old + f.call(old.type, "llvm.aarch64.sme.read.horiz", *operands))


class _Memory(_Za):
    """The same instructions in plain IR, on tiles kept on the stack."""

    def __init__(self, f: Function, side: int) -> None:
        super().__init__(f, side)
        self.registers, self._vector = Plain(side), I32 * side

    def _row(self, tile: int, row: Value) -> Value:
        return (
            self._f.stack(4 * self._side * self._vector.nbytes, 16, "za")
            + (row + tile * self._side) * self._vector.nbytes
        )

    def acquire(self) -> None:
        pass

    release = acquire

    def zero(self) -> None:
        with self._f.loop(0, 4 * self._side) as row:
            self._row(0, row.index).store(self._f.constant(self._vector, 0))

    def multiply(self, tile: int, a: Value, b: Value) -> None:
        (rows := self._f.stack(self._vector.nbytes, 16, "rows")).store(a)
        with self._f.loop(0, self._side) as row:
            total, four = self._row(tile, row.index), self.registers.repeat(rows + row.index * 4, 4)
            total.store(self.registers.sdot(total.load(self._vector), four, b))

    def store(self, tile: int, row: Value, address: Value) -> None:
        address.store(self._row(tile, row).load(self._vector))

    def add_to(self, tile: int, row: Value, address: Value) -> None:
        address.store(address.load(self._vector) + self._row(tile, row).load(self._vector))


@dataclass(frozen=True, kw_only=True)
class OuterProducts(Method):
    """`row_step` is the side of a ZA tile."""

    a_chunk: int = 4

    def _za(self, f: Function) -> _Za:
        return (_Memory if self.lowered else _Za)(f, self.row_step)

    def _squares(self, height: int, width: int) -> Iterator[tuple[int, int, int]]:
        """Each ZA tile's number, first row and first column."""
        side = self.row_step
        for tile in range(height * width // side**2):
            row, column = divmod(tile * side, width)
            yield tile, row * side, column

    @property
    def function_attributes(self) -> str:
        return "" if self.lowered else '"aarch64_pstate_sm_body" ' + scalable_attributes("+neon,+sme", self.row_step)

    def enter(self, f: Function) -> None:
        self._za(f).acquire()

    def leave(self, f: Function) -> None:
        self._za(f).release()

    def zeros(self, f: Function, height: int, width: int) -> list[Value]:
        self._za(f).zero()
        return []

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        za, side = self._za(step.f), self.row_step
        for k in range(0, step.layout.k_step, 4):
            a = {row: za.registers.load(step.a(row, k)) for row in range(0, step.height, side)}
            b = {column: za.registers.load(step.b(column, k)) for column in range(0, step.width, side)}
            for tile, row, column in self._squares(step.height, step.width):
                za.multiply(tile, a[row], b[column])
        return []

    def store(self, f: Function, height: int, width: int, sums: list[Value], to: Destination) -> None:
        za = self._za(f)
        for condition, write in ((to.adds, za.add_to), (~to.adds, za.store)):
            with f.when(condition), f.loop(0, self.row_step, nonempty=True) as each:
                for tile, row, column in self._squares(height, width):
                    write(tile, each.index, to.address + ((each.index + row) * to.row_stride + 4 * column))


def describe(cpu: Cpu) -> Isa:
    side = cpu.streaming_bits // 32 or 16
    dot = macs_per_cycle(cpu, "dotprod", 64)
    peak = macs_per_cycle(cpu, "sme", 2 * side**2)
    tiles = tuple((rows * side, columns * side) for rows, columns in _SHAPES)
    few_rows = whole_panels(((4, 16), (2, 32), (1, 64)), side)
    return Isa(
        name="sme",
        needs=NEEDS,
        target=Target.of(cpu, neon_dot.NEEDS),
        layout=Layout(width=side, depth=4),
        methods=(
            OuterProducts(name="mopa", tiles=tiles, lanes=side**2, row_step=side, a_cost=0.1, b_cost=0.1, chains=4),
            neon_dot.ByElement(tiles=few_rows, speed=min(dot / peak, 1)),
        ),
        macs_per_cycle=peak,
    )

"""AMX: eight tile registers of 16 rows by 64 bytes. Sums are in 0 to 3, A in 4 and 5, and B in 6 and 7.

The tiles take whole groups of sixteen rows, so VNNI serves a few rows from the same packed B.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.ir import I8, I32, VOID, Function, Target, Value

from . import avx512_vnni
from .common import plain_dot
from .description import Destination, Isa, Layout, Method, Step
from .vnni import Vnni

NEEDS = avx512_vnni.NEEDS | {"amx"}
_SIDE, _ROW_BYTES = 16, 64
_A, _B = 4, 6
# Palette 1; then each tile's bytes per row, as 16-bit words from byte 16; then its rows, from byte 48.
_CONFIGURATION = [1, *[0] * 15, *[_ROW_BYTES, 0] * 8, *[0] * 16, *[_SIDE] * 8, *[0] * 8]


class _Registers:
    """The instructions, by register number."""

    def __init__(self, f: Function) -> None:
        self._f = f

    def _call(self, name: str, *arguments: Value | int) -> None:
        operands = (self._f.constant(I8, a) if isinstance(a, int) else a for a in arguments)
        self._f.call(VOID, f"llvm.x86.{name}", *operands)

    def configure(self) -> None:
        configuration = self._f.stack(64, 64)
        configuration.store(self._f.vector(I8, _CONFIGURATION))
        self._call("ldtilecfg", configuration)

    def release(self) -> None:
        self._call("tilerelease")

    def zero(self, tile: int) -> None:
        self._call("tilezero", tile)

    def load(self, tile: int, address: Value, stride: Value) -> None:
        self._call("tileloadd64", tile, address, stride)

    def store(self, tile: int, address: Value, stride: Value) -> None:
        self._call("tilestored64", tile, address, stride)

    def multiply(self, sums: int, a: int, b: int) -> None:
        self._call("tdpbssd", sums, a, b)


class _Memory(_Registers):
    """The same instructions in plain IR, on tiles kept on the stack."""

    def _row(self, tile: int, row: Value | int) -> Value:
        return self._f.stack(8 * _SIDE * _ROW_BYTES, 64, "tiles") + (row + tile * _SIDE) * _ROW_BYTES

    def _rows(self) -> Iterator[Value]:
        with self._f.loop(0, _SIDE) as loop:
            yield loop.index

    def configure(self) -> None:
        pass

    release = configure

    def zero(self, tile: int) -> None:
        for row in self._rows():
            self._row(tile, row).store(self._f.constant(I32 * _SIDE, 0))

    def load(self, tile: int, address: Value, stride: Value) -> None:
        for row in self._rows():
            self._row(tile, row).store((address + row * stride).load(I32 * _SIDE))

    def store(self, tile: int, address: Value, stride: Value) -> None:
        for row in self._rows():
            (address + row * stride).store(self._row(tile, row).load(I32 * _SIDE))

    def multiply(self, sums: int, a: int, b: int) -> None:
        for row in self._rows():
            for group in self._rows():
                four = (self._row(a, row) + group * 4).load(I32).splat(_SIDE).view(I8)
                total = self._row(sums, row)
                total.store(plain_dot(total.load(I32 * _SIDE), four, self._row(b, group).load(I8 * _ROW_BYTES), 4))


@dataclass(frozen=True, kw_only=True)
class Tiles(Method):
    def _registers(self, f: Function) -> _Registers:
        return _Memory(f) if self.lowered else _Registers(f)

    def enter(self, f: Function) -> None:
        self._registers(f).configure()

    def leave(self, f: Function) -> None:
        self._registers(f).release()

    def zeros(self, f: Function, height: int, width: int) -> list[Value]:
        for row, column in _squares(height, width):
            self._registers(f).zero(2 * row + column)
        return []

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        registers = self._registers(step.f)
        for row, column in _squares(step.height, step.width):
            if column == 0:
                registers.load(_A + row, step.a(_SIDE * row), step.a_row_stride)
            if row == 0:
                registers.load(_B + column, step.b(_SIDE * column), step.f.integer(_ROW_BYTES))
            registers.multiply(2 * row + column, _A + row, _B + column)
        return []

    def store(self, f: Function, height: int, width: int, sums: list[Value], to: Destination) -> None:
        registers, aside = self._registers(f), f.stack(_SIDE * _ROW_BYTES, 64, "aside")
        for row, column in _squares(height, width):
            corner = to.address + (to.row_stride * (_SIDE * row) + _ROW_BYTES * column)
            with f.when(~to.adds):
                registers.store(2 * row + column, corner, to.row_stride)
            with f.when(to.adds):
                registers.store(2 * row + column, aside, f.integer(_ROW_BYTES))
                with f.loop(0, _SIDE) as each:
                    total = corner + each.index * to.row_stride
                    total.store(total.load(I32 * _SIDE) + (aside + each.index * _ROW_BYTES).load(I32 * _SIDE))


def _squares(height: int, width: int) -> list[tuple[int, int]]:
    return [(row, column) for row in range(height // _SIDE) for column in range(width // _SIDE)]


def describe(cpu: Cpu) -> Isa:
    tiles = ((32, 32), (16, 32), (32, 16))
    return Isa(
        name="amx",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS, 512),
        layout=Layout(width=16, depth=4, k_step=64),
        methods=(
            Tiles(name="tiles", tiles=tiles, lanes=256, row_step=_SIDE, a_cost=0.4, b_cost=0.6, chains=3),
            Vnni(tiles=((2, 64), (1, 64)), lanes=16, speed=0.1, a_cost=0.2, b_cost=0.4, chains=4),
        ),
        macs_per_cycle=1024,
    )

"""What the Arm instruction sets share: one way to walk a tile, over NEON registers, SVE registers or plain IR."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from gemm.cpu import Cpu, with_figures
from gemm.ir import I1, I8, I16, I32, I64, Function, Type, Value, join

from .common import pinned, plain_dot
from .description import Method

_REGISTERS = 32
_MOST_AHEAD = 4  # loads of B in flight on an in-order core: enough to cover a hit in L1


def macs_per_cycle(cpu: Cpu, feature: str, usual: float) -> float:
    """The core's peak with this feature. A host has no figures of its own, and takes those of its kind of core."""
    return dict(with_figures(cpu).macs_per_cycle).get(feature, usual)


def whole_panels(tiles: Iterable[tuple[int, int]], width: int) -> tuple[tuple[int, int], ...]:
    return tuple(tile for tile in tiles if tile[1] % width == 0)


def neon_registers(vector: Value) -> list[Value]:
    lanes = min(128 // vector.type.bits, vector.type.lanes)
    return [vector.part(first, lanes) for first in range(0, vector.type.lanes, lanes)]


def add_pairs(vector: Value, signed: bool = True) -> Value:
    """The sums of adjacent int8 or int16 lanes, twice as wide: `saddlp`, which LLVM does not find by itself."""
    name, wide = f"llvm.aarch64.neon.{'s' if signed else 'u'}addlp", I16 if vector.type.bits == 8 else I32
    return join([vector.f.call(wide * (part.type.lanes // 2), name, part) for part in neon_registers(vector)])


def opaque(value: Value) -> Value:
    """An address or integer that LLVM can no longer trace, and so leaves in a register as it is."""
    return value.f.assembly(value.type, "", "=r,0", value) if value.f.target.arch == "aarch64" else value


class Plain:
    """Registers of `lanes` × 32 bits, and the instructions on them, in plain IR."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes

    def zero(self, f: Function) -> Value:
        return f.constant(I32 * self.lanes, 0)

    def load(self, address: Value) -> Value:
        return address.load(I8 * (4 * self.lanes))

    def repeat(self, address: Value, nbytes: int) -> Value:
        """4, 8 or 16 bytes, again and again to the end of the register."""
        if nbytes == 16:
            return address.load(I64 * 2).shuffle([0, 1] * (self.lanes // 4)).view(I8)
        return address.load(I32 if nbytes == 4 else I64).splat(4 * self.lanes // nbytes).view(I8)

    def repeated_halves(self, address: Value) -> list[Value]:
        """Of 16 bytes, with one load."""
        both = pinned(address.load(I64 * 2))
        return [both.shuffle([half] * (self.lanes // 2)).view(I8) for half in (0, 1)]

    def sdot(self, sums: Value, a: Value, b: Value) -> Value:
        return plain_dot(sums, a, b, 4)

    def smmla(self, sums: Value, a: Value, b: Value) -> Value:
        """In each 128 bits: two rows of eight bytes by two columns of eight, into a 2 × 2 square of sums."""
        rows = a.view(I64).shuffle(lane // 2 for lane in range(self.lanes))
        columns = b.view(I64).shuffle(lane // 4 * 2 + lane % 2 for lane in range(self.lanes))
        return plain_dot(sums, rows.view(I8), columns.view(I8), 8)

    def unzip(self, x: Value, y: Value, unit: Type) -> tuple[Value, Value]:
        """The even and the odd units of x followed by y, as fixed-length vectors of int32."""
        x, y = x.view(unit), y.view(unit)
        even, odd = (x.shuffle(range(first, 2 * x.type.lanes, 2), y).view(I32) for first in (0, 1))
        return even, odd

    def fixed(self, sums: Value) -> Value:
        return sums


class Neon(Plain):
    def sdot(self, sums: Value, a: Value, b: Value) -> Value:
        return sums.f.call(sums.type, "llvm.aarch64.neon.sdot", sums, b, a)  # only the last can be by element

    def smmla(self, sums: Value, a: Value, b: Value) -> Value:
        return sums.f.call(sums.type, "llvm.aarch64.neon.smmla", sums, a, b)


def scalable(element: Type, lanes: int = 0) -> Type:
    """One SVE register of these elements; or, of I1, the predicate for `lanes` elements in each 128 bits."""
    return Type(element.name, element.bits, lanes or 128 // element.bits, scalable=True)


def all_true(f: Function, element: Type) -> Value:
    return f.constant(scalable(I1, 128 // element.bits), 1)


def scalable_attributes(features: str, lanes: int) -> str:
    """Marks the one function that uses scalable registers. With their length known, offsets are immediates."""
    return f'"target-features"="{features}" vscale_range({lanes // 4},{lanes // 4})'


class Sve(Plain):
    def zero(self, f: Function) -> Value:
        return f.constant(scalable(I32), 0)

    def load(self, address: Value) -> Value:
        return address.load(scalable(I8))

    def repeat(self, address: Value, nbytes: int) -> Value:
        f = address.f
        if nbytes == 16:
            return f.call(scalable(I8), "llvm.aarch64.sve.ld1rq", all_true(f, I8), address)
        unit = I32 if nbytes == 4 else I64
        return f.call(scalable(unit), "llvm.aarch64.sve.dup.x", address.load(unit)).bitcast(scalable(I8))

    def repeated_halves(self, address: Value) -> list[Value]:
        both = self.repeat(address, 16).bitcast(scalable(I64))
        return [both.intrinsic(f"aarch64.sve.trn{half}", both).bitcast(scalable(I8)) for half in (1, 2)]

    def sdot(self, sums: Value, a: Value, b: Value) -> Value:
        return sums.f.call(sums.type, "llvm.aarch64.sve.sdot", sums, b, a)

    def smmla(self, sums: Value, a: Value, b: Value) -> Value:
        return sums.f.call(sums.type, "llvm.aarch64.sve.smmla", sums, a, b)

    def unzip(self, x: Value, y: Value, unit: Type) -> tuple[Value, Value]:
        x, y = x.bitcast(scalable(unit)), y.bitcast(scalable(unit))
        even, odd = (x.intrinsic(f"aarch64.sve.uzp{half}", y).bitcast(scalable(I32)) for half in (1, 2))
        return self.fixed(even), self.fixed(odd)

    def fixed(self, sums: Value) -> Value:
        return sums.f.call(I32 * self.lanes, "llvm.vector.extract", sums, sums.f.integer(0))


@dataclass(frozen=True, kw_only=True)
class ArmMethod(Method):
    """Each accumulator meets one register of A and one of B at a time."""

    sve_lanes: int = 0  # 32-bit lanes of an SVE register; 0 for NEON
    in_order: bool = False
    a_cost: float = 0.05
    b_cost: float = 0.25

    @property
    def registers(self) -> Plain:
        return (Plain if self.lowered else Sve if self.sve_lanes else Neon)(self.sve_lanes or 4)

    @property
    def function_attributes(self) -> str:
        if self.lowered or not self.sve_lanes:
            return ""
        return scalable_attributes("+neon,+sve,+i8mm" if self.row_step == 2 else "+neon,+sve", self.sve_lanes)

    def zeros(self, f: Function, height: int, width: int) -> list[Value]:
        return [self.registers.zero(f)] * (height * width // self.lanes)

    def load(self, address: Value, kind: Type) -> Value:
        """For an in-order core the load is volatile, which stops LLVM from moving it to pair it with another."""
        return (
            address.f.emit(kind, f"load volatile {kind}, {address}, align 1") if self.in_order else address.load(kind)
        )

    def results(self, f: Function, height: int, width: int, sums: list[Value]) -> Iterator[tuple[int, int, Value]]:
        return super().results(f, height, width, [self.registers.fixed(vector) for vector in sums])

    def sweep(
        self, sums: list[Value], rows: int, groups: int, load_a: Callable[[int, int], Value],
        load_b: Callable[[int, int], Value], multiply: Callable[[Value, Value, Value, int], Value], a_serves: int = 1,
    ) -> list[Value]:  # fmt: skip
        """sums[row][v] = multiply(sums[row][v], load_a(row, group), load_b(v, group), group), for each group of K.

        A stays in registers, each for `a_serves` groups, while B passes by. An in-order core stalls on a load that is
        used at once, so there B is loaded as far ahead as the free registers allow. Others load it in pairs
        if there is room.
        """
        sums, vectors = list(sums), len(sums) // rows
        order = list(itertools.product(range(groups), range(vectors)))
        ahead = min(max(_REGISTERS - len(sums) - rows - 2, 1), _MOST_AHEAD)
        a: list[Value] = [load_a(row, 0) for row in range(rows)]
        b: list[Value] = []
        for index, (group, v) in enumerate(order):
            wanted = index + 1 + ahead if self.in_order else (index | (ahead > 1)) + 1
            b += [load_b(later_v, later_group) for later_group, later_v in order[len(b) : wanted]]
            for row in range(rows):
                sums[row * vectors + v] = pinned(multiply(sums[row * vectors + v], a[row], b[index], group))
                if v == vectors - 1 and (group + 1) % a_serves == 0 and group + 1 < groups:
                    a[row] = load_a(row, group + 1)
        return sums


@dataclass(frozen=True, kw_only=True)
class TwoLanesPerColumn(ArmMethod):
    """Adjacent lanes hold two parts of one sum, and are added once, when the tile is stored."""

    def results(self, f: Function, height: int, width: int, sums: list[Value]) -> Iterator[tuple[int, int, Value]]:
        for index in range(0, len(sums), 2):
            even, odd = self.registers.unzip(sums[index], sums[index + 1], I32)
            yield *divmod(index * self.lanes, width), even + odd

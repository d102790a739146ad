"""How an instruction set describes itself to the one loop nest.

An `Isa` fixes the layout of packed B. Each of its `Method`s is a way to multiply that layout, and a method with a
register tile is a `Kernel`. B is always int8 when packed; A is turned into whatever the method wants.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from gemm.cpu import Cpu
from gemm.ir import I8, I32, Function, Target, Type, Value

Count = TypeVar("Count", int, Value)


@dataclass(frozen=True)
class Layout:
    """Packed B is [multi][panel][K / depth][width][depth], with K padded to `k_step` and N to `width`."""

    width: int
    depth: int
    k_step: int = 16  # values of K in one turn of the inner loop
    cross_sums: bool = False  # also keeps the column terms of Winograd's inner product

    @property
    def k_span(self) -> int:
        """What every k block but the last is a multiple of."""
        return self.k_step

    def padded(self, k: int, n: int) -> tuple[int, int]:
        return k + -k % self.k_step, n + -n % self.width

    def column_bytes(self, k: Count) -> Count:
        """What one column takes in a panel for `k` values, a multiple of `k_step`."""
        return k

    def packed_bytes(self, multi: int, k: int, n: int) -> int:
        k, n = self.padded(k, n)
        return multi * n * (self.column_bytes(k) + 4 + 4 * self.cross_sums)

    def __str__(self) -> str:
        return f"{self.width}x{self.depth}k{self.k_step}" + "x" * self.cross_sums


@dataclass(frozen=True)
class Step:
    """One turn of the inner loop: `height` rows by `width` columns by `layout.k_step` values of K."""

    f: Function
    layout: Layout
    height: int
    width: int
    a_rows: list[Value]
    a_row_stride: Value  # bytes
    a_chunk: int
    a_chunk_stride: int  # bytes
    a_itemsize: int
    b_panels: list[Value]
    b_itemsize: int = 1  # 2 where B has been widened

    def a(self, row: int, k: int = 0) -> Value:
        """The address of A[row, k]. The rest of the row's chunk follows it, and then the next row's, if packed."""
        return self.a_rows[row] + (k // self.a_chunk * self.a_chunk_stride + k % self.a_chunk * self.a_itemsize)

    def b(self, column: int, k: int = 0) -> Value:
        """The address of B[k, column], for k a multiple of `layout.depth`. The panel's later columns follow it."""
        width = self.layout.width
        return self.b_panels[column // width] + (k * width + column % width * self.layout.depth) * self.b_itemsize


class Costs(NamedTuple):
    """For the cost model: what a method spends around its inner loop, in cycles unless it says otherwise."""

    packed_value: float = 0.15  # of A
    packed_row: float = 14  # in each k block
    formed_value: float = 0  # of B, for each block of rows
    formed_strip: float = 0  # in each k block, for each block of rows
    tile: float = 14
    stored_vector: float = 1  # of a tile's sums
    sums_passes: float = 1  # times that a k block visits each sum
    decodes_b: bool = False  # its `b_cost` is of instructions that rebuild codes and scales
    multiplies: float = 1  # that it does for each of the product's
    b_reads: float = 1  # bytes that a tile reads for each byte of packed B


class Limits(NamedTuple):
    """What a method asks of the planner."""

    parts: int = 1  # that it cuts a k block and a block of rows into, each of which should be of a useful size
    forms_b: bool = False  # it rewrites each strip of B, which has to stay in L1, and whose fetch nothing hides
    by_default: bool = True  # false leaves it to the tuner and the caller


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str
    tiles: tuple[tuple[int, int], ...]  # (height, width), each width a multiple of the panel's
    lanes: int  # sums in one accumulator
    a_type: Type = I8  # what each value of A takes up when packed; I16 has it widened
    a_signed: bool = True  # for an 8-bit A; the other kind is moved by 128, and its zero point with it
    a_chunk: int = 0  # values of one row that lie together in packed A; 0 is the layout's k_step
    row_step: int = 1  # rows that one instruction takes
    finishes_tiles: bool = False  # its tiles can go from their registers to C: see codegen/direct.py
    lowered: bool = False  # write plain IR in place of the instruction
    # For the cost model, in units of the time of one multiply-accumulate of one vector:
    speed: float = 1.0  # share of the instruction set's peak that the arithmetic alone allows
    a_cost: float = 0.0  # what fetching one row's operand adds
    b_cost: float = 0.0  # what fetching one vector of B adds
    chains: int = 8  # accumulators that it takes to hide the instruction's latency

    @property
    def costs(self) -> Costs:
        return Costs()

    @property
    def limits(self) -> Limits:
        return Limits()

    @property
    def converts_a(self) -> bool:
        """Whether packed A is more than A's own bytes."""
        return self.a_type != I8

    def packed_a_bytes(self, kernel: "Kernel", rows: int, depth: int) -> int:
        return rows * depth * self.a_type.nbytes

    def spare_bytes(self, kernel: "Kernel", rows: int, depth: int) -> int:
        """Scratch that it uses in passing, while it packs or multiplies one block."""
        return 0

    def operand_bytes(self, kernel: "Kernel", depth: int) -> tuple[int, int]:
        """What one tile has in L1 of A, and of B."""
        strip = kernel.out_width * kernel.isa.layout.column_bytes(depth)
        return self.packed_a_bytes(kernel, kernel.out_height, depth), strip

    @property
    def crossed(self) -> bool:
        """Whether the sums include Winograd's cross terms, which the nest takes out again."""
        return False

    def encode_a(self, values: Value, signed: bool) -> Value:
        """One k step of a row's bytes, as it is packed."""
        return values.to(self.a_type, signed)

    def enter(self, f: Function) -> None:
        """Runs before a block's tiles, in the function that `function_attributes` marks."""

    def leave(self, f: Function) -> None:
        """Runs after them."""

    @property
    def function_attributes(self) -> str:
        return ""

    def zeros(self, f: Function, height: int, width: int) -> list[Value]:
        return [f.constant(I32 * self.lanes, 0)] * (height * width // self.lanes)

    def spread(self, columns: Value) -> Value:
        """With `finishes_tiles`: the accumulators of `row_step` rows, end to end, with these sums in each row."""
        return columns

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        raise NotImplementedError

    def results(self, f: Function, height: int, width: int, sums: list[Value]) -> Iterator[tuple[int, int, Value]]:
        """The tile as (row, first column, a vector of that row's int32 sums)."""
        for index, vector in enumerate(sums):
            yield *divmod(index * self.lanes, width), vector

    def store(self, f: Function, height: int, width: int, sums: list[Value], to: "Destination") -> None:
        """Write the tile, or add it to the sums of earlier k blocks."""
        rows = [to.address + to.row_stride * row for row in range(height)]
        pieces = [(rows[row] + 4 * column, vector) for row, column, vector in self.results(f, height, width, sums)]
        with f.when(to.adds):
            for address, vector in pieces:
                address.store(address.load(vector.type) + vector)
        with f.when(~to.adds):
            for address, vector in pieces:
                address.store(vector)

    def arithmetic_alone(self, sums: Value, operand: Callable[[int], Value]) -> Value | None:
        """Four more products in each lane of one accumulator, from the registers `operand(0…3)`: for the peak."""
        return None

    def efficiency(self, height: int, width: int) -> float:
        """The share of the instruction set's peak that this tile should reach."""
        rows, vectors = -(-height // self.row_step), width * self.row_step / self.lanes
        hidden = min(1.0, rows * vectors / self.chains)
        return self.speed * min(hidden, 1 / (1 + self.a_cost / vectors + self.b_cost / rows))


@dataclass(frozen=True)
class Destination:
    address: Value
    row_stride: Value  # bytes
    adds: Value  # false in the first k block


@dataclass(frozen=True, kw_only=True)
class Isa:
    name: str
    needs: frozenset[str]  # of Cpu.features
    target: Target
    layout: Layout
    methods: tuple[Method, ...]
    macs_per_cycle: float  # a typical core's peak, for when nothing better is known
    preferred: bool = True  # false where this CPU is faster with a set that the catalog lists later

    @cached_property
    def kernels(self) -> tuple["Kernel", ...]:
        return tuple(Kernel(self, method, *tile) for method in self.methods for tile in method.tiles)

    def lowered_for(self, cpu: Cpu) -> "Isa":
        """The same layouts and steps in plain IR, which `cpu` can run whatever it is."""
        methods = tuple(replace(method, lowered=True) for method in self.methods)
        return replace(self, name=f"{self.name}-lowered", needs=frozenset(), target=Target.of(cpu, ()), methods=methods)


@dataclass(frozen=True, eq=False)
class Kernel:
    isa: Isa
    method: Method
    out_height: int
    out_width: int

    @cached_property
    def name(self) -> str:
        """Such as avx2_winograd_4x16. A method that the instruction set's name already ends in is not repeated."""
        stem = self.isa.name if self.isa.name.endswith(self.method.name) else f"{self.isa.name}_{self.method.name}"
        return f"{stem}_{self.out_height}x{self.out_width}"

    @cached_property
    def _identity(self) -> str:
        return f"{self.name} {self.isa.layout} {self.method!r} {self.isa.target!r}"

    def __repr__(self) -> str:
        return self._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Kernel) and self._identity == other._identity

    @cached_property
    def tail_heights(self) -> list[int]:
        """The smaller tiles that make up the last rows, as the bits of their number."""
        heights = [1 << bit for bit in reversed(range((self.out_height - 1).bit_length()))]
        return [height for height in heights if height >= self.method.row_step]

    @property
    def k_multiple(self) -> int:
        """What the multiply pads a k block to."""
        return self.isa.layout.k_span * self.method.limits.parts

    @property
    def a_chunk(self) -> int:
        return self.method.a_chunk or self.isa.layout.k_step

    @property
    def can_read_a_in_place(self) -> bool:
        method = self.method
        return not method.converts_a and method.row_step == 1 and self.a_chunk == self.isa.layout.k_step

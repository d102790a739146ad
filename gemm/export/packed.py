"""A kernel's packed buffer: a head for each output, then each one's weights and arrays of one value a column."""

from collections.abc import Collection
from dataclasses import dataclass

from gemm.codegen.matmul import MatMulSpec
from gemm.codegen.pack import PackSpec
from gemm.codegen.prepare import stored_shift
from gemm.codegen.rounding import COLUMN_ARRAYS
from gemm.cpu import Cpu
from gemm.isa import Isa, Layout, best
from gemm.pack import grouped_packer, packer
from gemm.plan import ceil_div, round_up
from gemm.runtime.buffers import ALIGNMENT
from gemm.spec.encoding import MOST_GROUP
from gemm.spec.formats import GGUF_FORMATS

from .objects import CLaunch, Objects, address
from .output import Output

_HEAD_BYTES = 64  # room for a packed_head
# Members of packed_head and of column_arrays, which are named as the code's arguments are.
_IN_HEAD = ("b_zero_point", "c_zero_point", "out_min", "out_max")
_COLUMN_ARRAYS = ("column_terms", "column_sums", "b_zero_points", "multiplier", "left", "right", "scale")


class PackedBuffer:
    def __init__(self, outputs: int) -> None:
        self.nbytes = round_up(outputs * _HEAD_BYTES, ALIGNMENT)
        self.offsets: list[int] = []

    def reserve(self, nbytes: int) -> int:
        self.offsets.append(self.nbytes)
        self.nbytes = round_up(self.nbytes + nbytes, ALIGNMENT)
        return self.offsets[-1]


@dataclass(frozen=True)
class Panels:
    """B in one layout, at these offsets of the packed buffer."""

    at: int
    sums_at: int
    cross_sums_at: int
    n_padded: int
    packers: list[CLaunch]  # for [K][N], and for [N][K]


@dataclass(frozen=True)
class Columns:
    """The per-column arrays for kernels that pack A alike."""

    panels: Panels
    crossed: bool
    a_shift: int
    offsets: dict[str, int]


class BytePacking:
    """Eight-bit weights. Plans share one copy of them, unless their instruction sets have different layouts."""

    template = "bytes.jinja"

    def __init__(self, output: Output, buffer: PackedBuffer, objects: Objects) -> None:
        self.output, self._buffer, self._objects = output, buffer, objects
        self.panels: dict[Layout, Panels] = {}
        self.columns: dict[tuple[object, ...], Columns] = {}

    def arguments(self, spec: MatMulSpec, wanted: Collection[str]) -> dict[str, str]:
        """C for what a `ByteLayer` would give this code, which reads the `wanted` arguments."""
        output, kernel, workload = self.output, spec.kernel, self.output.workload
        if kernel.isa.layout not in self.panels:
            self.panels[kernel.isa.layout] = self._panels(kernel.isa)
        panels, a_shift = self.panels[kernel.isa.layout], stored_shift(kernel, workload.a_dtype) * output.folds_a
        names = tuple(name for name in _COLUMN_ARRAYS if name in wanted)
        if (key := (kernel.isa.layout, kernel.method.crossed, a_shift, names)) not in self.columns:
            sizes = {name: kind.nbytes for name, kind in COLUMN_ARRAYS.get(workload.rounding or "", {}).items()}
            count = workload.problem.multi * panels.n_padded
            offsets = {name: self._buffer.reserve(count * sizes.get(name, 4)) for name in names}
            self.columns[key] = Columns(panels, kernel.method.crossed, a_shift, offsets)
        arguments = {name: _packed(at) for name, at in {"b": panels.at, **self.columns[key].offsets}.items()}
        arguments |= {name: f"head[{output.index}].{name}" for name in _IN_HEAD}
        return arguments | {"n": str(output.n), "n_padded": str(panels.n_padded)}

    def _panels(self, isa: Isa) -> Panels:
        workload = self.output.workload
        multi, k, n = workload.problem.multi, workload.problem.k, workload.problem.n
        (k_padded, n_padded), at = isa.layout.padded(k, n), self._buffer.reserve(isa.layout.packed_bytes(multi, k, n))
        sums_at = at + multi * n_padded * isa.layout.column_bytes(k_padded)
        cross_sums_at = sums_at + 4 * multi * n_padded * isa.layout.cross_sums
        places = {"panels": _packed(at), "column_sums": _packed(sums_at), "cross_sums": _packed(cross_sums_at)}
        places["b"], packers = address(f"weights->{self.output.prefix}b"), []
        for transposed, (row, column) in enumerate(((n, 1), (1, k))):
            spec = PackSpec(isa.target, isa.layout, bool(transposed))
            sizes, items = packer.size_arguments(spec, workload.encoding.dtype, multi, k, n)
            sizes |= {"b.multi": k * n, "b.row": row, "b.column": column}
            packers.append(self._objects.add(spec, isa).in_c(sizes, places, items))
        return Panels(at, sums_at, cross_sums_at, n_padded, packers)


class GroupedPacking:
    """Weights with group scales, from the bytes that their file holds. They have one layout on every CPU."""

    template = "grouped.jinja"

    def __init__(self, output: Output, buffer: PackedBuffer, objects: Objects, cpu: Cpu) -> None:
        encoding, k, n = output.workload.encoding, output.workload.problem.k, output.n
        isa, self.output, self.gguf = best(cpu, encoding), output, GGUF_FORMATS.get(encoding.dtype)
        self.takes_longer_blocks = encoding.group == MOST_GROUP  # they are packed as several groups
        self.n_padded = isa.layout.padded(k, n)[1]
        self.at, self.bias_at = buffer.reserve(isa.layout.packed_bytes(1, k, n)), buffer.reserve(4 * self.n_padded)
        places = {name: address(f"weights->{output.prefix}{name}") for name in ("b", "scales", "zero_points")}
        places |= {"panels": _packed(self.at), "not_finite": address("&not_finite")}
        places["block_size"] = f"(int64_t)block_size{output.index}"
        code = objects.add(grouped_packer.pack_spec(encoding, cpu), isa)
        self.packer = code.in_c({"k": k, "n": n}, places, ceil_div(n, isa.layout.width))

    def arguments(self, spec: MatMulSpec, wanted: Collection[str]) -> dict[str, str]:
        """C for what a `GroupedLayer` would give."""
        sizes = {"n": str(self.output.n), "n_padded": str(self.n_padded)}
        return sizes | {"b": _packed(self.at), "bias": _packed(self.bias_at)}


def packing_of(output: Output, buffer: PackedBuffer, objects: Objects, cpu: Cpu) -> BytePacking | GroupedPacking:
    if output.workload.encoding.is_grouped:
        return GroupedPacking(output, buffer, objects, cpu)
    return BytePacking(output, buffer, objects)


def _packed(offset: int) -> str:
    return address(f"packed + {offset}")

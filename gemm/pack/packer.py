"""Running the generated packer."""

import functools

import numpy as np

from gemm.codegen.pack import PackSpec
from gemm.cpu import host
from gemm.isa import Isa, best
from gemm.plan.values import ceil_div, round_up
from gemm.reference.packing import cross_sums, to_panels
from gemm.runtime import Code, Invocation, WrongResultError, buffers, load
from gemm.spec.checks import BYTE_TYPES
from gemm.spec.errors import BadTypeError, BadValueError

from .file import MOST_K
from .weights import PackedWeights, panels, sums

_STRIP_COLUMNS = 4096  # a page from each row of B, so that the hardware prefetches it
_BYTES_PER_THREAD = 1 << 18


def pack(b: np.ndarray, isa: Isa | None = None, threads: int | None = None) -> PackedWeights:
    """A packed copy of b, in the layout of this host's best instruction set unless another is given."""
    require_weights(b)
    isa = isa or best(host())
    spec = PackSpec(isa.target, isa.layout, transposed=b.strides[-2] == 1 and b.strides[-1] != 1)
    threads = min(threads or host().cores, ceil_div(b.size, _BYTES_PER_THREAD))
    return _run(load(spec, functools.partial(_check, spec)), spec, b, threads)


def require_weights(b: np.ndarray) -> None:
    if not isinstance(b, np.ndarray) or b.dtype not in BYTE_TYPES:
        raise BadTypeError("b", f"must be an int8 or uint8 array, not {getattr(b, 'dtype', type(b).__name__)}")
    if b.ndim not in (2, 3) or not b.size:
        raise BadValueError("b", f"must be [K, N] or [multi, K, N], none of them 0, not {list(b.shape)}")
    if b.shape[-2] > MOST_K:
        raise BadValueError("b", f"has K = {b.shape[-2]}, and the most is {MOST_K}")


def size_arguments(
    spec: PackSpec, dtype: str, multi: int, k: int, n: int, threads: int = 1
) -> tuple[dict[str, int], int]:
    """The packer's arguments that follow from B's type and sizes, and its number of work items."""
    strip = round_up(1 if spec.transposed else min(ceil_div(n, threads), _STRIP_COLUMNS), spec.layout.width)
    arguments = {"flip": 128 * (dtype == "uint8"), "k": k, "n": n, "n_padded": spec.layout.padded(k, n)[1]}
    return arguments | {"strip": strip, "strips": ceil_div(n, strip)}, multi * ceil_div(n, strip)


def _run(code: Code, spec: PackSpec, b: np.ndarray, threads: int) -> PackedWeights:
    multi, k, n = (1, *b.shape)[-3:]
    data = buffers.allocate_weights(spec.layout.packed_bytes(multi, k, n))
    weights = PackedWeights(b.shape, b.dtype, spec.layout, data)
    (totals := sums(weights))[...] = 0
    numbers, items = size_arguments(spec, b.dtype.name, multi, k, n, threads)
    numbers |= zip(("b.multi", "b.row", "b.column"), (0, *b.strides)[-3:], strict=True)
    arrays = {"b": b, "panels": panels(weights), "column_sums": totals[0], "cross_sums": totals[-1]}
    Invocation(code, {**numbers, **arrays}, items, threads)()
    return weights


def _check(spec: PackSpec, code: Code) -> None:
    layout = spec.layout
    k, n = 2 * layout.k_step + 3, 2 * layout.width + 5
    b = np.random.default_rng(0).integers(-128, 128, (2, k, n), dtype=np.int8)
    b[1, :, :2] = (-128, 127)
    weights = _run(code, spec, b.transpose(0, 2, 1).copy().transpose(0, 2, 1) if spec.transposed else b, 1)
    expected = [b.sum(axis=1), cross_sums(b)][: 1 + layout.cross_sums]
    if not (
        np.array_equal(panels(weights), to_panels(b, layout.width, layout.depth, layout.k_step))
        and np.array_equal(sums(weights)[..., :n], expected)
    ):
        raise WrongResultError(f"the packer for layout {layout} disagrees with the reference")

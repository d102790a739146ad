"""The example's weights and A for one output of a product, and what the reference makes of them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gemm import reference
from gemm.lower import GROUPED_STAGE, epilogue_nodes
from gemm.pack.sources import Source
from gemm.plan import ceil_div
from gemm.spec import Requantize, Stage, stage_from_keywords
from gemm.spec.formats import GGUF_FORMATS
from gemm.spec.workload import ACCUMULATE, FLOAT_A_TYPES, REQUANTIZE
from gemm.steps import PRODUCT, apply_step

from .operands import Operand
from .sample import Expected, Fill, Sample, checked_rows, fill_for
from .wanted import WantedProduct, middle

_A_SCALE, _C_SCALE = 2.0**-6, 2.0**-5
_PIECE = 1 << 20  # weights that are decoded at a time
_FIRST_B_SEED = 240  # above those of the operands


class ProductSample(Sample):
    """Scales keep the results near 1, or across a byte's range, so that a wrong sum shows."""

    stage: Stage

    def __init__(
        self, wanted: WantedProduct, operands: Mapping[str, Operand], reads: Mapping[str, "ProductSample"]
    ) -> None:
        super().__init__(wanted.epilogue, operands)
        self._problem, self._reads = wanted.workload.problem, reads
        self.is_approximate |= any(other.is_approximate for other in reads.values())
        self.a = fill_for(Operand("a", wanted.workload.a_dtype, "full"), 1)
        self.arrays: dict[str, tuple[Fill, int]] = {}  # members of the weights, each with its values for a column
        self.halves: dict[int, Fill] = {}  # the float16 values in each block of a GGUF tensor, by their first byte
        self.numbers: dict[str, Any] = {}

    def expected(self, sizes: Sequence[int]) -> list[Expected]:
        """For each M."""
        return [self._expected(result) for result in self.results(sizes)]

    def results(self, sizes: Sequence[int]) -> list[np.ndarray]:
        """For each M, its checked rows."""
        rows = [checked_rows(self._problem.multi, m) for m in sizes]
        products = self._multiply(self.a.rows(np.hstack(rows), self._problem.k))
        earlier, found = {name: other.results(sizes) for name, other in self._reads.items()}, []
        for index, (m, own) in enumerate(zip(sizes, rows, strict=True)):
            product, products = np.split(products, [own.shape[1]], axis=1)
            values = {PRODUCT: product} | {name: results[index] for name, results in earlier.items()}
            result = self._run_steps(values, own, m, self._problem.n)
            if self._steps and isinstance(self.stage, Requantize):
                last = epilogue_nodes(self._steps, self.stage)[-1]
                result = apply_step(last.step, [result, *last.constants.values()])
            found.append(result)
        return found

    def _multiply(self, a: np.ndarray) -> np.ndarray:
        """[multi, rows, K] by the weights, before any step."""
        raise NotImplementedError


class ByteSample(ProductSample):
    def __init__(self, wanted: WantedProduct, seed: int, **common: Any) -> None:
        super().__init__(wanted, **common)
        workload, encoding = wanted.workload, wanted.workload.encoding
        multi, k, n = self._problem.multi, self._problem.k, self._problem.n
        half = min(max(2**22 // k, 1), 128)  # of B's range: narrower for a K at which sums could overflow
        b_middle, columns = middle(encoding.dtype), {}
        self.numbers["b_zero_point"] = b_middle - (encoding.zero_points != "none")
        if encoding.zero_points == "column":
            columns["b_zero_points"] = Fill("int32", 0, b_middle - 1, 3)
        if workload.a_dtype not in FLOAT_A_TYPES:
            self.numbers["a_zero_point"] = middle(workload.a_dtype) + 5
        if workload.stage != ACCUMULATE:
            columns["b_scales"] = Fill("float32", 4, 256, 512, 2.0 ** -round(math.log2(350 * half * k**0.5)))
            self.numbers["a_scale"] = _A_SCALE
        keywords: dict[str, Any] = {name[:-1]: fill.whole(multi, n) for name, fill in columns.items()}
        if workload.stage == REQUANTIZE:
            self.numbers |= {"c_scale": _C_SCALE, "c_zero_point": middle(workload.c_dtype) - 3}
            keywords |= {"rounding": workload.rounding, "out_dtype": workload.c_dtype}
        self.stage = stage_from_keywords(**self.numbers | keywords, out_min=wanted.clamp[0], out_max=wanted.clamp[1])
        self._b, self._bias = Fill(encoding.dtype, seed, b_middle - half, 2 * half), Fill("int32", 3, -4096, 8192)
        self.arrays = {"b": (self._b, k), "bias": (self._bias, 1)} | {name: (f, 1) for name, f in columns.items()}

    def _multiply(self, a: np.ndarray) -> np.ndarray:
        multi, k, n = self._problem.multi, self._problem.k, self._problem.n
        stage = self.stage.before_steps() if self._steps else self.stage
        return reference.matmul(a[:, None], self._b.whole(multi, k, n), stage, self._bias.whole(multi, n))[:, 0]


class GroupedSample(ProductSample):
    stage = GROUPED_STAGE

    def __init__(self, wanted: WantedProduct, seed: int, **common: Any) -> None:
        super().__init__(wanted, **common)
        self._encoding = encoding = wanted.workload.encoding
        groups, any_bytes = ceil_div(self._problem.k, encoding.group), Fill("uint8", seed, 0, 256)
        widest = (256 if encoding.table else 2**encoding.bits) * (32 if encoding.sub_group else 1)
        power = -round(math.log2(widest * self._problem.k**0.5))
        self.arrays["bias"] = (fill_for(Operand("bias", "float32", "column"), 3), 1)
        if form := GGUF_FORMATS.get(encoding.dtype):
            self.arrays["b"] = (any_bytes, groups * form.nbytes)
            self.halves = {at: _near("float16", power, 4 + i) for i, at in enumerate(form.halves.values())}
            return
        self.arrays["b"] = (any_bytes, groups * encoding.group * encoding.bits // 8)
        self.arrays["scales"] = (_near(encoding.scale_dtype, power, 4), groups)
        if encoding.zero_points == "group":
            self.arrays["zero_points"] = (Fill("uint8", 5, 0, 256), ceil_div(groups * encoding.bits, 8))
        elif encoding.zero_points == "float":
            self.arrays["zero_points"] = (_near(encoding.scale_dtype, encoding.bits - 2, 5), groups)

    def _multiply(self, a: np.ndarray) -> np.ndarray:
        k, n, pieces = self._problem.k, self._problem.n, []
        for columns in np.array_split(np.arange(n), min(ceil_div(n * k, _PIECE), n)):
            arrays = {name: fill.rows(columns, width) for name, (fill, width) in self.arrays.items()}
            blocks = arrays["b"] = arrays["b"].reshape(len(columns), ceil_div(k, self._encoding.group), -1)
            for at, fill in self.halves.items():
                blocks[..., at : at + 2] = fill.rows(columns, blocks.shape[1])[..., None].view(np.uint8)
            values = Source(self._encoding, k, len(columns), arrays, self._encoding.group).values()
            pieces.append(reference.grouped_matmul(a, values, arrays["bias"]))
        return np.concatenate(pieces, axis=-1)


def _near(dtype: str, power: int, seed: int) -> Fill:
    """Floats from 2^power up to four times that, or the least normal ones of float16."""
    if dtype == "float16":
        return Fill(dtype, seed, max(power + 15, 1) << 10, 2 << 10)
    return Fill(dtype, seed, 256, 768, 2.0 ** (power - 8))


def sample_of(
    wanted: WantedProduct, operands: Mapping[str, Operand], reads: Mapping[str, ProductSample], index: int
) -> ProductSample:
    """Of the output with this index, whose steps read the results of `reads`."""
    kind = GroupedSample if wanted.workload.encoding.is_grouped else ByteSample
    return kind(wanted, _FIRST_B_SEED + index, operands=operands, reads=reads)

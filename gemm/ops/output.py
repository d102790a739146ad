"""One B with its bias and output stage, and the per-column arrays that the kernel reads for it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemm import reference
from gemm.codegen.finish import ACCUMULATE, DEQUANTIZE, OutputSpec
from gemm.codegen.prepare import stored_shift
from gemm.isa import Isa, Kernel
from gemm.pack import PackedWeights, pack
from gemm.pack.weights import panels, sizes, sums
from gemm.runtime import Argument, buffers
from gemm.spec import Accumulate, Dequantize, Requantize, Stage, checks
from gemm.spec.errors import BadTypeError
from gemm.spec.stages import FIXED_POINT_ROUNDINGS, per_column

from .activations import Activations, is_strided, tensor_arguments
from .overflow import SumRange


class Output:
    def __init__(self, weights: PackedWeights, stage: Stage, bias: ArrayLike | None) -> None:
        if not isinstance(stage, Stage):
            raise BadTypeError("stage", f"must be Accumulate, Dequantize or Requantize, not {type(stage).__name__}")
        self.weights, self.stage = weights, stage
        self.multi, self.k, self.n = sizes(weights)
        self.bias = None if bias is None else checks.integers("bias", bias, *checks.INT32_RANGE)
        self._biases = per_column("bias", 0 if self.bias is None else self.bias, self.multi, self.n)
        zero_points = stage.per_column("b_zero_point", self.multi, self.n)
        checks.require_in_type("b_zero_point", zero_points.min(), zero_points.max(), weights.dtype, "b")
        self._zero_points = zero_points - 128 * (weights.dtype == np.uint8)  # packed B is int8
        self._zero_point_kind = "column" if np.ptp(zero_points) else "layer" if self._zero_points.any() else "none"
        self._scale_arrays = self._scales()
        self._sum_range = SumRange(weights, self._zero_points, self._biases)
        self._columns: dict[tuple[object, ...], dict[str, Argument]] = {}

    @property
    def per_row(self) -> bool:
        """Whether A's scale and zero point are inputs of the call."""
        return not isinstance(self.stage, Requantize)

    @property
    def n_multiple(self) -> int:
        return 1

    @property
    def takes_any_zero_point(self) -> bool:
        """Whether no zero point of A could take a sum outside int32."""
        return self._sum_range.is_always_safe

    def out_type(self, a_dtype: np.dtype) -> np.dtype:
        return self.stage.out_type(a_dtype)

    def require_fit(self, activations: Activations) -> None:
        """Refuses zero points outside A's type, and sums that could leave int32."""
        dtype, zero_point = activations.byte_type, activations.zero_point
        if activations.finds_scale:
            least, greatest = checks.BYTE_RANGES[dtype]
        elif zero_point is None:
            least = greatest = self.stage.a_zero_point
            checks.require_in_type("a_zero_point", least, greatest, dtype, "a")
        elif self.takes_any_zero_point or not zero_point.size:
            return
        else:
            least, greatest = int(zero_point.min()), int(zero_point.max())
        self._sum_range.require_int32(dtype, least, greatest)

    def spec(self, kernel: Kernel, c: np.ndarray) -> OutputSpec:
        stage = self.stage
        name = stage.rounding if isinstance(stage, Requantize) else ACCUMULATE
        return OutputSpec(
            stage=DEQUANTIZE if isinstance(stage, Dequantize) else name,
            n_tail=self.n % kernel.isa.layout.width,
            b_zero_point=self._zero_point_kind,
            strided=is_strided(c),
        )

    def arguments(self, kernel: Kernel, activations: Activations, c: np.ndarray) -> dict[str, Argument]:
        # A zero point that no call can change is folded into the column terms.
        folded = 0
        if activations.zero_point is None and not activations.finds_scale:
            folded = self.stage.a_zero_point + stored_shift(kernel, activations.a.dtype.name)
        key = (kernel.isa.layout, kernel.method.crossed, folded)
        if key not in self._columns:
            self._columns[key] = self._column_arguments(kernel, folded)
        arguments = self._columns[key] | tensor_arguments("c", c)
        if isinstance(self.stage, Requantize):
            low, high = self.stage.clamp(activations.byte_type)
            arguments |= {"c_zero_point": self.stage.c_zero_point, "out_min": low, "out_max": high}
        return arguments

    def reference(self, activations: Activations) -> np.ndarray:
        a = activations
        return reference.matmul(a.a, self.weights.unpack(), self.stage, self.bias, a.scale, a.zero_point)

    def is_right(self, activations: Activations, c: np.ndarray) -> bool:
        return np.array_equal(c, self.reference(activations))

    def miniature(self, isa: Isa, k: int, n: int, rows: int, rng: np.random.Generator) -> "Output":
        """A small output for A [2, 1, rows, k] and the same code, with full-range weights and results."""
        b = rng.integers(-128, 128, (2, k, n), dtype=np.int8)
        b[1, :, :2] = (-128, 127)
        zero_points = {"none": 0, "layer": -37, "column": rng.integers(-128, 128, n)}[self._zero_point_kind]
        common: dict[str, Any] = {"a_zero_point": self.stage.a_zero_point, "b_zero_point": zero_points}
        stage: Stage = Accumulate(**common)
        if isinstance(self.stage, Dequantize):
            stage = Dequantize(**common, b_scale=rng.uniform(0.5, 2, n))
        elif isinstance(self.stage, Requantize):
            scales: dict[str, Any] = {"a_scale": 1, "b_scale": rng.uniform(0.5, 2, n), "c_scale": 200 * k**0.5}
            stage = Requantize(**common, **scales, c_zero_point=100, rounding=self.stage.rounding, out_dtype=np.uint8)
        return Output(pack(b, isa), stage, rng.integers(-9999, 9999, (2, n)))

    def _scales(self) -> dict[str, np.ndarray]:
        stage = self.stage
        for field in ("b_scale", "multiplier", "shift"):
            if getattr(stage, field, None) is not None:
                stage.per_column(field, self.multi, self.n)
        if isinstance(stage, Accumulate):
            return {}
        if isinstance(stage, Dequantize):
            return {"scale": np.asarray(stage.b_scale)}
        if stage.rounding not in FIXED_POINT_ROUNDINGS:
            return {"scale": stage.real_scale()}
        multiplier, shift = stage.fixed_point()
        return {"multiplier": multiplier, "left": np.maximum(shift, 0), "right": np.maximum(-shift, 0)}

    def _column_arguments(self, kernel: Kernel, folded_zero_point: int) -> dict[str, Argument]:
        weights = self.weights
        if weights.layout != kernel.isa.layout:
            weights = pack(weights.unpack(), kernel.isa)
        totals = sums(weights)
        n_padded = totals.shape[-1]
        column_sums = totals[0, :, : self.n] - self.k * self._zero_points.astype(np.int64)
        terms = (
            self._biases - folded_zero_point * column_sums - (totals[1, :, : self.n] if kernel.method.crossed else 0)
        )
        integers = {"column_terms": terms, "column_sums": column_sums, "b_zero_points": self._zero_points}
        arrays = {name: values.astype(np.int32) for name, values in integers.items()} | self._scale_arrays
        arguments: dict[str, Argument] = {
            "b": panels(weights),
            "n": self.n,
            "n_padded": n_padded,
            "b_zero_point": self._zero_points[0, 0],
        }
        for name, values in arrays.items():
            padded = (
                buffers.allocate(self.multi * n_padded * values.itemsize).view(values.dtype).reshape(self.multi, -1)
            )
            padded[:, : self.n], padded[:, self.n :] = per_column(name, values, self.multi, self.n), 0
            arguments[name] = padded
        return arguments

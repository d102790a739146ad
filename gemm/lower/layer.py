"""One B with its bias and output stage, and the per-column arrays that a kernel reads for it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gemm import reference
from gemm.codegen.finish import OutputSpec
from gemm.codegen.prepare import InputSpec, stored_shift
from gemm.codegen.quantize import DIVIDED_SCALE, SATURATOR_REACH
from gemm.isa import Kernel
from gemm.pack import PackedWeights, pack
from gemm.pack.weights import panels, sizes, sums
from gemm.runtime import Argument, buffers
from gemm.spec import Accumulate, Dequantize, Encoding, Requantize, Stage, checks
from gemm.spec.stages import FIXED_POINT_ROUNDINGS, per_column

from .overflow import SumRange


def byte_type(a_dtype: DTypeLike) -> np.dtype:
    """What A is multiplied as."""
    return np.dtype(a_dtype if np.dtype(a_dtype).kind != "f" else np.int8)


def byte_encoding(dtype: np.dtype, stage: Stage, multi: int, n: int) -> Encoding:
    zero_points = stage.per_column("b_zero_point", multi, n)
    least, greatest = zero_points.min(), zero_points.max()
    checks.require_in_type("b_zero_point", least, greatest, dtype, "b")
    is_middle = least == 128 * (dtype == np.uint8)
    return Encoding(dtype.name, "column" if least != greatest else "none" if is_middle else "layer")


class Layer:
    """The form of a layer, which is all that lowering reads. One that is to run here also holds its weights."""

    def __init__(self, shape: tuple[int, ...], encoding: Encoding, stage: Stage) -> None:
        self.shape, self.encoding, self.stage = shape, encoding, stage
        self.multi, self.k, self.n = (1, *shape)[-3:]

    @property
    def per_row(self) -> bool:
        """Whether A's scale and zero point are inputs of the call."""
        return not isinstance(self.stage, Requantize)

    def spec(self, kernel: Kernel) -> OutputSpec:
        stage = self.stage.rounding if isinstance(self.stage, Requantize) else self.stage.kind
        zero_points = "none" if self.encoding.is_grouped else self.encoding.zero_points  # a group's are in its sums
        return OutputSpec(stage, self.n % kernel.isa.layout.width, zero_points)

    def saturates(self, a_dtype: np.dtype) -> str:
        """See `OutputSpec`. Only the weights and scales can tell."""
        return ""

    def require_fit(self, a_dtype: np.dtype, least_zero_point: int, greatest_zero_point: int) -> None:
        """Refuses sums that could leave int32, which only the weights can tell."""

    def arguments(self, kernel: Kernel, a: InputSpec) -> dict[str, Argument]:
        raise NotImplementedError

    def reference(self, a: np.ndarray, a_scale: np.ndarray | None, a_zero_point: np.ndarray | None) -> np.ndarray:
        raise NotImplementedError

    def miniature_a(self, kernel: Kernel, a: InputSpec, rows: int, rng: np.random.Generator) -> np.ndarray:
        """A small [multi, 1, rows, K] with the extreme values, whose K is more than twice the layout's `k_span`."""
        raise NotImplementedError

    def miniature(self, kernel: Kernel, k: int, n: int, rng: np.random.Generator) -> "Layer":
        """Small weights for that A, which need the same code."""
        raise NotImplementedError


class ByteLayer(Layer):
    """Eight-bit weights, with a scale and a zero point for the layer or for each column.

    The code for a layer that `is_final` may rely on its values. Any other's also runs with others of the same form.
    """

    def __init__(self, weights: PackedWeights, stage: Stage, bias: ArrayLike | None, is_final: bool = False) -> None:
        multi, _, n = sizes(weights)
        self.weights, self._is_final = weights, is_final
        self.bias = None if bias is None else checks.integers("bias", bias, *checks.INT32_RANGE)
        self._biases = per_column("bias", 0 if self.bias is None else self.bias, multi, n)
        zero_points = stage.per_column("b_zero_point", multi, n)
        super().__init__(weights.shape, byte_encoding(weights.dtype, stage, multi, n), stage)
        self._zero_points = zero_points - 128 * (weights.dtype == np.uint8)  # packed B is int8
        self._scale_arrays = self._scales()
        self._sum_range = SumRange(weights, self._zero_points, self._biases)
        self._columns: dict[tuple[object, ...], dict[str, Argument]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ByteLayer, (self.weights, self.stage, self.bias, self._is_final)

    def saturates(self, a_dtype: np.dtype) -> str:
        if not (self._is_final and isinstance(stage := self.stage, Requantize)):
            return ""
        if "left" in self._scale_arrays and np.any(self._scale_arrays["left"]):
            return ""
        out_type = stage.out_type(byte_type(a_dtype))
        fits = self._sum_range.reach * float(stage.real_scale().max()) < SATURATOR_REACH
        return out_type.name if fits and stage.clamp(byte_type(a_dtype)) == checks.BYTE_RANGES[out_type] else ""

    def require_fit(self, a_dtype: np.dtype, least_zero_point: int, greatest_zero_point: int) -> None:
        self._sum_range.require_int32(a_dtype, least_zero_point, greatest_zero_point)

    def arguments(self, kernel: Kernel, a: InputSpec) -> dict[str, Argument]:
        # A zero point that no call can change is folded into the column terms.
        folded = 0 if a.per_row else self.stage.a_zero_point + stored_shift(kernel, a.dtype)
        key = (kernel.isa.layout, kernel.method.crossed, folded)
        if key not in self._columns:
            self._columns[key] = self._column_arguments(kernel, folded)
        if not isinstance(self.stage, Requantize):
            return self._columns[key]
        low, high = self.stage.clamp(byte_type(a.dtype))
        return self._columns[key] | {"c_zero_point": self.stage.c_zero_point, "out_min": low, "out_max": high}

    def reference(self, a: np.ndarray, a_scale: np.ndarray | None, a_zero_point: np.ndarray | None) -> np.ndarray:
        return reference.matmul(a, self.weights.unpack(), self.stage, self.bias, a_scale, a_zero_point)

    def miniature_a(self, kernel: Kernel, a: InputSpec, rows: int, rng: np.random.Generator) -> np.ndarray:
        low, high = checks.BYTE_RANGES[byte_type(a.dtype)]
        values = rng.integers(low, high + 1, (2, 1, rows, 3 * kernel.isa.layout.k_step + a.k_tail)).astype(a.dtype)
        values[1, 0, :2] = [[low], [high]]
        if a.is_float:
            values[0, 0, 1] = np.abs(values[0, 0, 1])
            values[0, 0, 1, :2] = 255, 255 * (1 - DIVIDED_SCALE)
        return values

    def miniature(self, kernel: Kernel, k: int, n: int, rng: np.random.Generator) -> Layer:
        b = rng.integers(-128, 128, (2, k, n), dtype=np.int8)
        b[1, :, :2] = (-128, 127)
        zero_points = {"none": 0, "layer": -37, "column": rng.integers(-128, 128, n)}[self.encoding.zero_points]
        common: dict[str, Any] = {"a_zero_point": self.stage.a_zero_point, "b_zero_point": zero_points}
        stage: Stage = Accumulate(**common)
        if isinstance(self.stage, Dequantize):  # products of about 1, where no later step saturates
            stage = Dequantize(**common, b_scale=rng.uniform(0.5, 2, n) / (5000 * k**0.5))
        elif isinstance(self.stage, Requantize):
            scales: dict[str, Any] = {"a_scale": 1, "b_scale": rng.uniform(0.5, 2, n), "c_scale": 200 * k**0.5}
            form: dict[str, Any] = {"rounding": self.stage.rounding, "out_dtype": self.stage.out_dtype}
            stage = Requantize(**common, **scales, **form, c_zero_point=100)
        return ByteLayer(pack(b, kernel.isa), stage, rng.integers(-9999, 9999, (2, n)))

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

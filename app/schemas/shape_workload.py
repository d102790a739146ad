"""What is timed, predicted and exported for a model's shape. No array is made, so it serves for any CPU."""

import re
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, TypeAdapter

from gemm.cpu import Cpu
from gemm.export import WantedProduct
from gemm.spec import GGUF_ENCODINGS, BadValueError, Encoding, Problem, Workload
from gemm.steps import Epilogue, parse_epilogue

from ..importers.shapes import INTEGER_TYPES, Shape
from .base import Reply
from .epilogue import Step, Steps
from .run import AType

_STEPS: TypeAdapter[list[Step]] = TypeAdapter(Steps)
_FLOAT_TYPES = ("float32", "float16", "bfloat16")
_PLAIN_TYPE = re.compile(r"(u?int|b?float)\d\w*")
_FOR_FLOATS = {"a_scale": "per_row", "a_zero_point": "per_row", "b_scale": "per_column"}
_FOR_BYTES = {"a_scale": "per_tensor", "b_scale": "per_column", "c_scale": "per_tensor"}
_FLOAT_BIAS = {"op": "addf", "rhs": "bias"}


class ShapeWorkload(Reply):
    """What was timed for a shape."""

    a_dtype: AType = Field(description="A float A is quantized in the call")
    b_dtype: str = Field(description="int8, uint8, or an encoding with group scales such as Q4_K")
    quant: dict[str, Any] = Field(description="A word stands for values that the timing made up")
    bias: bool
    epilogue: list[dict[str, Any]]

    @classmethod
    def of(
        cls,
        shape: Shape,
        quant: dict[str, Any] | None = None,
        epilogue: list[Step] | None = None,
        a_dtype: str | None = None,
        b_dtype: str | None = None,
    ) -> Self:
        """The caller's word first, then the file's, then the usual way to run such a layer in int8.

        Weights with group scales stay in their own type, unless the caller asks for something that only bytes have.
        """
        steps = shape.epilogue if epilogue is None else _STEPS.dump_python(epilogue, mode="json")
        wants_bytes = quant is not None or a_dtype in INTEGER_TYPES
        encoding = Encoding.named(b_dtype) if b_dtype else None if wants_bytes else shape.nearest_encoding
        is_grouped = bool(encoding and encoding.is_grouped)
        if a_dtype is None and (is_grouped or (not wants_bytes and _is_quantized_in_the_call(shape))):
            a_dtype = "float16" if shape.types.get("a") == "float16" else "float32"
        is_float, bias = a_dtype in _FLOAT_TYPES, shape.bias
        if is_grouped:
            quant = quant or {}
        elif quant is None:
            quant, bias = _own_quant(shape, bool(steps), is_float)
        elif epilogue is None and not quant.keys() & {"a_scale", "b_scale"}:
            steps = []  # there are no float values for the shape's steps to work on
        if "c_scale" in quant and shape.types.get("c") in INTEGER_TYPES:
            quant = {"out_dtype": shape.types["c"]} | quant
        if is_float and bias:
            steps, bias = [_FLOAT_BIAS, *steps], False
        a_dtype = a_dtype or _byte_type(shape, "a", quant)
        b_dtype = encoding.name if encoding else _byte_type(shape, "b", quant)
        fields = {"a_dtype": a_dtype, "b_dtype": b_dtype, "quant": quant, "bias": bias, "epilogue": steps}
        return cls.model_validate(fields)

    @property
    def encoding(self) -> Encoding:
        return Encoding.named(self.b_dtype)

    @property
    def steps(self) -> Epilogue:
        return parse_epilogue(_STEPS.validate_python(self.epilogue))

    def workload(self, problem: Problem, threads: int | None = None, cold: bool = False) -> Workload:
        """Refuses what cannot run."""
        encoding, steps = self.encoding, self.steps
        if problem.n % steps.n_multiple:
            raise BadValueError("epilogue", f"head_dim ({steps.n_multiple}) must divide n ({problem.n})")
        if encoding.is_grouped and problem.multi > 1:
            raise BadValueError("b_matrices", f"must be 1 for {encoding.name} weights")
        if encoding.dtype in GGUF_ENCODINGS and problem.k % encoding.group:
            raise BadValueError("k", f"must be a multiple of {encoding.group} for {encoding.name} weights")
        wanted = WantedProduct.of(problem, self.quant, steps, self.a_dtype, self.b_dtype, threads=threads, cold=cold)
        return wanted.workload


def workload_of(shape: Shape, threads: int | None = None, cold: bool = False) -> Workload:
    """As a model's tuning times it, if its request replaces nothing."""
    return ShapeWorkload.of(shape).workload(shape.problem, threads, cold)


def is_cold(weight_bytes: int, cpu: Cpu) -> bool:
    """Whether a pass that reads so many bytes of weights finds them out of cache."""
    return weight_bytes > (cpu.l3_bytes or cpu.l2_bytes)


def _is_quantized_in_the_call(shape: Shape) -> bool:
    """As its runtime does for weights in blocks. Plain floats tell nothing of how the model will be quantized."""
    return shape.types.get("a") in _FLOAT_TYPES and not _PLAIN_TYPE.fullmatch(shape.types.get("b", "int8"))


def _own_quant(shape: Shape, has_steps: bool, is_float: bool) -> tuple[dict[str, Any], bool]:
    """With whether there is a bias."""
    c_type = shape.types.get("c")
    own = {str(key): value for key, value in (shape.quant or {}).items()}
    if is_float:  # the call finds A's scales, and gives floats
        return {"b_scale": "per_column"} | {key: value for key, value in own.items() if key[0] == "b"}, shape.bias
    if shape.quant is not None:
        has_scales = has_steps or own.keys() & {"a_scale", "b_scale", "c_scale"}
        return ({"a_scale": "per_row", "b_scale": "per_column"} if has_scales else {}) | own, shape.bias
    if c_type == "int32" and not has_steps:
        return {}, shape.bias
    if c_type is None or c_type in INTEGER_TYPES:
        return dict(_FOR_BYTES), True
    return dict(_FOR_FLOATS), shape.bias


def _byte_type(shape: Shape, operand: Literal["a", "b"], quant: dict[str, Any]) -> str:
    zero_point = quant.get(f"{operand}_zero_point", 0)
    is_unsigned = not isinstance(zero_point, str) and np.max(zero_point) > 127
    return "uint8" if is_unsigned or shape.types.get(operand) == "uint8" else "int8"

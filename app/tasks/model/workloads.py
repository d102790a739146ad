"""From a model's shape to its `Workload`, with no array in hand and for any CPU."""

import contextlib
from typing import Any

from gemm.cpu import Cpu
from gemm.spec import Encoding, InputError, Workload

from ...importers.shapes import INTEGER_TYPES, Shape
from ...schemas.model_tuning import ShapeWorkload
from ...schemas.run import WorkloadRequest
from ..foresight import Foreseen


def own_encoding(shape: Shape) -> Encoding | None:
    """None unless its weights have group scales, in a form that has kernels."""
    name, blocks = shape.types.get("b", "int8"), shape.blocks
    if blocks:
        name = f"nbits{blocks.bits}-{min(blocks.size, 256)}{'z' * blocks.zero_points}"
    with contextlib.suppress(InputError):
        if (encoding := Encoding.named(name)).is_grouped:
            return encoding
    return None


def stands_in_as_int8(shape: Shape) -> bool:
    return shape.types.get("b", "int8") not in INTEGER_TYPES and own_encoding(shape) is None


def workload_of(shape: Shape, timed: ShapeWorkload) -> Workload:
    """Warm, and on this machine's cores. It refuses a shape that cannot run."""
    if encoding := own_encoding(shape):
        fields = {"encoding": encoding.name, "epilogue": timed.epilogue}
    else:
        quant = {key: _any_value(key, value) for key, value in timed.quant.items()}
        fields = timed.model_dump(exclude={"bias"}) | {"quant": quant}
    return Foreseen(WorkloadRequest.model_validate(fields), shape.problem).workload


def _any_value(key: str, value: Any) -> Any:
    """For a word such as per_column. The values do not change the work."""
    return 1 if isinstance(value, str) and value.startswith("per_") and key != "rounding" else value


def is_cold(weight_bytes: int, cpu: Cpu) -> bool:
    """Whether a pass that reads so many bytes of weights finds them in memory."""
    return weight_bytes > (cpu.l3_bytes or cpu.l2_bytes)

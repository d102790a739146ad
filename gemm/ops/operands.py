"""The checks on a chain's arrays that depend on their addresses or their values."""

from collections.abc import Sequence

import numpy as np

from gemm.runtime.buffers import address
from gemm.spec import checks
from gemm.spec.steps import Step

from .destination import require_apart, require_destination
from .layout import Arrays


def check_outputs(inputs: Arrays, outputs: Arrays, whole: str | None = None) -> None:
    """An output may be an input, element for element; `whole` names one that is not read that way."""
    earlier: dict[str, np.ndarray] = {}
    for name, out in outputs.items():
        require_destination(name, out, out.shape, out.dtype)
        for other, array in earlier.items():
            require_apart(name, out, other, array)
        for other, array in inputs.items():
            if other == whole or not _same_elements(out, array):
                require_apart(name, out, other, array)
        earlier[name] = out


def _axes(array: np.ndarray) -> list[tuple[int, int, int]]:
    sizes_and_strides = zip(reversed(array.shape), reversed(array.strides), strict=True)
    return [(stride, size, axis) for axis, (size, stride) in enumerate(sizes_and_strides) if size > 1]


def _same_elements(a: np.ndarray, b: np.ndarray) -> bool:
    return a is b or (address(a) == address(b) and a.itemsize == b.itemsize and _axes(a) == _axes(b))


def check_values(steps: Sequence[Step], inputs: Arrays) -> None:
    """Scales, zero points and positions, as they are now. No later value can make a kernel trap."""
    for step in steps:
        if step.op == "rope" and step.inputs[1] in inputs and inputs[step.inputs[1]].itemsize > 4:
            checks.integers(step.inputs[1], inputs[step.inputs[1]], *checks.INT32_RANGE)
        elif step.op in ("quantize", "dequantize"):
            _, scale, zero_point = step.inputs
            if scale in inputs:
                checks.scales(scale, inputs[scale])
            if step.op == "quantize" and zero_point in inputs:
                checks.integers(zero_point, inputs[zero_point], *checks.BYTE_RANGES[np.dtype(step.dtype or "int8")])

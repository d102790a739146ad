"""Arrays to try a chain's code on."""

import dataclasses

import numpy as np

from gemm.codegen.chain import DENSE, UNIFORM, Chain, Slot
from gemm.spec.rope import SECTIONS
from gemm.steps import Step

from .tensors import Shape

_SPECIAL = {
    "f": (0.0, -0.0, np.inf, -np.inf, np.nan, 1e-41, 0.5, -2.5, 300.0),
    "i": (0, -1, 1, 31, 32, -(2**31), 2**31 - 1),
}


def sample_chain(chain: Chain, shape: Shape, prefix: str = "") -> tuple[list[Step], dict[str, np.ndarray]]:
    """Its steps, and inputs and outputs with the types and the access that it was generated for. Names get `prefix`."""
    random, arrays = np.random.default_rng(0), {}
    readers = {step.table: step for step in chain.steps}
    for slot in (*chain.inputs, *chain.outputs):
        if (step := readers.get(slot.value)) is None:
            array = _sample(random, slot, shape)
        elif step.rotation:
            sections = (SECTIONS,) if step.rotation.sections else ()
            array = random.integers(-(10**6), 10**6, (*sections, *shape[:-1]), np.int32)
        else:
            array = _sample(random, slot, (shape[-2], step.n_multiple))
        arrays[prefix + slot.value] = array
    steps = [
        dataclasses.replace(step, inputs=tuple(prefix + name for name in step.inputs), result=prefix + step.result)
        for step in chain.steps
    ]
    return steps, arrays


def _sample(random: np.random.Generator, slot: Slot, shape: Shape) -> np.ndarray:
    stored = (*shape[:-1], {DENSE: shape[-1], UNIFORM: 1}.get(slot.access, 2 * shape[-1]))
    values: np.ndarray
    if np.dtype(slot.dtype).kind == "f":
        kind, values = "f", random.normal(0, 3, stored)
    else:
        kind, values = "i", random.integers(-(2**31), 2**31, stored) >> random.integers(0, 32, stored)
    if slot.access != UNIFORM:
        # In the first row only, so that with RoPE the other rows' heads stay finite.
        row = values[(0,) * (len(shape) - 1)]
        row[::2] = random.choice(_SPECIAL[kind], row[::2].size)
    array = values.astype(slot.dtype)
    return np.broadcast_to(array, shape) if slot.access == UNIFORM else array[..., :: stored[-1] // shape[-1]]

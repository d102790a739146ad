"""Compares generated chains with the reference."""

from collections.abc import Callable, Sequence

import numpy as np

from gemm.codegen.chain import DENSE, UNIFORM, Chain, Slot
from gemm.reference.steps import apply_step, same_values, step_agrees
from gemm.runtime import WrongResultError
from gemm.spec.rope import SECTIONS
from gemm.spec.steps import APPROXIMATE, Step, rope_step

from .layout import Arrays, Shape

RunAlone = Callable[[Step, Sequence[np.ndarray]], np.ndarray]

_SPECIAL = {
    "f": (0.0, -0.0, np.inf, -np.inf, np.nan, 1e-41, 0.5, -2.5, 300.0),
    "i": (0, -1, 1, 31, 32, -(2**31), 2**31 - 1),
}


def expected_values(steps: Sequence[Step], inputs: Arrays, shape: Shape, run_alone: RunAlone) -> dict[str, np.ndarray]:
    """Every value of a chain, to the bit.

    An approximate step has no single right result, and a later floor or quantize would magnify any tolerance. So it
    is run alone and compared with the reference, and the chain goes on from what it gave.
    """
    values = dict(inputs)
    for step in steps:
        operands = [np.broadcast_to(values[step.inputs[0]], shape), *(values[name] for name in step.inputs[1:])]
        if step.op in APPROXIMATE:
            values[step.result] = run_alone(step, operands)
            if not step_agrees(step, values[step.result], operands):
                raise WrongResultError(f"the generated code for {step.op} disagrees with the reference")
        else:
            values[step.result] = apply_step(step, operands)
    return values


def compare_outputs(steps: Sequence[Step], inputs: Arrays, outputs: Arrays, run_alone: RunAlone) -> None:
    """Raises unless `outputs` hold what the chain makes of `inputs`."""
    first = next(iter(outputs.values()))
    if len(steps) == 1 and list(outputs) == [steps[0].result]:
        right = step_agrees(steps[0], first, [inputs[name] for name in steps[0].inputs])
    else:
        values = expected_values(steps, inputs, first.shape, run_alone)
        right = all(same_values(got, values[name]).all() for name, got in outputs.items())
    if not right:
        raise WrongResultError(
            f"the generated code for {'+'.join(step.op for step in steps)} disagrees with the reference"
        )


def sample_arrays(chain: Chain, shape: Shape) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Inputs and outputs by value, with the types and the access that `chain` was generated for."""
    random = np.random.default_rng(0)
    rope = rope_step(chain.steps)
    inputs = {}
    for slot in chain.inputs:
        if rope is None or slot.value != rope.inputs[1]:
            inputs[slot.value] = _sample(random, slot, shape)
        elif rope.rotation:
            sections = (SECTIONS,) if rope.rotation.sections else ()
            inputs[slot.value] = random.integers(-(10**6), 10**6, (*sections, *shape[:-1]), np.int32)
        else:
            inputs[slot.value] = _sample(random, slot, (shape[-2], rope.head_dim or 0))
    return inputs, {slot.value: _sample(random, slot, shape) for slot in chain.outputs}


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

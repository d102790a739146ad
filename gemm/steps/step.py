"""One step, and chains of them.

A chain is a sequence of steps over named values. A name that no earlier step made is an input of the chain.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.spec import BadTypeError, BadValueError, checks
from gemm.spec.rope import Rotation

from .conversions import CONVERSIONS
from .floats import FLOAT_OPS
from .integers import INTEGER_OPS
from .opdef import OpDef
from .ropes import ROPES

OPS = {op.name: op for op in (*FLOAT_OPS, *INTEGER_OPS, *CONVERSIONS, *ROPES)}
MAX_STEPS = 64


@dataclass(frozen=True)
class Step:
    op: str
    inputs: tuple[str, ...]  # in the order of its definition's operands
    result: str
    label: str = ""  # what an error calls this step
    dtype: str | None = None  # quantize, cast
    clamp: tuple[int, int] | None = None  # quantize; None is the whole range of dtype
    rotation: Rotation | None = None  # rope
    head_dim: int | None = None  # ropes: the last axis holds heads of this size; None if it is [..., heads, head_dim]

    def field(self, name: str) -> str:
        return f"{self.label}.{name}" if self.label else name

    @property
    def definition(self) -> OpDef:
        return OPS[self.op]

    def reference(self, *operands: np.ndarray) -> Any:
        return self.definition.reference(*[self] * bool(self.definition.options), *operands)

    def generate(self, *operands: Any) -> Any:
        return self.definition.generate(*[self] * bool(self.definition.options), *operands)

    @property
    def title(self) -> str:
        return self.op + f"({self.head_dim})" * bool(self.head_dim)

    @property
    def operands(self) -> dict[str, str]:
        return dict(zip(self.definition.operands, self.inputs, strict=True))

    @property
    def table(self) -> str | None:
        """The input that holds something for each token, and is not read element by element."""
        return self.inputs[1] if self.definition.per_head else None

    @property
    def elementwise_inputs(self) -> tuple[str, ...]:
        return self.inputs[:1] if self.definition.per_head else self.inputs

    @property
    def n_multiple(self) -> int:
        """Columns that are computed together."""
        return self.head_dim or 1


def chain_inputs(steps: Sequence[Step]) -> tuple[str, ...]:
    """The names that a chain reads and does not make, in order of first use."""
    made = {step.result for step in steps}
    return tuple(dict.fromkeys(name for step in steps for name in step.inputs if name not in made))


def head_step(steps: Sequence[Step]) -> Step | None:
    """A chain has at most one, since it decides which columns are computed together."""
    ropes = [step for step in steps if step.table]
    if len(ropes) > 1:
        raise BadValueError(ropes[1].field("op"), "is a second RoPE: only one RoPE step can be fused into a chain")
    return ropes[0] if ropes else None


def result_type(step: Step, operand_types: Sequence[str]) -> str:
    """Raises if the op does not take operands of these types."""
    for (operand, allowed), dtype in zip(step.definition.operands.items(), operand_types, strict=True):
        if dtype not in allowed:
            raise BadTypeError(step.field(operand), f"must be {' or '.join(allowed)} for {step.op}, not {dtype}")
    if "weights" in step.definition.operands and operand_types[0] != operand_types[1]:
        raise BadTypeError(step.field("weights"), f"must have the input's type, {operand_types[0]}")
    if results := step.definition.results:
        return step.dtype or results[0]
    return "uint32" if "uint32" in operand_types else operand_types[0]


def value_types(steps: Sequence[Step], input_types: Mapping[str, str]) -> dict[str, str]:
    """The type of every value in a chain, from the types of its inputs."""
    if len(steps) > MAX_STEPS:
        raise BadValueError(steps[MAX_STEPS].field("op"), f"is one too many: a chain holds at most {MAX_STEPS} steps")
    types = dict(input_types)
    for step in steps:
        if step.result in types:
            raise BadValueError(step.field("name"), f"is taken: there is already a value named {step.result!r}")
        for operand, name in zip(step.definition.operands, step.inputs, strict=True):
            if name not in types:
                raise BadValueError(step.field(operand), f"is unknown: there is no value named {name!r} at this step")
        types[step.result] = result_type(step, [types[name] for name in step.inputs])
    return types


def value_checks(step: Step) -> Iterator[tuple[str, checks.Limit]]:
    """Each input whose values are limited."""
    for operand, name in step.operands.items():
        if operand == "scale":
            yield name, checks.scale_limit(name)
        elif operand == "positions":
            yield name, checks.range_limit(name, *checks.INT32_RANGE)
        elif operand == "zero_point" and step.op == "quantize":
            yield name, checks.range_limit(name, *checks.BYTE_RANGES[np.dtype(step.dtype or "int8")])

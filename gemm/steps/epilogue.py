"""Reads steps as users write them: `{"op": "mulf", "rhs": 0.5}`."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gemm.spec import BadTypeError, BadValueError, Requantize, Stage
from gemm.spec.errors import within

from .step import MAX_STEPS, OPS, Step, chain_inputs, head_step, value_checks, value_types

PRODUCT = "product"  # the name of a GEMM's float32 result, which an epilogue starts from
POSITIONS = "positions"
DEFAULT_OPERANDS = {"zero_point": 0, "positions": POSITIONS}


class CallInput(NamedTuple):
    name: str  # of the operand that it is, such as rhs
    types: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Epilogue:
    """A chain that starts from PRODUCT. Its inputs that are not constants come with each call."""

    steps: tuple[Step, ...] = ()
    constants: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)

    @property
    def result(self) -> str:
        return self.steps[-1].result if self.steps else PRODUCT

    @property
    def head_step(self) -> Step | None:
        return head_step(self.steps)

    @property
    def n_multiple(self) -> int:
        """Columns that must lie in one n block."""
        return math.lcm(*(step.n_multiple for step in self.steps))

    @property
    def call_inputs(self) -> dict[str, CallInput]:
        wanted = set(chain_inputs(self.steps)) - {PRODUCT, *self.constants}
        operands = ((operand, name, step) for step in self.steps for operand, name in step.operands.items())
        return {
            name: CallInput(operand, step.definition.operands[operand])
            for operand, name, step in operands
            if name in wanted
        }

    def types(self, start: str = "float32") -> dict[str, str]:
        """Of each value, if the inputs of the call have their usual ones."""
        types = {PRODUCT: start} | {name: array.dtype.name for name, array in self.constants.items()}
        inputs = self.call_inputs
        for step in self.steps:
            for name in inputs.keys() & step.inputs:
                types.setdefault(
                    name, types[step.inputs[0]] if inputs[name].name == "weights" else inputs[name].types[0]
                )
            types = value_types([step], types)
        return types

    def require_fit(self, n: int, stage: Stage) -> None:
        """Refuses steps that no call of a product with this stage could run."""
        for step in self.steps:
            if n % step.n_multiple:
                raise BadValueError(step.field("head_dim"), f"({step.n_multiple}) must divide N ({n})")
            for name, check in value_checks(step):
                if name in self.constants:
                    check(self.constants[name])
        if (dtype := self.types()[self.result]) != "float32" and isinstance(stage, Requantize):
            raise BadTypeError("c_scale", f"needs an epilogue that ends in float32, not in {dtype}")

    def __bool__(self) -> bool:
        return bool(self.steps)

    def __str__(self) -> str:
        return "+".join(step.title for step in self.steps)


def parse_epilogue(specs: Sequence[Mapping[str, Any]] | Epilogue | None) -> Epilogue:
    if specs is None or isinstance(specs, Epilogue):
        return specs or Epilogue()
    if not isinstance(specs, list | tuple):
        raise BadTypeError("epilogue", f"must be a list of steps, not {type(specs).__name__}")
    if len(specs) >= MAX_STEPS:  # one is kept for the output stage
        raise BadValueError("epilogue", f"holds at most {MAX_STEPS - 1} steps, not {len(specs)}")
    steps: list[Step] = []
    constants: dict[str, np.ndarray] = {}
    for index, spec in enumerate(specs):
        label = f"epilogue[{index}]"
        if not isinstance(spec, Mapping):
            raise BadTypeError(label, f"must be a dict with an op, not {type(spec).__name__}")
        spec = dict(spec)
        name = spec.pop("name", label if index < len(specs) - 1 else "the result")
        if not isinstance(name, str):
            raise BadTypeError(f"{label}.name", "must be text")
        step, own = parse_step(spec, steps[-1].result if steps else PRODUCT, name, label)
        if step.table and step.head_dim is None:
            raise BadValueError(f"{label}.head_dim", "is required")
        steps.append(step)
        constants |= {key: value.copy() for key, value in own.items()}
    head_step(steps)
    return Epilogue(tuple(steps), constants)


def parse_step(
    spec: Mapping[str, Any], value: str | None, result: str, label: str = ""
) -> tuple[Step, dict[str, np.ndarray]]:
    """The step, and the operands that `spec` gives as numbers or arrays. An operand given as text names a value.

    `value` names the running value. It is the lhs, or the rhs if `spec` gives the lhs; None if `spec` gives all.
    """
    fields = {key: given for key, given in spec.items() if given is not None}
    op = fields.pop("op", None)
    step = Step(op, (), result, label)
    if not isinstance(op, str) or op not in OPS:
        raise BadValueError(step.field("op"), f"must be one of {', '.join(OPS)}, not {op!r}")
    if value is not None:
        free = next(
            (operand for operand in ("lhs", "rhs") if operand in OPS[op].operands and operand not in fields), None
        )
        if free is None:
            raise BadValueError(step.field("lhs"), "must be left out, to stand for the result of the step before")
        fields[free] = value
    names, constants = [], {}
    for operand, types in OPS[op].operands.items():
        given = fields.pop(operand, DEFAULT_OPERANDS.get(operand))
        if given is None:
            raise BadValueError(step.field(operand), f"is required for {op}")
        names.append(given if isinstance(given, str) else step.field(operand))
        if not isinstance(given, str):
            constants[names[-1]] = operand_array(step.field(operand), given, types, convert=True)
    with within(label):
        options = read(fields) if (read := OPS[op].read_options) else {}
        for name in fields:
            raise BadValueError(name, f"is not a field of this {op} step")
    return dataclasses.replace(step, inputs=tuple(names), **options), constants


def operand_array(field: str, given: Any, types: Sequence[str], *, convert: bool = False) -> np.ndarray:
    """Numbers and lists take the first of `types`. An array stays as it is, unless `convert` and of another type."""
    if isinstance(given, np.ndarray) and (not convert or given.dtype.name in types):
        if not given.dtype.isnative:
            raise BadTypeError(field, "must be in this machine's byte order")
        return given
    try:
        array = np.asarray(given)
    except ValueError:
        raise BadValueError(field, "must be a number or a rectangular list of numbers") from None
    if array.dtype.name in types and not isinstance(given, int | float | list | tuple):
        return array
    wanted = np.dtype(types[0])
    if array.size and array.dtype.kind not in ("iuf" if wanted.kind == "f" else "iu"):
        raise BadTypeError(field, f"must hold {wanted} values")
    if wanted.kind != "f" and array.size:
        wanted = np.dtype(np.int32)  # holds every integer operand; the 32-bit ops read unsigned values as the same bits
        low, high = np.iinfo(wanted).min, np.iinfo(np.uint32 if "uint32" in types else wanted).max
        if array.min() < low or array.max() > high:
            raise BadValueError(field, f"must hold values from {low} to {high}")
    with np.errstate(over="ignore"):
        return array.astype(wanted)

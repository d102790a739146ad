"""The arrays that a chain of steps reads, as members of a C struct."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gemm.codegen.finish import CHAIN_PREFIX
from gemm.codegen.rope import frequency_table
from gemm.lower import At, Program, Stride, TensorType
from gemm.spec.errors import BadValueError
from gemm.spec.rope import SECTIONS
from gemm.steps import OPS, PRODUCT, Epilogue, Step, value_checks, value_types

from .names import identifier, unused
from .objects import address

# Any other name gets a prefix, which keeps it clear of C's keywords and macros and of the struct's own members.
_PLAIN_NAMES = ("positions", "weights", "bias", "residual", "gate", "other", "scale", "zero_point", "y")
_PER_COLUMN_NAMES = ("bias", "scale")


@dataclass(frozen=True)
class Operand:
    member: str
    dtype: str
    extent: str  # constant, scalar, column, row, full, positions or table
    width: int = 0  # of positions, their sections; of a table, its head_dim
    role: str = ""  # which of its step's operands it is
    constant: np.ndarray | None = None
    owner: str = ""  # in a stack, the member of the call that it is a member of

    @property
    def path(self) -> str:
        return f"{self.owner}.{self.member}" if self.owner else self.member

    def shape(self, leading: tuple[int, ...], rows: int, columns: int) -> tuple[int, ...]:
        return {
            "column": (columns,),
            "row": (*leading, rows, 1),
            "full": (*leading, rows, columns),
            "positions": (self.width, rows) if self.width > 1 else (rows,),
            "table": (rows, self.width),
        }.get(self.extent, ())


def operands_of(
    epilogue: Epilogue, start_dtype: str, n: int | None = None, owner: str = ""
) -> tuple[dict[str, Operand], dict[str, str]]:
    """By name, what the steps read besides the value that they start from; and the type of every value.

    A single number is compiled in. An array is an input of the call, even where the steps came with its values.
    Its rows must hold `n` values; a loop takes any n, so there the arrays must agree with each other.
    """
    operands: dict[str, Operand] = {}
    types = {PRODUCT: start_dtype}
    taken: set[str] = set()
    for step in epilogue.steps:
        for name, check in value_checks(step):
            if name in epilogue.constants:
                check(epilogue.constants[name])
        for name, (role, allowed) in zip(step.inputs, OPS[step.op].operands.items(), strict=True):
            if name in types:
                continue
            given = epilogue.constants.get(name)
            extent, width = _extent(step, role, name, given)
            if given is not None and extent in ("column", "full"):
                n = n or given.shape[-1]
                if given.shape[-1] != n:
                    raise BadValueError(step.field(role), f"has rows of {given.shape[-1]} values, but n is {n}")
            constant = given.reshape(()) if given is not None and extent == "constant" else None
            types[name] = allowed[0] if given is None or role == "positions" else given.dtype.name
            if role == "weights":
                types[name] = types[step.inputs[0]]
            stem = role if role in ("positions", "weights") else name
            member = unused(stem if stem in _PLAIN_NAMES else f"in_{identifier(stem)}", taken, ("", "_stride"))
            operands[name] = Operand(member, types[name], extent, width, role, constant, owner)
        types = value_types([step], types)
    return operands, types


def _extent(step: Step, role: str, name: str, given: np.ndarray | None) -> tuple[str, int]:
    if role == "positions":
        return "positions", SECTIONS if step.rotation and step.rotation.sections else 1
    if role == "weights":
        return "table", step.head_dim or 0
    if given is None:
        return "scalar" if role in ("scale", "zero_point") else "column" if name in _PER_COLUMN_NAMES else "full", 0
    if given.size == 1:
        return "constant", 0
    if given.size == given.shape[-1]:
        return "column", 0
    return "row" if given.shape[-1] == 1 else "full", 0


class CTensor(NamedTuple):
    """Where the C caller has a tensor: expressions for its address, and for the bytes from one row to the next."""

    pointer: str
    row_axis: int | None = None  # counted from the end
    row_bytes: str = ""

    @classmethod
    def of(cls, operand: Operand, columns: str) -> "CTensor":
        member, itemsize = f"call->{operand.path}", str(np.dtype(operand.dtype).itemsize)
        return {
            "constant": cls(f"&{operand.owner}{operand.member}"),
            "scalar": cls(f"&{member}"),
            "positions": cls(member, -1, itemsize),
            "row": cls(member, -2, itemsize),
            "full": cls(member, -2, f"ROW_BYTES({member}, {columns})"),
        }.get(operand.extent, cls(member))


def types_of(
    operands: Mapping[str, Operand], leading: tuple[int, ...], rows: int, columns: int
) -> dict[str, TensorType]:
    return {name: TensorType.dense(each.dtype, each.shape(leading, rows, columns)) for name, each in operands.items()}


def call_slots(program: Program, tensors: Mapping[str, CTensor]) -> dict[str, str]:
    """C for the arguments that are an address or a stride. Axes before the rows' own hold m rows each."""
    (launch,), slots = program.launches, {}
    for slot, value in launch.arguments.items():
        if slot.endswith("frequencies"):
            slots[slot] = address(slot.replace(CHAIN_PREFIX, "").replace(".", "_"))
        elif isinstance(value, At):
            slots[slot] = address(tensors[value.tensor].pointer)
        elif isinstance(value, Stride) and (tensor := tensors[value.tensor]).row_axis:
            axis = value.axis - len(program.types[value.tensor].shape)
            if axis <= tensor.row_axis:
                slots[slot] = "m * " * (axis < tensor.row_axis) + tensor.row_bytes
    return slots


@dataclass(frozen=True)
class FrequencyTables:
    """RoPE's, as the kernel reads them. A call whose largest position is `length` or more uses a long one."""

    usual: list[int]
    length: int = 0
    long: list[int] | None = None
    radians: list[float] | None = None  # dynamic NTK computes its long table from these, for each call
    growth: float | None = None


def frequency_tables(rope: Step | None) -> FrequencyTables | None:
    if rope is None or (rotation := rope.rotation) is None:
        return None
    assert rope.head_dim is not None
    frequencies = rotation.frequencies(rope.head_dim)
    usual = frequency_table(frequencies).ravel().tolist()
    if (context := rotation.long_context) is None:
        return FrequencyTables(usual)
    if context.base_growth is not None:
        return FrequencyTables(usual, context.length, radians=frequencies.radians.tolist(), growth=context.base_growth)
    long = frequency_table(rotation.at_length(context.length + 1).frequencies(rope.head_dim))
    return FrequencyTables(usual, context.length, long.ravel().tolist())

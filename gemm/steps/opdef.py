"""How a kind of step is defined."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

FLOAT, WORD, FLOATS = ("float32",), ("int32", "uint32"), ("float32", "float16")

Error = Callable[[np.ndarray], np.ndarray]  # from the reference's values, how far a result may be from each


class Option(NamedTuple):
    """A field of a step that is no operand."""

    name: str
    title: str
    kind: str  # integer, number, choice or json
    default: Any = None
    choices: tuple[str, ...] = ()
    required: bool = False  # in an epilogue


@dataclass(frozen=True)
class OpDef:
    """All that is known of one kind of step. The library, graphs, the API, the dashboard and export read it from here.

    `reference` takes NumPy arrays and is the definition. `generate` takes vectors of generated code, in which every
    integer type is held as int32, and float16 as its bits in int16. With `options`, both take the `Step` first.
    """

    name: str
    title: str
    operands: Mapping[str, tuple[str, ...]]  # in order, with the types that each may have. Numbers take the first.
    reference: Callable[..., Any]
    generate: Callable[..., Any]
    error: Error | None = None  # None if there is one right result, to the bit
    cost: int = 1  # roughly, in additions
    results: tuple[str, ...] = ()  # the result's type, or those that `dtype` picks from; by default the operands'
    options: tuple[Option, ...] = ()
    read_options: Callable[[dict[str, Any]], dict[str, Any]] | None = None  # takes its own from a step's fields
    per_head: bool = False  # it works on the heads of a token, and its last operand has an entry for each token

"""A lowered call. What is tuned, timed, logged, exported and run is this one value."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from gemm.codegen.loop import LoopSpec
from gemm.codegen.matmul import MatMulSpec
from gemm.plan import Plan
from gemm.runtime import Argument
from gemm.spec import Workload

from .fusion import Group
from .infer import Guard
from .nodes import Node
from .tensors import Arrays, Types


class At(NamedTuple):
    """The address of a tensor."""

    tensor: str


class Derived(NamedTuple):
    """An array that is worked out for each run, from a tensor's values."""

    tensor: str
    derive: Callable[[np.ndarray], np.ndarray]


Arguments = dict[str, Argument | At | Derived]


class Launch(NamedTuple):
    """One piece of generated code, over a window of `items` work items."""

    group: Group  # the nodes that it computes
    spec: MatMulSpec | LoopSpec
    arguments: Arguments  # by slot. Each product's layer supplies the slots that its weights decide.
    items: int
    threads: int
    work: int  # its multiplications; for a loop, as many as would take its time
    scratch_bytes: int = 0  # of one thread
    workload: Workload | None = None  # of products
    plan: Plan | None = None


class Program(NamedTuple):
    nodes: tuple[Node, ...]  # those that an output needs
    launches: tuple[Launch, ...]  # in the order in which they run
    types: Types  # of every tensor
    given: tuple[str, ...]  # the caller's arrays: the inputs, and any of the outputs
    outputs: tuple[str, ...]
    constants: Arrays
    buffer_of: Mapping[str, int]  # for each tensor that passes between launches
    buffer_bytes: tuple[int, ...]
    guards: tuple[Guard, ...]  # on the values of the inputs
    in_place: frozenset[tuple[str, str]]  # an output, and an input that it may be, element for element
    fields: Mapping[str, str]  # what the caller knows a tensor as, if not by its name

    def field_of(self, tensor: str) -> str:
        return self.fields.get(tensor, tensor)

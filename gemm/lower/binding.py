"""A program with its arrays, checked once for many runs."""

import functools
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from gemm.plan import Plan
from gemm.runtime import Invocation, buffers
from gemm.spec import BadValueError, checks

from .program import Program

Derivations = Sequence[tuple[int, np.ndarray, Callable[[np.ndarray], np.ndarray]]]  # a slot, from an array, by this


class Binding:
    def __init__(
        self,
        program: Program,
        invocations: Sequence[Invocation],
        derived: Sequence[Derivations],
        outputs: dict[str, np.ndarray],
        made: tuple[np.ndarray, ...],
    ) -> None:
        self.made = made
        self.program, self.invocations, self.outputs, self._derived = program, invocations, outputs, derived
        self.runs: list[Callable[[], None]] = [
            functools.partial(self.run_launch, index) if derived[index] else invocation.quickest_call()
            for index, invocation in enumerate(invocations)
        ]

    @property
    def plan(self) -> Plan:
        """Of a program that is one product."""
        (launch,) = self.program.launches
        assert launch.plan
        return launch.plan

    def run(self) -> None:
        for run in self.runs:
            run()

    __call__ = run

    def run_launch(self, index: int, items: range | None = None) -> None:
        invocation, slots = self.invocations[index], self.invocations[index].slots[:]
        derived = {slot: derive(array) for slot, array, derive in self._derived[index]}
        for slot, array in derived.items():
            slots[slot] = buffers.address(array)
        if items is None:
            invocation.run(slots)
        else:
            invocation.run_here(slots, items)


class Ranges:
    """Lets a bound call run on the caller's own threads."""

    _binding: Binding

    @property
    def windows(self) -> tuple[int, ...]:
        """How many work items each launch has. A launch must be whole before the next one begins."""
        return tuple(launch.items for launch in self._binding.program.launches)

    def run_range(self, begin: int, end: int, launch: int = 0) -> None:
        """Does the items from `begin` up to `end` on this thread. Threads may run disjoint ranges at once."""
        if not (windows := self.windows):
            raise BadValueError("launch", "cannot be run: the result is empty, so there is none")
        launch = checks.integer("launch", launch, 0, len(windows) - 1)
        begin = checks.integer("begin", begin, 0, windows[launch])
        self._binding.run_launch(launch, range(begin, checks.integer("end", end, begin, windows[launch])))


class Bound(functools.partial[None], Ranges):
    """Each call reads the bound inputs as they are then, and fills the bound outputs. It has no Python frame."""

    def __new__(cls, binding: Binding) -> Self:
        return super().__new__(cls, binding.runs[0] if len(binding.runs) == 1 else binding.run)

    def __init__(self, binding: Binding) -> None:
        self._binding = binding

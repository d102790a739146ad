"""A program, compiled for this host. It keeps none of the caller's arrays."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gemm.isa.catalog import dropped
from gemm.runtime import Job, buffers
from gemm.spec import BadValueError, InputError
from gemm.spec.errors import in_node

from .binding import Binding
from .check import WrongKernelError, checked_job
from .overlap import overlap, same_elements
from .program import At, Derived, Program
from .tensors import Shape


class Patches(NamedTuple):
    """The slots of a job that each run fills, with the place of an array among the run's."""

    addresses: list[tuple[int, int]]
    derived: list[tuple[int, int, Callable[[np.ndarray], np.ndarray]]]


class Places:
    """Where a program's tensors are among the arrays of a run: the caller's, the other outputs, and the buffers."""

    def __init__(self, program: Program, jobs: Sequence[Job] = ()) -> None:
        self.made = [name for name in program.outputs if name not in program.given]
        self.of = {name: place for place, name in enumerate((*program.given, *self.made))}
        self.of |= {name: len(self.of) + buffer for name, buffer in program.buffer_of.items()}
        self.guards = [(self.of[guard.tensor], guard) for guard in program.guards]
        self.written = [self.of[name] for name in program.outputs if name in program.given]
        self.patches = [Patches([], []) for _ in jobs]
        for launch, job, patches in zip(program.launches, jobs, self.patches, strict=False):
            for name, value in launch.arguments.items():
                if isinstance(value, At | Derived) and value.tensor in self.of and (slot := job.slot(name)):
                    if isinstance(value, At):
                        patches.addresses.append((slot, self.of[value.tensor]))
                    else:
                        patches.derived.append((slot, self.of[value.tensor], value.derive))


class Executable:
    """Its methods take a list of arrays of the program's `given` types, in their order. Without jobs it only checks."""

    __slots__ = ("_made", "_reaches", "_steps", "jobs", "places", "program")

    def __init__(self, program: Program, jobs: Sequence[Job] = (), places: Places | None = None) -> None:
        self.program, self.jobs, self.places = program, jobs, places or Places(program, jobs)
        types = program.types
        self._steps = list(zip(jobs, self.places.patches, strict=True))
        self._made: list[tuple[Shape, np.dtype]] = [(types[name].shape, types[name].dtype) for name in self.places.made]
        self._made += [((nbytes,), np.dtype(np.uint8)) for nbytes in program.buffer_bytes]
        self._reaches = [types[name].reach for name in program.given] if self.places.written else []

    @classmethod
    def compile(cls, lower: Callable[[], Program]) -> "Executable":
        """A kernel that is found wrong is dropped for the rest of the process, and the call is lowered again."""
        program = lower()
        while True:
            try:
                return cls(program, [checked_job(launch, program.constants) for launch in program.launches])
            except WrongKernelError as error:
                dropped.add(error.kernel)
                warnings.warn(f"{error}, and is not used. Please report this.", RuntimeWarning, stacklevel=2)
                try:
                    program = lower()
                except InputError:  # the caller asked for this very kernel
                    raise error from None

    def __call__(self, arrays: list[np.ndarray], made: list[np.ndarray] | None = None) -> list[np.ndarray]:
        """Runs, and adds the other outputs and the buffers to the list: those of a binding's `made`, or new ones."""
        if made:
            arrays += made
        else:
            for shape, dtype in self._made:
                arrays.append(np.empty(shape, dtype))
        addresses = self.check(arrays)
        for job, (patched, derived) in self._steps:
            slots = job.slots[:]  # so that several threads may call at once
            for slot, place in patched:
                slots[slot] = addresses[place]
            for slot, place, derive in derived:
                arrays.append(array := derive(arrays[place]))
                slots[slot] = buffers.address(array)
            job.run(slots)
        return arrays

    def bind(self, arrays: list[np.ndarray]) -> Binding:
        self.check(arrays)
        arrays = arrays + (made := [buffers.empty(shape, dtype) for shape, dtype in self._made])
        jobs = [job.changed({slot: arrays[place] for slot, place in own.addresses}) for job, own in self._steps]
        derived = [[(slot, arrays[place], derive) for slot, place, derive in own.derived] for _, own in self._steps]
        outputs = {name: arrays[self.places.of[name]] for name in self.program.outputs}
        return Binding(self.program, jobs, derived, outputs, made)

    def check(self, arrays: list[np.ndarray]) -> list[int]:
        """Checks all that the types do not tell, and gives the arrays' addresses."""
        for place, guard in self.places.guards:
            try:
                guard.check(arrays[place])
            except InputError:
                with in_node(guard.scope):
                    raise
        addresses = buffers.addresses(arrays)
        for place in self.places.written:
            if not arrays[place].flags.writeable:
                self._refuse(place, "is read-only")
            at, (low, high) = addresses[place], self._reaches[place]
            for other, (other_low, other_high) in enumerate(self._reaches):
                if low - other_high < addresses[other] - at < high - other_low and other != place:
                    self._require_apart(arrays, place, other)
        return addresses

    def _require_apart(self, arrays: list[np.ndarray], place: int, other: int) -> None:
        given, out, rival = self.program.given, arrays[place], arrays[other]
        is_in_place = (given[place], given[other]) in self.program.in_place and same_elements(out, rival)
        if not is_in_place and overlap(out, rival):
            self._refuse(place, f"overlaps {self.program.field_of(given[other])}")

    def _refuse(self, place: int, reason: str) -> None:
        name = self.program.given[place]
        scope = next(node.scope for node in self.program.nodes if node.name == name)
        with in_node(scope):
            raise BadValueError("out" if scope else self.program.field_of(name), reason)

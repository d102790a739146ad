"""A program, compiled for this host. It keeps none of the caller's arrays."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gemm.isa.catalog import dropped
from gemm.plan import Plan
from gemm.runtime import Invocation, Workers, buffers
from gemm.spec import InputError

from .binding import Binding
from .check import WrongKernelError, checked_invocation
from .places import Places
from .program import Program
from .tensors import Shape

Operands = tuple[np.ndarray, ...]


class Executable(NamedTuple):
    """Its methods take arrays of the program's `given` types, in their order."""

    program: Program
    invocations: Sequence[Invocation]
    places: Places
    made: Sequence[tuple[Shape, np.dtype]]  # the outputs that are not given, and the buffers
    plan: Plan | None  # of the first launch

    @classmethod
    def compile(cls, lower: Callable[[], Program], workers: Workers | None = None) -> "Executable":
        """A kernel that is found wrong is dropped for the rest of the process, and the call is lowered again."""
        program = lower()
        while True:
            try:
                invocations = [checked_invocation(launch, program.constants) for launch in program.launches]
                break
            except WrongKernelError as error:
                dropped.add(error.kernel)
                warnings.warn(f"{error}, and is not used. Please report this.", RuntimeWarning, stacklevel=2)
                try:
                    program = lower()
                except InputError:  # the caller asked for this very kernel
                    raise error from None
        for invocation in invocations:
            invocation.workers = workers or invocation.workers
        places = Places(program, invocations)
        made = [(program.types[name].shape, program.types[name].dtype) for name in places.made]
        made += [((nbytes,), np.dtype(np.uint8)) for nbytes in program.buffer_bytes]
        return cls(program, invocations, places, made, program.launches[0].plan if invocations else None)

    def run(self, arrays: Operands, made: Operands = ()) -> Operands:
        """Gives `arrays` followed by `made`: those of a binding, or else new ones."""
        _, invocations, places, forms, _ = self
        if made:
            arrays += made
        else:
            for shape, dtype in forms:
                arrays += (np.empty(shape, dtype),)
        if not places.admitters:
            self._binding(arrays).run()
            return arrays
        for index, admit in enumerate(places.admitters):
            invocation = invocations[index]
            if invocation.brief_scratch and admit(arrays, invocation.address, invocation.brief_scratch):
                continue
            slots = invocation.slots[:]  # so that several threads may call at once
            if not admit(arrays, slots.buffer_info()[0], 0):
                places.check(arrays)
            invocation.run(slots)
        return arrays

    def bind(self, arrays: Operands) -> Binding:
        return self._binding((*arrays, *(buffers.empty(shape, dtype) for shape, dtype in self.made)))

    def _binding(self, arrays: Operands) -> Binding:
        self.places.check(arrays)
        invocations, derived = [], []
        for invocation, patches in zip(self.invocations, self.places.patches, strict=True):
            invocations.append(invocation.changed({slot: arrays[place] for slot, place in patches.addresses}))
            derived.append([(slot, arrays[place], derive) for slot, place, derive in patches.derived])
        outputs = {name: arrays[self.places.of[name]] for name in self.program.outputs}
        return Binding(self.program, invocations, derived, outputs, arrays[len(self.program.given) :])

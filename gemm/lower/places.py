"""Where a program's tensors are among the arrays of a run, and what must hold of those arrays."""

import ctypes
import functools
from array import array
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gemm.codegen.admit import RULES, AdmitSpec
from gemm.cpu import host
from gemm.ir import Target
from gemm.runtime import Code, Invocation, buffers, load
from gemm.spec import BadValueError
from gemm.spec.errors import in_node

from .overlap import overlap, same_axes
from .program import At, Derived, Program


class Patches(NamedTuple):
    """The slots of an invocation that each run fills, with the place of an array among the run's."""

    addresses: list[tuple[int, int]]
    derived: list[tuple[int, int, Callable[[np.ndarray], np.ndarray]]]


class Places:
    """The arrays of a run are the caller's, then the other outputs, then the buffers."""

    def __init__(self, program: Program, invocations: Sequence[Invocation] = ()) -> None:
        self._program = program
        self.made = [name for name in program.outputs if name not in program.given]
        self.of = {name: place for place, name in enumerate((*program.given, *self.made))}
        self.of |= {name: len(self.of) + buffer for name, buffer in program.buffer_of.items()}
        self._written = [name for name in program.outputs if name in program.given]
        self.patches = [Patches([], []) for _ in invocations]
        for launch, invocation, patches in zip(program.launches, invocations, self.patches, strict=False):
            for name, value in launch.arguments.items():
                if isinstance(value, At | Derived) and value.tensor in self.of and (slot := invocation.slot(name)):
                    if isinstance(value, At):
                        patches.addresses.append((slot, self.of[value.tensor]))
                    else:
                        patches.derived.append((slot, self.of[value.tensor], value.derive))

    def check(self, arrays: Sequence[np.ndarray]) -> None:
        """All that the types do not tell."""
        program = self._program
        for guard in program.guards:
            with in_node(guard.scope):
                guard.limit(arrays[self.of[guard.tensor]])
        for name in self._written:
            if not (out := arrays[self.of[name]]).flags.writeable:
                self._refuse(name, "is read-only")
            for other, rival in zip(program.given, arrays, strict=False):
                is_in_place = (name, other) in program.in_place and buffers.address(out) == buffers.address(rival)
                if other != name and not (is_in_place and same_axes(out, rival)) and overlap(out, rival):
                    self._refuse(name, f"overlaps {program.field_of(other)}")

    @functools.cached_property
    def admitters(self) -> list[Callable[[tuple[np.ndarray, ...], int, int], int]]:
        """For each launch, generated code that fills its addresses. The first also checks, and gives 0 if unsure.

        There are none for a program that only Python can check or fill.
        """
        program, types = self._program, self._program.types
        can_check = all(guard.limit.safe and types[guard.tensor].dtype.itemsize >= 4 for guard in program.guards)
        if not can_check or any(patches.derived for patches in self.patches):
            return []
        sized = {name: (self.of[name], types[name].dtype.itemsize) for name in program.given}
        rules: dict[str, Sequence[tuple[int, ...]]] = {
            "given": list(sized.values()),
            "limits": [(*sized[guard.tensor], *guard.limit.safe) for guard in program.guards if guard.limit.safe],
            "written": [sized[name] for name in self._written],
            "in_place": [
                (self.of[name], self.of[other])
                for name, other in program.in_place
                if name in sized and other in sized and same_axes(types[name], types[other])
            ],
        }
        each = ((rules if index == 0 else {}) | {"addresses": own.addresses} for index, own in enumerate(self.patches))
        return [_admitter(own) for own in each]

    def _refuse(self, name: str, reason: str) -> None:
        scope = next(node.scope for node in self._program.nodes if node.name == name)
        with in_node(scope):
            raise BadValueError("out" if scope else self._program.field_of(name), reason)


def _admitter(rules: Mapping[str, Sequence[tuple[int, ...]]]) -> Callable[..., int]:
    words = array("q", [0] * 2 * len(RULES))
    for index, name in enumerate(RULES):
        words[2 * index] = len(words)
        words.extend(word for entry in rules.get(name, ()) for word in entry)
        words[2 * index + 1] = len(words)
    return functools.partial(_function()[0], words.tobytes())


@functools.cache
def _function() -> tuple[Callable[..., int], Code]:
    code = load(AdmitSpec(Target.of(host(), ())), check=None)
    signature = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p)
    return signature(code.address("admit")), code

"""The one cache of calls: from the form of a call's arrays to what runs it."""

import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from gemm.codegen.loop import LoopSpec
from gemm.runtime import Workers

from .executable import Executable
from .program import Program
from .resize import Family, family_of
from .tensors import Arrays, TensorType

_MOST_REMEMBERED = 256
_LEAST_STREAMED_BYTES = 4096
_form = operator.attrgetter("__class__", "shape", "strides", "dtype")

Lowering = Callable[[dict[str, TensorType], Any], Program]  # from the arrays' types, and the call's options


class Calls:
    """`rows_of` names the array whose rows may change without a new lowering; `fields` is as a Program's."""

    def __init__(self, lowering: Lowering, rows_of: str | None = None, fields: Mapping[str, str] | None = None) -> None:
        self._lowering, self._rows_of, self._fields = lowering, rows_of, fields or {}
        self.workers: Workers | None = None  # in place of the pool
        self.forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return Calls, (self._lowering, self._rows_of, self._fields)  # compiled code stays in its own process

    def forget(self) -> None:
        self._known: dict[tuple[object, ...], Executable] = {}
        self._families: dict[tuple[object, ...], Family] = {}

    def find(self, arrays: Arrays, options: Any = None) -> Executable:
        try:
            key = (options, *arrays, *map(_form, arrays.values()))
            return self._known[key]
        except KeyError:
            executable = self._add(arrays, options)
        except (AttributeError, TypeError):  # lowering says which argument is of the wrong type
            return self.compile(arrays, options)
        # Whether an output may be streamed depends on its address, which the key does not hold.
        if not any(isinstance(each.spec, LoopSpec) and each.spec.chain.streams for each in executable.program.launches):
            if len(self._known) >= _MOST_REMEMBERED:
                self._known = {}
            self._known[key] = executable
        return executable

    def lower(self, arrays: Arrays, options: Any = None) -> Program:
        types = {name: TensorType.of(self._fields.get(name, name), array) for name, array in arrays.items()}
        for name, array in arrays.items():
            if array.nbytes >= _LEAST_STREAMED_BYTES and array.flags.aligned:
                is_apart = not any(np.may_share_memory(array, arrays[other]) for other in arrays if other != name)
                types[name] = types[name]._replace(streamable=is_apart)
        return self._lowering(types, options)

    def compile(self, arrays: Arrays, options: Any = None) -> Executable:
        """Past the cache, so that it has the winners of this moment."""
        return Executable.compile(lambda: self.lower(arrays, options), self.workers)

    def _add(self, arrays: Arrays, options: Hashable) -> Executable:
        shape = arrays[self._rows_of].shape if self._rows_of else ()
        if len(shape) < 2 or not shape[-2] or not (form := family_of(arrays, shape[-2])):
            return self.compile(arrays, options)
        family = self._families.get((options, form))
        if family and (executable := family.resized(arrays, shape[-2])):
            return executable
        executable = self.compile(arrays, options)
        if family := family or Family.of(executable):
            family.add(executable)
            if len(self._families) >= _MOST_REMEMBERED:
                self._families = {}
            self._families[options, form] = family
        return executable

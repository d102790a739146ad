"""Where values are kept: in registers within a group, in reused scratch between groups, or in the caller's arrays."""

import collections
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from gemm.ops.destination import require_apart, require_destination
from gemm.ops.layout import Arrays
from gemm.ops.operands import check_outputs
from gemm.runtime import buffers
from gemm.spec.epilogue import errors_within
from gemm.spec.errors import BadTypeError
from gemm.spec.steps import ROPES

from .forms import Forms
from .fusion import Group
from .nodes import StepNode, label


class Intermediates:
    """Gives a buffer to each value that a later group reads. The buffer is free again after its last reader."""

    def __init__(self, groups: Sequence[Group], values: Arrays, outputs: Collection[str]) -> None:
        self._values = values
        self.buffer_of: dict[str, int] = {}
        self._sizes: list[int] = []
        last_reader = {name: group for group in groups for name in group.reads}
        free: list[int] = []
        for group in groups:
            for name in group.results:
                if name in last_reader and name not in outputs:
                    self.buffer_of[name] = self._take(free, values[name].nbytes)
            free += (self.buffer_of[n] for n in group.reads if n in self.buffer_of and last_reader[n] is group)

    def _take(self, free: list[int], nbytes: int) -> int:
        """The free buffer that is nearest in size, grown if need be."""
        if not free:
            self._sizes.append(nbytes)
            return len(self._sizes) - 1
        free.remove(index := min(free, key=lambda index: abs(self._sizes[index] - nbytes)))
        self._sizes[index] = max(self._sizes[index], nbytes)
        return index

    @property
    def nbytes(self) -> int:
        return sum(self._sizes)

    def allocate(self) -> dict[str, np.ndarray]:
        memory = [buffers.allocate(size) for size in self._sizes]
        return {name: _shaped_like(self._values[name], memory[index]) for name, index in self.buffer_of.items()}


def new_array(form: np.ndarray) -> np.ndarray:
    return _shaped_like(form, buffers.allocate(form.nbytes))


def _shaped_like(form: np.ndarray, memory: np.ndarray) -> np.ndarray:
    return memory[: form.nbytes].view(form.dtype).reshape(form.shape)


class Destinations:
    """The rules for the caller's arrays. An output may be an input, element for element, that only its step reads."""

    def __init__(self, forms: Forms, outputs: Collection[str]) -> None:
        self._values, self._outputs = forms.values, outputs
        readers = collections.Counter(name for node in forms.nodes for name in set(node.operands.values()))
        self._in_place = {
            (node.name, name)
            for node in forms.nodes
            if isinstance(node, StepNode)
            for name in node.step.inputs
            if readers[name] == 1 and not (node.step.op in ROPES and name == node.step.inputs[1])
        }

    def check(self, inputs: Arrays, out: Arrays) -> None:
        if not isinstance(out, Mapping):
            raise BadTypeError("out", f"must be a dict from names to arrays, not {type(out).__name__}")
        for name, array in out.items():
            if name not in self._outputs:
                raise ValueError(f"out: {name!r} is not one of the graph's outputs")
            with errors_within(label(name)):
                require_destination("out", array, self._values[name].shape, self._values[name].dtype)
        self.require_separate(out, {**inputs, **out})

    def require_separate(self, changed: Arrays, arrays: Arrays) -> None:
        """`changed` are among `arrays`, whose others are known not to overlap."""
        for name, array in changed.items():
            is_output = name in self._outputs
            for other, rival in arrays.items():
                if (is_output or other in self._outputs) and other != name and np.may_share_memory(array, rival):
                    self._require_apart(*((name, other) if is_output else (other, name)), arrays)

    def _require_apart(self, output: str, other: str, arrays: Arrays) -> None:
        with errors_within(label(output)):
            if (output, other) in self._in_place:
                check_outputs({repr(other): arrays[other]}, {"out": arrays[output]})
            else:
                require_apart("out", arrays[output], repr(other), arrays[other])

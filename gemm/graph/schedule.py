"""A graph fitted to one set of arrays: its kernels in order, each planned, and an array for each stored value."""

from collections.abc import Mapping, Sequence

import numpy as np

from gemm.ops.layout import Arrays, form_of
from gemm.spec.epilogue import errors_within
from gemm.spec.errors import BadTypeError, BadValueError

from .forms import Forms
from .fusion import Group, groups_of
from .kernels import Kernel, LoopKernel, ProductKernel, Run, Variant
from .log import Log, line_of
from .memory import Destinations, Intermediates, new_array
from .nodes import label


class Schedule:
    def __init__(
        self,
        forms: Forms,
        inputs: Arrays,
        outputs: Sequence[str],
        out: Arrays,
        *,
        fuse: bool,
        max_scratch_bytes: int | None,
        loop_threads: int,
        variant: Variant,
    ) -> None:
        self._forms, self._cap = forms, _checked_cap(max_scratch_bytes)
        self._destinations = Destinations(forms, set(outputs))
        self._destinations.check(inputs, out)
        groups = groups_of(forms, inputs, fuse)
        self._intermediates = Intermediates(groups, forms.values, set(outputs))
        self._require_room(dict.fromkeys(groups, 0))  # before anything is allocated
        self.outputs = {name: out[name] if name in out else new_array(forms.values[name]) for name in outputs}
        self._callers = {**inputs, **self.outputs}
        self._bound_forms = {name: _swappable_form(array) for name, array in self._callers.items()}
        self._arrays = arrays = self._callers | forms.constants | self._intermediates.allocate()
        self.kernels: list[Kernel] = []
        for group in groups:
            with errors_within(label(group.results[0])):
                self.kernels.append(
                    ProductKernel(group, arrays, variant) if group.products else LoopKernel(group, arrays, loop_threads)
                )
        self._require_room({kernel.group: kernel.scratch_bytes for kernel in self.kernels})

    def compile(self) -> list[Run]:
        return [kernel.compile() for kernel in self.kernels]

    def log(self) -> Log:
        lines = (line_of(kernel, self._arrays, self._buffer_of) for kernel in self.kernels)
        return Log(tuple(lines), self._intermediates.nbytes)

    def check_swap(self, arrays: Arrays) -> None:
        """Refuses any array that the kernels, as they were compiled, could not use in place of the bound one."""
        if not isinstance(arrays, Mapping):
            raise BadTypeError("arrays", f"must be a dict from names to arrays, not {type(arrays).__name__}")
        for name, array in arrays.items():
            if (form := self._bound_forms.get(name)) is None:
                raise ValueError(f"{name!r} is not one of the graph's inputs or outputs")
            if not isinstance(array, np.ndarray):
                raise TypeError(f"{name!r} must be a NumPy array, not {type(array).__name__}")
            if _swappable_form(array) != form:
                raise ValueError(f"{name!r} must be like the bound array, {_told(form)}; bind again for another")
            if name in self.outputs and not array.flags.writeable:
                raise ValueError(f"{name!r} is read-only")
        self._destinations.require_separate(arrays, {**self._callers, **arrays})

    def _buffer_of(self, name: str) -> str:
        if name in self._intermediates.buffer_of:
            return f"scratch{self._intermediates.buffer_of[name]}"
        return "output" if name in self.outputs else "constant" if name in self._forms.constants else "input"

    def _require_room(self, own_bytes: dict[Group, int]) -> None:
        needed = self._intermediates.nbytes + max(own_bytes.values(), default=0)
        if self._cap is None or needed <= self._cap:
            return

        def share(group: Group) -> int:
            passed_on = (name for name in group.results if name in self._intermediates.buffer_of)
            return own_bytes[group] + sum(self._forms.values[name].nbytes for name in passed_on)

        largest = max(own_bytes, key=share)
        raise ValueError(
            f"{label(largest.results[0])}: needs {share(largest)} bytes of scratch, and the graph at least {needed}, "
            f"which is more than max_scratch_bytes ({self._cap})"
        )


def _checked_cap(given: object) -> int | None:
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, int | np.integer):
        raise BadTypeError("max_scratch_bytes", f"must be an integer, not {type(given).__name__}")
    if given < 0:
        raise BadValueError("max_scratch_bytes", f"must be 0 or more, not {given}")
    return int(given)


def _swappable_form(array: np.ndarray) -> tuple[object, ...]:
    return *form_of(array), array.flags.aligned


def _told(form: tuple[object, ...]) -> str:
    dtype, shape, strides, aligned = form
    return f"{'aligned' if aligned else 'unaligned'} {dtype} with shape {shape} and strides {strides}"

"""Weights that come from memory on every call, as they do in a model larger than the caches."""

import itertools
from collections.abc import Iterator

import numpy as np

from gemm.codegen.matmul import output_prefix
from gemm.cpu import host
from gemm.lower import Binding
from gemm.plan.values import ceil_div, round_up
from gemm.runtime import buffers

from .calibration import beyond_caches_bytes
from .timing import Run

_PAGE = 4096


class ColdWeights:
    """Copies of one product's packed B, for each of its layouts, that together take twice the caches."""

    def __init__(self) -> None:
        self._copies: dict[object, Iterator[np.ndarray]] = {}

    def rotate(self, binding: Binding) -> Run:
        """A run of the binding that takes the copy that was read longest ago."""
        (invocation,), (run,), (launch,) = binding.invocations, binding.runs, binding.program.launches
        slot, layout = invocation.slot(output_prefix(0) + "b"), launch.spec.kernel.isa.layout  # type: ignore[union-attr]
        assert slot
        if layout not in self._copies:
            self._copies[layout] = _copies_of(np.asarray(invocation.argument(slot)).reshape(-1).view(np.uint8))
        copies = self._copies[layout]

        def rotated() -> None:
            invocation.slots[slot] = buffers.address(next(copies))
            run()

        return rotated


def _copies_of(packed: np.ndarray) -> Iterator[np.ndarray]:
    stride = round_up(packed.nbytes, _PAGE)
    count = ceil_div(beyond_caches_bytes(host()), stride)
    copies = buffers.allocate(count * stride).reshape(count, stride)
    # Shuffled, or the hardware would prefetch one small copy while it reads the one before.
    shuffled = [copies[index] for index in np.random.default_rng(0).permutation(count)]
    for copy in shuffled:
        copy[: packed.nbytes] = packed
    return itertools.cycle(shuffled)

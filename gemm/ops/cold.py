"""Weights that come from memory on every call, as they do in a model larger than the caches."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gemm.codegen.matmul import output_prefix
from gemm.cpu import host
from gemm.isa import Isa, Layout, find_kernel
from gemm.pack import pack
from gemm.pack.weights import panels
from gemm.plan.values import ceil_div, round_up
from gemm.runtime import buffers
from gemm.tune.calibration import beyond_caches_bytes
from gemm.tune.timing import Run

if TYPE_CHECKING:
    from .matmul import Bound, MatMul

_PAGE = 4096


class ColdWeights:
    """Copies of an op's packed B that together take twice the caches."""

    def __init__(self, op: MatMul) -> None:
        self._weights = op.weights
        self._copies: dict[Layout, Iterator[np.ndarray]] = {}

    def rotate(self, bound: Bound) -> Run:
        """`bound`, with each call taking the copy that was read longest ago."""
        if not (job := bound._job):
            return bound
        isa = find_kernel(bound.plan.kernel, host()).isa
        if isa.layout not in self._copies:
            self._copies[isa.layout] = self._make_copies(isa)
        copies, name = self._copies[isa.layout], output_prefix(0) + "b"

        def run() -> None:
            job.set(name, next(copies))
            bound()

        return run

    def _make_copies(self, isa: Isa) -> Iterator[np.ndarray]:
        weights = self._weights
        packed = panels(weights if weights.layout == isa.layout else pack(weights.unpack(), isa)).reshape(-1)
        stride = round_up(packed.nbytes, _PAGE)
        count = ceil_div(beyond_caches_bytes(host()), stride)
        copies = buffers.allocate(count * stride).view(np.int8).reshape(count, stride)
        # Shuffled, or the hardware would prefetch one small copy while it reads the one before.
        shuffled = [copies[index] for index in np.random.default_rng(0).permutation(count)]
        for copy in shuffled:
            copy[: packed.nbytes] = packed
        return itertools.cycle(shuffled)

"""The example's data, and what the reference makes of it. example.h makes the same data from the same few numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gemm.steps import Epilogue, apply_step

from .operands import Operand
from .wanted import middle

_CHECKED_ROWS = 24
_SPOTS = 96
_PIECE = 1 << 20
_TOLERANCES = {"float32": 1e-4, "float16": 4e-3}  # relative; whole numbers may be one off


def mixed(x: np.ndarray) -> np.ndarray:
    x = x.astype(np.uint32) * np.uint32(0x9E3779B1)
    x = (x ^ x >> 15) * np.uint32(0x85EBCA77)
    return x ^ x >> 13


@dataclass(frozen=True)
class Fill:
    """Element i is (low + a number below span) × unit, or for float16 has those bits. A seed of 0 counts upwards."""

    dtype: str
    seed: int
    low: int
    span: int
    unit: float = 1.0

    def at(self, indices: np.ndarray) -> np.ndarray:
        if self.seed:
            steps = (mixed(indices + (self.seed << 24)) >> 16) * np.uint32(self.span) >> 16
        else:
            steps = indices % self.span
        values = steps.astype(np.int32) + self.low
        if self.dtype == "float16":
            return values.astype(np.uint16).view(np.float16)
        return (values * self.unit if self.dtype == "float32" else values).astype(self.dtype)

    def whole(self, *shape: int) -> np.ndarray:
        values = np.empty(size := math.prod(shape), self.dtype)
        for start in range(0, size, _PIECE):
            values[start : start + _PIECE] = self.at(np.arange(start, min(start + _PIECE, size)))
        return values.reshape(shape)

    def rows(self, rows: np.ndarray, columns: int) -> np.ndarray:
        return self.at(rows[..., None] * columns + np.arange(columns))


@dataclass(frozen=True)
class Expected:
    """Of `rows` evenly spaced rows of each multi: a checksum, or where a step is approximate, spot values."""

    rows: int
    checksum: int
    spots: list[tuple[int, float, float]]  # place in those rows, value and tolerance


def fill_for(operand: Operand, seed: int) -> Fill:
    dtype = operand.dtype
    if operand.extent == "positions":
        return Fill(dtype, 0, 0, 1 << 16)
    if operand.role == "zero_point":
        return Fill(dtype, seed, 1, 7)
    if operand.role == "scale":
        return Fill(dtype, seed, 64, 64, 2.0**-12)
    if dtype == "float16":
        return Fill(dtype, seed, 0x3400, 0xC00)
    if dtype == "float32":
        return Fill(dtype, seed, -(1 << 15), 1 << 16, 2.0**-14)
    if dtype.endswith("int8"):
        return Fill(dtype, seed, middle(dtype) - 128, 256)
    return Fill(dtype, seed, 0, 40) if operand.role == "rhs" else Fill(dtype, seed, -(1 << 15), 1 << 16)


class Sample:
    def __init__(self, steps: Epilogue, operands: Mapping[str, Operand]) -> None:
        self._steps, self._operands = steps, operands
        self.is_approximate = any(step.definition.error for step in steps.steps)
        self.fills = {operand.member: fill_for(operand, 8 + index) for index, operand in enumerate(operands.values())}

    def _run_steps(self, values: dict[str, np.ndarray], rows: np.ndarray, m: int, n: int) -> np.ndarray:
        """`rows` is [multi, checked rows], and counts through all the multis."""
        for name, operand in self._operands.items():
            fill = self.fills[operand.member]
            if operand.constant is not None:
                values[name] = operand.constant
            elif operand.extent in ("full", "row"):
                values[name] = fill.rows(rows, n if operand.extent == "full" else 1)
            else:
                whole = fill.whole(*operand.shape((), m, n))
                by_row = {"positions": -1, "table": 0}.get(operand.extent)
                values[name] = whole if by_row is None else whole.take(rows[0], by_row)
        for step in self._steps.steps:
            first, *others = (values[name] for name in step.inputs)
            values[step.result] = apply_step(step, [np.broadcast_to(first, (*rows.shape, n)), *others])
        return values[self._steps.result]

    def _expected(self, result: np.ndarray) -> Expected:
        rows, values = result.shape[-2], result.ravel()
        if self.is_approximate:
            return Expected(rows, 0, _spots(values))
        bits = values.view(f"u{values.itemsize}").astype(np.uint32)
        bits[np.isnan(values)] = 1  # processors differ in which NaN they make
        return Expected(rows, int((bits * (mixed(np.arange(bits.size)) | 1)).sum(dtype=np.uint32)), [])


def _spots(values: np.ndarray) -> list[tuple[int, float, float]]:
    finite = np.flatnonzero(np.abs(values.astype(np.float64)) < 6e4)
    places = np.unique(finite[mixed(np.arange(_SPOTS)) % finite.size]) if finite.size else finite
    chosen = values[places].astype(np.float64)
    relative = _TOLERANCES.get(values.dtype.name)
    tolerances = relative * (np.abs(chosen) + 1) if relative else np.ones(chosen.size)
    return list(zip(places.tolist(), chosen.tolist(), tolerances.tolist(), strict=True))


def checked_rows(multi: int, m: int) -> np.ndarray:
    count = min(m, _CHECKED_ROWS)
    return np.arange(multi)[:, None] * m + np.arange(count) * (m - 1) // max(count - 1, 1)


class LoopSample(Sample):
    m = 64

    def __init__(self, steps: Epilogue, operands: Mapping[str, Operand], head_dim: int) -> None:
        super().__init__(steps, operands)
        self.n = head_dim * max(1001 // head_dim, 1)

    def expected(self) -> Expected:
        return self._expected(self._run_steps({}, checked_rows(1, self.m), self.m, self.n))

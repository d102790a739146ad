"""What a bundle is asked to hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gemm.spec import Problem
from gemm.steps import Epilogue

from .workload import Workload


@dataclass(frozen=True)
class Measurement:
    """The timing of a plan on the bundle's target."""

    median_s: float
    weights: str  # warm or cold
    generator: str
    cpu: str  # its name, as that machine gave it


@dataclass(frozen=True)
class WantedProduct:
    """Products that differ only in M become one kernel, with a plan for each M and one copy of the weights."""

    problem: Problem
    workload: Workload
    names: tuple[str, ...] = ()
    threads: int | None = None
    plan: Mapping[str, Any] | None = None  # any part of one; the cost model chooses the rest
    measurement: Measurement | None = None
    note: str = ""  # why there is no measurement


@dataclass(frozen=True)
class WantedLoop:
    """Steps on their own. They read `x` where an epilogue reads the product."""

    steps: Epilogue
    dtype: str | None = None  # of x; the first step's usual one unless given
    name: str = ""

"""What an optimization did, as plain values."""

from dataclasses import dataclass

from gemm.tune import Speedup, Timing

from .match import Left


@dataclass(frozen=True)
class Taken:
    """The calls that became nodes of one type."""

    op: str
    a_dtype: str
    k: int
    n: list[int]  # of each stacked product
    steps: list[str]  # of each, such as `addf+gelu`
    weights: str
    calls: int
    nodes: list[str]  # the products that they took over
    replaced: int  # nodes, with the fused ones
    speedup: float | None  # of one such call alone, over the nodes that it replaces


@dataclass(frozen=True)
class Difference:
    """Between an output of the optimized model and of the original. The figures are None if they are not finite."""

    output: str
    largest: float | None
    relative: float | None  # the root mean square of the differences, over that of the original's values
    cosine: float | None


@dataclass(frozen=True)
class Comparison:
    machine: str
    threads: int
    before: Timing
    after: Timing
    speedup: Speedup
    verdict: str  # faster, slower, or `not shown to be faster`


@dataclass(frozen=True)
class Report:
    files: list[str]
    cpus: list[str]
    runtime: str  # the version of ONNX Runtime that ran here
    inputs: dict[str, list[int]]  # the shapes that were sampled, compared and timed
    taken: list[Taken]
    left: list[Left]
    differences: list[Difference]
    time: Comparison | None
    notes: list[str]

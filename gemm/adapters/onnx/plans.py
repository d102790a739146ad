"""The row counts that an op gets plans for, and the winners among those plans."""

from collections.abc import Mapping
from typing import Any

from gemm.cpu import Cpu

from .kernels import Op

# Any number of rows runs, on the plan for the nearest of these or of the sample run's.
USUAL_ROWS = (1, 4, 16, 48, 128, 512)


def sampled_rows(op: Op) -> list[int]:
    return sorted({call.rows for call in op.calls if call.rows})


def plans_for(op: Op, cpu: Cpu, threads: int) -> dict[int, Mapping[str, Any] | None]:
    return dict.fromkeys(sorted({*USUAL_ROWS, *sampled_rows(op)}))

"""The row counts that an op gets plans for, the search for those plans, and the stored winners among them."""

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gemm.cpu import Cpu, is_same_cpu
from gemm.isa import kernels
from gemm.ops import tune
from gemm.spec import BadValueError
from gemm.tune import records

from .kernels import Op, engine_product, workload_of

# Any number of rows runs, on the plan for the nearest of these or of the sample run's.
USUAL_ROWS = (1, 4, 16, 48, 128, 512)
LEAST_BUDGET_S = 0.3  # a shorter search shows nothing


def _sampled_rows(op: Op) -> collections.Counter[int]:
    return collections.Counter(call.rows for call in op.calls if call.rows)


def tune_ops(ops: Sequence[Op], threads: int, cold: bool, budget_s: float, progress: Callable[[float], object]) -> None:
    """For the rows of the sample run, on this machine. Each search gets time in proportion to its share of the work."""
    work = {(op, rows): count * rows * op.weight_bytes for op in ops for rows, count in _sampled_rows(op).items()}
    left_s = budget_s
    for op, rows in sorted(work, key=work.__getitem__):
        own_s = left_s * work[op, rows] / sum(work.values())
        del work[op, rows]
        if own_s < LEAST_BUDGET_S:
            continue
        spent, share, left_s = 1 - left_s / budget_s, own_s / budget_s, left_s - own_s

        def report(seen: Any, spent: float = spent, share: float = share) -> None:
            progress(spent + share * seen.fraction)

        try:
            tune(engine_product(op, threads), rows, own_s, a_dtype=op.calls[0].a.dtype, cold=cold, progress=report)
        except BadValueError:  # too large to search, so it keeps the cost model's plan
            left_s += own_s


def plans_for(op: Op, cpu: Cpu, threads: int, cold: bool) -> dict[int, Mapping[str, Any] | None]:
    """For each row count, the plan of the newest winner that was measured on such a CPU, here or elsewhere."""
    plans: dict[int, Mapping[str, Any] | None] = {}
    for rows in sorted({*USUAL_ROWS, *_sampled_rows(op)}):
        workload = workload_of(op, rows, threads, cold)
        known = {kernel.name for kernel in kernels(cpu, workload.encoding)}
        winners = (
            record["best"]["plan"]
            for record in records.list_records(workload.problem, trials=False)
            if records.key_of_record(record) == records.key_of(workload)
            and is_same_cpu(record["applied_to"] or record["machine"], cpu)
        )
        plans[rows] = next((plan for plan in winners if plan["kernel"] in known), None)
    return plans

"""Plans that were found by tuning, and whether their timings hold for a bundle."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gemm.cpu import Cpu, is_same_cpu
from gemm.export import Measurement, WantedProduct, Workload
from gemm.isa import kernels
from gemm.spec import Problem
from gemm.tune import records
from gemm.tune.record_format import Record
from gemm.tune.space import PARAMETERS


@dataclass(frozen=True)
class Winner:
    machine: Mapping[str, Any]
    workload: str
    threads: int  # the most that the search could use
    plan: Mapping[str, Any]
    measurement: Measurement | None  # None if the search was of a like shape

    @classmethod
    def of(cls, record: Record) -> Self:
        machine, best = record["machine"], record["best"]
        measurement = Measurement(best["median_s"], record["weights"], machine["generator"], machine["cpu"])
        return cls(machine, record["workload"], record["threads"], best["plan"], measurement)

    def applied_to(self, wanted: WantedProduct, cpu: Cpu) -> WantedProduct:
        plan = {name: self.plan[name] for name in PARAMETERS}
        if not is_same_cpu(self.machine, cpu):
            return dataclasses.replace(wanted, note=f"the winner was measured on another CPU, {self.machine['cpu']}")
        if all(kernel.name != plan["kernel"] for kernel in kernels(cpu)):
            return dataclasses.replace(wanted, note="this version does not have the winner's kernel")
        if plan["threads"] > (wanted.threads or self.threads):
            return dataclasses.replace(wanted, note=f"the winner uses {plan['threads']} threads")
        wanted = dataclasses.replace(wanted, plan=plan)
        if wanted.workload.name != self.workload:
            return dataclasses.replace(wanted, note=f"the plan was timed for {self.workload}")
        if wanted.workload.a_dtype == "float32":
            return dataclasses.replace(wanted, note="the plan was timed with an A that was already quantized")
        return dataclasses.replace(wanted, measurement=self.measurement)


def stored_winner(problem: Problem, workload: Workload, cpu: Cpu, threads: int | None) -> Winner | None:
    """The newest that was measured on such a CPU, here or elsewhere. Without `threads`, of those with the most."""
    found = [
        record
        for record in records.list_records(problem, trials=False)
        if record["workload"] == workload.name
        and threads in (None, record["threads"])
        and is_same_cpu(record["machine"], cpu)
    ]
    return Winner.of(max(found, key=lambda record: record["threads"])) if found else None

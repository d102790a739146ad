"""Plans that were found by tuning, and whether their timings hold for a bundle."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gemm.cpu import Cpu, is_same_cpu
from gemm.export import Measurement, WantedProduct
from gemm.isa import kernels
from gemm.spec import Workload
from gemm.tune import PARAMETERS, records
from gemm.tune.record_format import Record


@dataclass(frozen=True)
class Winner:
    machine: Mapping[str, Any]
    key: records.Key  # of the workload that it was tuned for
    plan: Mapping[str, Any]
    measurement: Measurement | None = None  # None if the search was of a like shape
    conclusive: bool = True

    @classmethod
    def of(cls, record: Record) -> Self:
        machine, best = record["machine"], record["best"]
        measurement = Measurement(best["median_s"], machine["generator"], machine["cpu"])
        return cls(machine, records.key_of_record(record), best["plan"], measurement, record["conclusive"])

    def workload_for(self, wanted: Workload, cold: bool | None) -> Workload:
        """Where the request leaves the threads or `cold` open, they are as they were tuned."""
        is_cold = self.key.weights == "cold" if cold is None else cold
        return dataclasses.replace(wanted, threads=wanted.threads or self.key.threads, cold=is_cold)

    def applied_to(self, wanted: WantedProduct, cpu: Cpu) -> WantedProduct:
        """It lends its plan wherever that can run. Its timing holds only for its very own workload."""
        plan, key = {name: self.plan[name] for name in PARAMETERS}, records.key_of(wanted.workload)
        if not is_same_cpu(self.machine, cpu):
            return dataclasses.replace(wanted, note=f"the winner was measured on another CPU, {self.machine['cpu']}")
        if not self.key.has_kernels_of(key):
            return dataclasses.replace(wanted, note=f"the winner is for {self.key.encoding or 'int8'} weights")
        if all(kernel.name != plan["kernel"] for kernel in kernels(cpu, wanted.workload.encoding)):
            return dataclasses.replace(wanted, note="this version does not have the winner's kernel")
        if plan["threads"] > key.threads:
            return dataclasses.replace(wanted, note=f"the winner uses {plan['threads']} threads")
        wanted = dataclasses.replace(wanted, plan=plan)
        if self.key != key:
            differences = self.key.differences(key) or ["tuned by a version that kept no types of A and B"]
            return dataclasses.replace(wanted, note=f"the plan was {' and '.join(differences)}")
        if not self.conclusive:
            return dataclasses.replace(wanted, note="the tuning had too little time to be conclusive")
        return dataclasses.replace(wanted, measurement=self.measurement)


def stored_winner(workload: Workload, cold: bool | None, cpu: Cpu) -> Winner | None:
    """The nearest of this shape that was measured on such a CPU; of those, the newest with the most threads."""
    ranked = []
    for record in records.list_records(workload.problem, trials=False):
        winner = Winner.of(record)
        own, wanted = winner.key, records.key_of(winner.workload_for(workload, cold))
        if is_same_cpu(winner.machine, cpu) and own.can_serve(wanted, winner.plan["threads"]):
            ranked.append(((len(own.differences(wanted)), own != wanted, not winner.conclusive, -own.threads), winner))
    return min(ranked, key=lambda each: each[0])[1] if ranked else None

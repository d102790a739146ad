"""Which winner serves a workload: its very own, or else the nearest one, with a warning that says how it differs."""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

from gemm.cpu import host
from gemm.isa import kernels
from gemm.plan import Plan
from gemm.spec import Problem, Workload

from . import records
from .machine import this_machine
from .record_format import Record
from .space import PARAMETERS


class _Candidate(NamedTuple):
    plan: Plan
    key: records.Key
    notes: tuple[str, ...] = ()


class Winners:
    """One op's own winners, in front of the stored ones."""

    def __init__(self) -> None:
        self._own: dict[Workload, Plan] = {}

    @property
    def latest(self) -> Plan | None:
        return next(reversed(self._own.values()), None)

    @property
    def a_dtype(self) -> str | None:
        """That the latest was tuned for."""
        return next((workload.a_dtype for workload in reversed(self._own)), None)

    def adopt(self, workload: Workload, plan: Plan) -> None:
        self._own.pop(workload, None)
        self._own[workload] = plan

    def adopt_from(self, other: "Winners") -> None:
        self._own |= other._own  # noqa: SLF001

    def plan_for(self, workload: Workload) -> Plan | None:
        """One of its shape; or else the op's own for the nearest M within a factor of two."""
        problem = workload.problem
        if not (self._own or records.has_shape(problem)):
            return None
        own = [_Candidate(plan, records.key_of(tuned)) for tuned, plan in self._own.items() if tuned.problem == problem]
        return _nearest(workload, [*own, *_stored(problem)]) or _nearest(workload, list(self._of_near_m(problem)))

    def _of_near_m(self, problem: Problem) -> Iterator[_Candidate]:
        distances = {
            tuned: abs(math.log2(tuned.problem.m / problem.m))
            for tuned in self._own
            if (tuned.problem.n, tuned.problem.batch) == (problem.n, problem.batch)
        }
        for tuned in sorted(distances, key=distances.__getitem__):
            if distances[tuned] < 1:
                yield _Candidate(self._own[tuned], records.key_of(tuned), (f"tuned for M={tuned.problem.m}",))


def _stored(problem: Problem) -> Iterator[_Candidate]:
    for record in records.list_records(problem, trials=False):
        if not records.mismatch(record):
            fields = {name: record["best"]["plan"][name] for name in PARAMETERS}
            yield _Candidate(Plan(**fields, source="tuned"), records.key_of_record(record), _notes(record))


def _notes(record: Record) -> tuple[str, ...]:
    notes = [f"tuned on another machine: {record['machine']['cpu']}"] if record["applied_to"] else []
    return (*notes, *["timed on older code"] * (record["machine"]["generator"] != this_machine()["generator"]))


def _nearest(workload: Workload, candidates: list[_Candidate]) -> Plan | None:
    """Of equally near ones, the first."""
    wanted, names = (
        records.key_of(workload),
        {kernel.name for kernel in kernels(host(), workload.encoding)} if candidates else (),
    )
    usable = [
        each for each in candidates if each.key.can_serve(wanted, each.plan.threads) and each.plan.kernel in names
    ]
    if not usable:
        return None
    plan, key, notes = min(usable, key=lambda each: (len(each.key.differences(wanted)), each.key.a_dtype is None))
    plan = dataclasses.replace(plan, threads=min(plan.threads, wanted.threads))
    return dataclasses.replace(plan, warnings=(*notes, *key.differences(wanted)))

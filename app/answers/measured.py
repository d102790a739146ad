"""The stored timings that can stand beside a model's predictions."""

import contextlib
from collections import defaultdict
from collections.abc import Collection

from pydantic import ValidationError

from gemm.cpu import Cpu, is_same_cpu
from gemm.spec import Problem, Workload
from gemm.tune import records

from ..schemas.model_plan import MeasuredCall
from ..store.database import Database, Row
from ..store.runs import runs_of_sizes
from .timings import Timed, Work


class Measurements:
    def __init__(self, database: Database | None, problems: Collection[Problem]) -> None:
        self._by_work: dict[Work, list[tuple[Timed, MeasuredCall]]] = defaultdict(list)
        for run in runs_of_sizes(database, problems) if database else ():
            timed = Timed.of(run["result"], run["id"])
            self._add(timed._replace(most_threads=max(timed.most_threads, _threads_allowed(run))), run["kind"])
        for problem in filter(records.has_shape, problems):
            for record in records.list_records(problem, trials=False):
                with contextlib.suppress(ValidationError):  # an imported record may hold times that no call takes
                    self._add(Timed.of(record | {"host": record["machine"]}, record["id"]), "record")

    def _add(self, timed: Timed, source: str) -> None:
        found = {"seconds": timed.times.median_s, "machine": timed.machine.name or timed.machine.cpu, "id": timed.id}
        self._by_work[timed.work].append((timed, MeasuredCall.model_validate(found | {"source": source})))

    def fastest(self, workload: Workload, cpu: Cpu) -> MeasuredCall | None:
        """A timing that could not use all the threads says nothing of them."""
        weights, threads = "cold" if workload.cold else "warm", workload.threads or cpu.cores
        work = Work.named(workload.problem, workload.name, workload.a_dtype, workload.encoding.name, weights)
        calls = [
            call
            for timed, call in self._by_work.get(work, ())
            if timed.threads <= threads <= timed.most_threads and is_same_cpu(dict(timed.machine), cpu)
        ]
        return min(calls, key=lambda call: call.seconds, default=None)


def _threads_allowed(run: Row) -> int:
    """0 if that is not known, or the plan was not the one for that many threads."""
    request = run["request"]
    if run["kind"] != "run" or request is None or request.get("plan"):
        return 0
    return request.get("threads") or run["result"]["host"]["cores"]

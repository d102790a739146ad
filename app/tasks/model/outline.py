"""What a job holds, and where its time is predicted to go. Nothing here is measured, so every worker agrees."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from gemm.cpu import host
from gemm.plan import Plan, choose, estimate
from gemm.spec import Workload

from ... import memory
from ...errors import from_exception
from ...importers.shapes import Shape
from ...schemas.model_tuning import ModelTuneRequest
from ...schemas.shape_workload import ShapeWorkload, is_cold
from ...settings import Settings
from . import efforts
from .allowance import Allowance, Effort
from .layer import REFUSALS

SEARCH_SHARE = 0.75  # of the budget; the passes get the rest
LEAST_SEARCH_S = 0.15  # once it has started
LEAST_CALLS = 12  # a search that cannot make this many calls shows nothing


@dataclass(frozen=True)
class Entry:
    index: int  # in the request
    shape: Shape
    form: ShapeWorkload
    workload: Workload
    plan: Plan  # the cost model's
    predicted_s: float  # of one call

    @property
    def cold(self) -> bool:
        return self.workload.cold

    @property
    def call(self) -> Effort:
        return efforts.calling(self.predicted_s)

    @property
    def pass_s(self) -> float:
        return self.shape.count * self.predicted_s


@dataclass(frozen=True)
class Group:
    """Shapes that one search serves. The first, which takes the most time, is the one searched."""

    entries: list[Entry]
    weight: float  # its share of the time; every phase counts alike, as decoding is run far more often than a prompt

    def least_s(self, allowance: Allowance) -> float:
        """Of a search that can show anything."""
        entry = self.entries[0]
        start_s = allowance.expected_s(efforts.starting_a_search(entry.workload))
        return start_s + max(LEAST_SEARCH_S, allowance.expected_s(entry.call.times(LEAST_CALLS)))


class Outline:
    """`entries` are the shapes that can run, and `refused` has the reason for each other, by index."""

    def __init__(self, payload: dict[str, Any]) -> None:
        self.request = request = ModelTuneRequest.model_validate(payload)
        cpu = host()
        self.threads = request.threads or cpu.cores
        self.most_bytes = Settings().max_memory_bytes - memory.BASE_BYTES
        self.forms = [request.workload_for(shape) for shape in request.shapes]
        self.refused: dict[int, str] = {}
        workloads: dict[int, Workload] = {}
        weight_bytes: Counter[str] = Counter()
        for index, shape in enumerate(request.shapes):
            try:
                workloads[index] = self.forms[index].workload(shape.problem, self.threads)
                weight_bytes[shape.phase] += shape.count * workloads[index].weight_bytes
            except REFUSALS as error:
                self.refused[index] = str(from_exception(error))
        self.entries: list[Entry] = []
        self.phases: dict[str, list[Entry]] = {}
        for index, warm in workloads.items():
            shape = request.shapes[index]
            workload = replace(warm, cold=is_cold(weight_bytes[shape.phase], cpu))
            plan = choose(workload, cpu)
            self.entries.append(Entry(index, shape, self.forms[index], workload, plan, estimate(workload, plan, cpu)))
            self.phases.setdefault(shape.phase, []).append(self.entries[-1])
        self.pass_budget_s = request.budget_s * (1 - SEARCH_SHARE) / max(len(self.phases), 1)

    def groups(self) -> list[Group]:
        """Heaviest first. Shapes that differ only in M share a search if their M have the same power of two."""
        weights: dict[int, float] = {}
        for entries in self.phases.values():
            seconds = {entry.index: entry.pass_s for entry in entries}
            total = sum(seconds.values()) * len(self.phases)
            weights |= {index: value / total for index, value in seconds.items()}
        alike: dict[tuple[Any, ...], list[Entry]] = {}
        for entry in sorted(self.entries, key=lambda entry: -weights[entry.index]):
            shape = entry.shape
            sizes = (shape.m - 1).bit_length(), shape.n, shape.k, shape.batch, shape.b_matrices
            alike.setdefault((sizes, entry.cold, entry.form.model_dump_json()), []).append(entry)
        groups = [Group(entries, sum(weights[entry.index] for entry in entries)) for entries in alike.values()]
        return sorted(groups, key=lambda group: -group.weight)


def affordable(groups: list[Group], left_s: float, allowance: Allowance) -> list[Group]:
    """The heaviest groups whose least searches fit in two thirds of the time; the rest is left to go by weight."""
    chosen: list[Group] = []
    needed_s = 0.0
    for group in groups:
        if needed_s + (least_s := group.least_s(allowance)) <= left_s * (2 / 3 if chosen else 1):
            chosen.append(group)
            needed_s += least_s
    return chosen


def next_budget_s(groups: list[Group], left_s: float, allowance: Allowance) -> float:
    """For the first of the groups that are left: its least, and its part of what all their leasts leave over."""
    leasts = [group.least_s(allowance) for group in groups]
    share = groups[0].weight / sum(group.weight for group in groups)
    return min(left_s, leasts[0] + max(left_s - sum(leasts), 0) * share)

"""The plans that a search may try, most promising first."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gemm.cpu import Cpu, with_caches
from gemm.isa import kernels
from gemm.plan import choose, tile_of
from gemm.plan.acl import hybrid_n_block
from gemm.plan.cost import Rates, estimate
from gemm.plan.values import Plan, ceil_div
from gemm.spec import Workload
from gemm.spec.errors import BadTypeError, BadValueError

PARAMETERS = {
    "kernel": str, "k_block": int, "n_block": int, "m_block": int, "threads": int,
    "order": str, "pack_a": bool, "prefetch": int,
}  # fmt: skip
CODE_FIELDS = ("kernel", "pack_a", "prefetch")
MAX_COMBINATIONS = 512
PREFETCHES = (0, 256, 1024)
ARM_GEMM_CACHES = {"l1_bytes": 32 << 10, "l2_bytes": 256 << 10}


def checked_values(space: Mapping[str, Any] | None) -> dict[str, list[Any]]:
    """The user's pins and lists, each as a list."""
    if space is None:
        return {}
    if not isinstance(space, Mapping):
        raise BadTypeError("space", f"must map parameters to values, not be {type(space).__name__}")
    values = {}
    for name, given in space.items():
        if name not in PARAMETERS:
            raise BadValueError("space", f"has no parameter {name!r}; it has {', '.join(PARAMETERS)}")
        listed = given if isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) == 1 else [given]
        if not 0 < len(listed[: MAX_COMBINATIONS + 1]) <= MAX_COMBINATIONS:
            raise BadValueError(f"space.{name}", f"must list 1 to {MAX_COMBINATIONS} values")
        plain = [value.item() if isinstance(value, np.generic) else value for value in listed]
        least = 0 if name == "prefetch" else 1
        for value in plain:
            if type(value) is not PARAMETERS[name]:
                raise BadValueError(f"space.{name}", f"takes {PARAMETERS[name].__name__} values, not {value!r}")
            if type(value) is int and not least <= value < 2**31:
                raise BadValueError(f"space.{name}", f"must be from {least} to {2**31 - 1}, not {value}")
        values[name] = list(dict.fromkeys(plain))
    if (count := math.prod(map(len, values.values()))) > MAX_COMBINATIONS:
        raise BadValueError("space", f"lists {count} combinations; the most is {MAX_COMBINATIONS}")
    return values


def even_blocks(size: int, least: int, *, fine: bool) -> list[int]:
    """Blocks that cut `size` into 1, 2, 4, 8... equal parts; if `fine`, also into 3, 6, 12..."""
    counts = [2**power for power in range(size.bit_length())]
    if fine:
        counts += [3 * count for count in counts]
    return sorted({ceil_div(size, count) for count in counts if count == 1 or size // count >= least}, reverse=True)


def take_turns(queues: Iterable[Iterable[Plan]]) -> Iterator[Plan]:
    return (plan for turn in itertools.zip_longest(*queues) for plan in turn if plan)


@dataclasses.dataclass
class Space:
    """Every plan passes through `gemm.plan.choose`, so it is legal, and equal plans are recognised as equal."""

    workload: Workload
    cpu: Cpu
    rates: Rates | None = None
    values: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)  # from checked_values

    def __post_init__(self) -> None:
        self.problem, self.threads = self.workload.problem, self.workload.threads or self.cpu.cores
        if max(self.values.get("threads", [1])) > self.threads:
            raise BadValueError("space.threads", f"must not exceed the op's threads, {self.threads}")
        self._predicted: dict[Plan, float] = {}
        self.model = self._choose({})
        combinations = [dict(zip(self.values, row, strict=True)) for row in itertools.product(*self.values.values())]
        listed = {self._choose(combination): combination for combination in combinations}
        self.listed = self._ranked(listed)
        self.default = self.model if self.model in listed else self.listed[0]
        self._pins = listed[self.default]

    def predict(self, plan: Plan) -> float:
        """Remembered, since a kernel that fails its first-use check can no longer be looked up."""
        if plan not in self._predicted:
            self._predicted[plan] = estimate(self.workload, plan, self.cpu, self.rates)
        return self._predicted[plan]

    def allows(self, plan: Plan) -> bool:
        return self.vary(plan) == plan

    def baselines(self) -> dict[str, Plan]:
        """Other blocking rules, on the kernel and threads of the cost model's plan."""
        ours = {"kernel": self.model.kernel, "threads": self.model.threads}
        built_in = self._choose(ours, rule="arm_gemm", cpu=with_caches(self.cpu, **ARM_GEMM_CACHES))
        symmetric = self.workload.encoding.zero_points == "none"
        n_block = hybrid_n_block(
            self.problem, tile_of(self.model, self.cpu, self.workload.encoding), self.model.threads, symmetric
        )
        return {
            "arm_gemm": built_in,
            "arm_gemm_real_caches": self._choose(ours, rule="arm_gemm"),
            "acl_hybrid": self._choose({"n_block": n_block}, base=built_in),
            "model": self.model,
        }

    def steps_to(self, plan: Plan) -> tuple[Plan, Plan]:
        """The cost model's plan for the threads of `plan`, and for its threads and code."""
        if plan.threads == self.model.threads:
            threaded = self.model
        else:
            threaded = self._choose({"kernel": self.model.kernel, "threads": plan.threads})
        if code_of(plan) == code_of(threaded):
            return threaded, threaded
        return threaded, self._choose({name: getattr(plan, name) for name in (*CODE_FIELDS, "threads")})

    def seeds(self) -> list[Plan]:
        """What the user listed, then the cost model's plan for each kernel and for each thread count."""
        tiles = self._ranked(self._choose(self._pins | {"kernel": name}) for name in self._kernels())
        threads = self._ranked(self._choose(self._pins | {"threads": count}) for count in self._thread_counts())
        return list(dict.fromkeys([*self.listed, *take_turns([tiles, threads])]))

    def grid(self, plan: Plan, *, fine: bool) -> list[Plan]:
        """`plan` with each k block and each n block."""
        return self._ranked(
            self.vary(plan, k_block=k_block, n_block=n_block)
            for k_block in self._k_blocks(fine)
            for n_block in self._n_blocks(plan, fine)
        )

    def around(self, plan: Plan) -> Iterator[Plan]:
        """Changes to `plan`. The kinds of change take turns, so one that the cost model misjudges is tried early."""
        orders = self.values.get("order", ("rows", "columns"))
        kinds: list[list[dict[str, Any]]] = [
            [{"n_block": size} for size in self._n_blocks(plan, fine=False)],
            [{"k_block": size} for size in self._k_blocks(fine=False)],
            [{"m_block": size, "order": order} for size in self._m_blocks(plan) for order in orders],
            [{"pack_a": packed} for packed in self.values.get("pack_a", (True, False))]
            + [{"prefetch": distance} for distance in self.values.get("prefetch", PREFETCHES)]
            + [{"threads": count} for count in self._thread_counts()],
            [{"kernel": name} for name in self._kernels()],
        ]
        queues = [self._ranked((self.vary(plan, **change) for change in kind), but=plan) for kind in kinds]
        yield from take_turns(queues)
        yield from self.grid(plan, fine=False)
        yield from self._ranked(
            self.vary(plan, m_block=m_block, n_block=n_block, order=order)
            for m_block in self._m_blocks(plan)[::2]
            for n_block in self._n_blocks(plan, fine=False)
            for order in orders
        )
        yield from self.grid(plan, fine=True)

    def vary(self, plan: Plan, **changes: Any) -> Plan:
        """`plan` with some fields changed, and any that the user listed moved to the nearest listed value."""
        fields = {name: getattr(plan, name) for name in PARAMETERS} | changes
        for name, listed in self.values.items():
            wanted = fields[name]
            if wanted not in listed:
                nearest = listed if isinstance(wanted, str) else sorted(listed, key=lambda v: abs(v - wanted))
                fields[name] = nearest[0]
        return self._choose(fields, base=plan)

    def _choose(self, overrides: dict[str, Any], cpu: Cpu | None = None, **how: Any) -> Plan:
        workload = dataclasses.replace(self.workload, cold=False)  # as an untuned op plans, which cannot know
        plan = choose(workload, cpu or self.cpu, overrides=overrides, **how)
        one_way = plan.n_block >= self.problem.n or plan.m_block >= self.problem.batch * self.problem.m
        if one_way and overrides and "order" not in self.values:  # both orders are then the same walk
            plan = dataclasses.replace(plan, order=self.model.order)
        # Only the user's own values deserve a warning that they were rounded.
        warnings = tuple(text for text in plan.warnings if any(name in text for name in self.values))
        return dataclasses.replace(plan, source=how.get("rule", "tuned" if overrides else "model"), warnings=warnings)

    def _ranked(self, plans: Iterable[Plan], but: Plan | None = None) -> list[Plan]:
        return sorted((plan for plan in dict.fromkeys(plans) if plan != but), key=self.predict)

    def _kernels(self) -> Sequence[str]:
        usable = [kernel.name for kernel in kernels(self.cpu, self.workload.encoding)]
        return [name for name in self.values.get("kernel", usable) if name in usable]

    def _thread_counts(self) -> Sequence[int]:
        return self.values.get("threads") or even_blocks(self.threads, 1, fine=True)

    def _k_blocks(self, fine: bool) -> Sequence[int]:
        return self.values.get("k_block") or even_blocks(self.problem.k, 32 if fine else 64, fine=fine)

    def _n_blocks(self, plan: Plan, fine: bool) -> Sequence[int]:
        return self.values.get("n_block") or even_blocks(
            self.problem.n, tile_of(plan, self.cpu, self.workload.encoding).out_width, fine=fine
        )

    def _m_blocks(self, plan: Plan) -> Sequence[int]:
        rows, height = self.problem.batch * self.problem.m, tile_of(plan, self.cpu, self.workload.encoding).out_height
        return self.values.get("m_block") or [*even_blocks(rows, 2 * height, fine=False), height]


def code_of(plan: Plan) -> tuple[Any, ...]:
    """The fields that need a compile; the others are run-time values."""
    return tuple(getattr(plan, name) for name in CODE_FIELDS)

"""From a rule and the caller's overrides to a legal plan."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

from gemm.cpu import Cpu
from gemm.isa import Kernel, best, find_kernel, usable
from gemm.spec import Workload, checks
from gemm.spec.encoding import INT8, Encoding
from gemm.spec.errors import BadTypeError, BadValueError

from . import arm_gemm
from .model import cheapest
from .row_classes import of_class, refit
from .scratch import scratch_for
from .values import MOST_THREADS, Plan, Tile, round_up

RULES = ("model", *arm_gemm.RULES)
_INTEGER_RANGES = {
    "k_block": (1, 2**31 - 1),
    "n_block": (1, 2**31 - 1),
    "m_block": (1, 2**31 - 1),
    "threads": (1, MOST_THREADS),
    "prefetch": (0, 1 << 20),
}
_SETTABLE = ("kernel", *_INTEGER_RANGES, "order", "pack_a")
# What a plan is reported with. It may be sent back, and decides nothing.
_REPORTED = ("source", "warnings", "tile", "window", "packed_bytes", "scratch_bytes", "working_set")


def choose(
    workload: Workload,
    cpu: Cpu,
    *,
    rule: str = "model",
    overrides: Mapping[str, Any] | Plan | None = None,
    base: Plan | None = None,
) -> Plan:
    """`overrides` come first, then `base`, then the rule."""
    given = checked_overrides(overrides)
    rule = given.pop("rule", rule)
    if rule not in RULES:
        raise BadValueError("rule", f"must be one of {', '.join(RULES)}, not {rule!r}")
    inherited = checked_overrides(base)
    name = given.get("kernel") or inherited.get("kernel")
    kernels = (find_kernel(name, cpu, workload.encoding),) if name else usable(best(cpu, workload.encoding))
    if rule == "model" and not given and not inherited:
        plan = _choose(of_class(workload), cpu, kernels, rule, (), ())
        return refit(plan, next(kernel for kernel in kernels if kernel.name == plan.kernel), workload.problem.rows)
    source = "caller" if given else base.source if base else rule
    plan = _choose(workload, cpu, kernels, rule, tuple(given.items()), tuple(inherited.items()))
    return plan if source == plan.source else dataclasses.replace(plan, source=source)


@functools.lru_cache(maxsize=1024)
def _choose(
    workload: Workload,
    cpu: Cpu,
    kernels: tuple[Kernel, ...],
    rule: str,
    given: tuple[tuple[str, Any], ...],
    inherited: tuple[tuple[str, Any], ...],
) -> Plan:
    problem, n_multiple = workload.problem, workload.n_multiple
    if len(kernels) > 1 and (given or rule != "model"):  # blocks are counted in tiles, so the tile comes first
        kernels = (find_kernel(choose(workload, cpu).kernel, cpu, workload.encoding),)
    fixed: dict[str, Any] = {}
    warnings: list[str] = []
    if rule != "model":
        blocking = arm_gemm.blocking(rule, problem, Tile.of(kernels[0]), cpu.l1_bytes, cpu.l2_bytes)
        fixed = {"k_block": blocking.k_block, "n_block": blocking.n_block, "order": "rows"}
        warnings += blocking.warnings
    fixed |= dict(inherited) | dict(given)
    fixed.pop("kernel", None)
    for field, total, multiple in (
        ("k_block", problem.k, kernels[0].isa.layout.k_span),
        ("n_block", problem.n, math.lcm(kernels[0].out_width, n_multiple)),
        ("m_block", problem.m * problem.batch, kernels[0].out_height),
    ):
        if (block := fixed.get(field)) is not None:
            fixed[field] = round_up(min(block, total), multiple)
            if block < total and block % multiple and field in dict(given):
                warnings.append(
                    f"{field} {block} is not a multiple of {multiple}, and was rounded up to {fixed[field]}."
                )
    if not kernels[0].can_read_a_in_place and fixed.pop("pack_a", True) is False:
        warnings.append(f"pack_a is true, since {kernels[0].name} needs A in a layout of its own.")
    own, used = best(cpu).name, kernels[0].isa.name
    if own != used and used == best(cpu, workload.encoding).name:
        warnings.append(f"{own} has no kernels for weights with group scales, so those of {used} run.")
    plan = cheapest(workload, cpu, kernels, fixed)
    return dataclasses.replace(plan, warnings=tuple(warnings)) if warnings else plan


def checked_overrides(overrides: Mapping[str, Any] | Plan | None) -> dict[str, Any]:
    """The fields that decide something, and `rule` if it is there."""
    if overrides is None:
        return {}
    if isinstance(overrides, Plan):
        overrides = vars(overrides)
    if not isinstance(overrides, Mapping):
        raise BadTypeError("plan", f"must be a Plan or a dict of its fields, not {type(overrides).__name__}")
    given = {field: v for field, v in overrides.items() if v is not None and field not in _REPORTED}
    for field, value in given.items():
        if field in _INTEGER_RANGES:
            given[field] = checks.integer(f"plan.{field}", value, *_INTEGER_RANGES[field])
        elif field not in (*_SETTABLE, "rule"):
            raise BadValueError(f"plan.{field}", f"is not a field of a plan, which has {', '.join(_SETTABLE)}")
        elif not isinstance(value, bool if field == "pack_a" else str):
            raise BadTypeError(
                f"plan.{field}", f"must be {'true or false' if field == 'pack_a' else 'text'}, not {value!r}"
            )
    if given.get("order", "rows") not in ("rows", "columns"):
        raise BadValueError("plan.order", f"must be rows or columns, not {given['order']!r}")
    if given.get("rule", "model") not in RULES:
        raise BadValueError("plan.rule", f"must be one of {', '.join(RULES)}, not {given['rule']!r}")
    return given


def tile_of(plan: Plan, cpu: Cpu, encoding: Encoding = INT8) -> Tile:
    return Tile.of(find_kernel(plan.kernel, cpu, encoding))


def describe(workload: Workload, plan: Plan, cpu: Cpu) -> dict[str, Any]:
    """The plan, with what follows from it. `working_set` is the bytes that should stay in each cache."""
    problem, kernel = workload.problem, find_kernel(plan.kernel, cpu, workload.encoding)
    layout, tile = kernel.isa.layout, Tile.of(kernel)
    packed_bytes = layout.packed_bytes(problem.multi, problem.k, problem.n)
    scratch = scratch_for(kernel, plan, problem.k)
    held_bytes = scratch.nbytes - (scratch.sums_at - scratch.spare_at)  # spare room is only used in passing
    held_columns = plan.n_block if plan.order == "rows" else tile.out_width
    return plan.to_dict() | {
        "tile": dict(vars(tile)),
        "window": list(arm_gemm.window(problem, tile, plan.n_block)),
        "packed_bytes": packed_bytes,
        "scratch_bytes": scratch.nbytes * plan.threads,
        "working_set": {
            "l1_bytes": sum(kernel.method.operand_bytes(kernel, plan.k_block)),
            "l2_bytes": held_bytes + layout.column_bytes(plan.k_block) * held_columns,
            "l3_bytes": packed_bytes + scratch.nbytes * plan.threads,
        },
    }

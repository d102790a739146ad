"""Refusing a request from its sizes alone, before anything is allocated."""

from gemm.pack.file import MOST_K
from gemm.plan.values import round_up
from gemm.spec import Problem

from .errors import refusal
from .settings import Settings

PADDING = 64  # no kernel pads N or K to a larger multiple
COLD_COPIES_BYTES = 512 << 20  # the most that a cold timing spends on copies of the weights


def check(settings: Settings, limit: str, field: str, value: float, status: int = 422) -> None:
    """Refuse `field` if `value` is past the setting named `limit`."""
    if value > (most := getattr(settings, limit)):
        message = f"{value:,} is past the limit of {most:,} (GEMMTUNE_{limit.upper()})"
        raise refusal(field, message, status, limit={"name": limit, "value": value, "most": most})


def check_dimensions(settings: Settings, problem: Problem, threads: int | None = None) -> None:
    """For a product that is only planned."""
    for name in ("m", "n", "k", "batch", "multi"):
        check(settings, "max_dimension", name, getattr(problem, name))
    check(settings, "max_threads", "threads", threads or 1)


def check_product(settings: Settings, problem: Problem, threads: int | None = None, cold: bool = False) -> None:
    """For a product that will be run."""
    check_dimensions(settings, problem, threads)
    if problem.k > MOST_K:
        raise refusal("k", f"must be at most {MOST_K:,} to be run, so that a column's sum fits int32")
    check(settings, "max_macs", "m × n × k × batch × multi", problem.macs)
    copies = COLD_COPIES_BYTES if cold else 0
    check(settings, "max_memory_bytes", "memory for m, n, k, batch and multi", memory_bytes(problem) + copies)


def packed_bytes_at_most(problem: Problem) -> int:
    return problem.multi * round_up(problem.n, PADDING) * (round_up(problem.k, PADDING) + 4)


def memory_bytes(problem: Problem) -> int:
    """A; B, packed B and a copy of it; and C, its reference and two of an epilogue's values, at four bytes each."""
    rows = problem.multi * problem.batch * problem.m
    return rows * (problem.k + 16 * problem.n) + 3 * packed_bytes_at_most(problem)

"""Refusing a request from its sizes alone, before anything is allocated."""

from gemm.plan.values import Problem, round_up

from .errors import refusal
from .settings import Settings

PADDING = 64  # no kernel pads N or K to a larger multiple


def check(settings: Settings, limit: str, field: str, value: float, status: int = 422) -> None:
    """Refuse `field` if `value` is past the setting named `limit`."""
    if value > (most := getattr(settings, limit)):
        raise refusal(field, f"{value:,} is past the limit of {most:,} (GEMMTUNE_{limit.upper()})", status)


def check_dimensions(settings: Settings, problem: Problem, threads: int | None = None) -> None:
    """For a product that is only planned."""
    for name in ("m", "n", "k", "batch", "multi"):
        check(settings, "max_dimension", name, getattr(problem, name))
    check(settings, "max_threads", "threads", threads or 1)


def check_product(settings: Settings, problem: Problem, threads: int | None = None) -> None:
    """For a product that will be run."""
    check_dimensions(settings, problem, threads)
    check(settings, "max_macs", "m × n × k × batch × multi", problem.macs)
    check(settings, "max_memory_bytes", "memory for m, n, k, batch and multi", memory_bytes(problem))


def packed_bytes_at_most(n: int, k: int, multi: int) -> int:
    return multi * round_up(n, PADDING) * (round_up(k, PADDING) + 4)


def memory_bytes(problem: Problem) -> int:
    """A, B, packed B and two Cs, and the reference's float64 copies of one product's operands and sums."""
    m, n, k = problem.m, problem.n, problem.k
    rows = problem.multi * problem.batch * m
    return rows * (k + 8 * n) + 2 * packed_bytes_at_most(n, k, problem.multi) + 8 * (k * n + m * k + 3 * m * n)

"""Refusing a request from its sizes alone, before anything is allocated."""

from gemm.cpu import host
from gemm.pack import MOST_K
from gemm.spec import Encoding, Problem
from gemm.steps import Epilogue

from . import memory
from .errors import refusal
from .settings import Settings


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


def check_memory(settings: Settings, what: str, nbytes: int, status: int = 422) -> None:
    """`nbytes` is all that the request makes, by the counts in `memory`."""
    check(settings, "max_memory_bytes", f"memory for {what}", memory.BASE_BYTES + nbytes, status)


def check_product(
    settings: Settings,
    problem: Problem,
    threads: int | None = None,
    cold: bool = False,
    *,
    steps: Epilogue | None = None,
    a_dtype: str | None = None,
    encoding: Encoding = memory.BYTES,
    m_block: int | None = None,
    other_bytes: int = 0,
) -> None:
    """For a product that will be run. `m_block` is the largest that a plan may have, unless the cost model chooses."""
    check_dimensions(settings, problem, threads)
    if problem.k > MOST_K:
        raise refusal("k", f"must be at most {MOST_K:,} to be run, so that a column's sum fits int32")
    check(settings, "max_macs", "m × n × k × batch × multi", problem.macs)
    nbytes = memory.of_product(problem, steps or Epilogue(), a_dtype or "int8", encoding) + other_bytes
    nbytes += memory.of_scratch(problem, max(threads or 1, host().cores), m_block, encoding)
    nbytes += memory.of_sweep() + memory.of_packed(problem, encoding) if cold else 0
    check_memory(settings, "m, n, k, batch and multi", nbytes)

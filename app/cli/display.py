"""Figures and tables for a terminal."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from rich import box
from rich.console import Console
from rich.table import Table

from ..schemas.host import Caches
from ..schemas.plan import PlanReply
from ..schemas.problem import Sizes

WIDTH_OF_A_PIPE = 160


def console(stderr: bool = False) -> Console:
    """Text is printed as it is: a name from a file must not be read as markup."""
    shown = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not shown.is_terminal:
        shown.width = WIDTH_OF_A_PIPE
    return shown


def say(*lines: str) -> None:
    for line in lines:
        console().print(_printable(line), soft_wrap=True)


def table(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    shown = Table(box=box.SIMPLE_HEAD, show_header=header is not None, show_edge=False, pad_edge=False)
    for title in header or ("", ""):
        shown.add_column(title, overflow="fold")
    for row in rows:
        shown.add_row(*(_printable(str(cell)) for cell in row))
    console().print(shown)


def _printable(text: str) -> str:
    """An imported record could hold a terminal's escape sequences."""
    return "".join(character if character.isprintable() else "?" for character in text)


def seconds(value: float) -> str:
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{value * scale:.4g} {unit}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def when(iso: str) -> str:
    """In this machine's time zone, which it names."""
    return f"{datetime.fromisoformat(iso).astimezone():%Y-%m-%d %H:%M %Z}"


def size(nbytes: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if nbytes >= scale:
            return f"{nbytes / scale:.4g} {unit}"
    return f"{nbytes:.0f} B"


def sizes(problem: Sizes) -> str:
    counts = [f", {name} {count}" for name in ("batch", "multi") if (count := getattr(problem, name)) > 1]
    return f"{problem.m}x{problem.n}x{problem.k}{''.join(counts)}"


def caches(cpu: Caches) -> str:
    return f"L1 {size(cpu.l1_bytes)}, L2 {size(cpu.l2_bytes)}, L3 {size(cpu.l3_bytes) if cpu.l3_bytes else 'none'}"


def blocks(plan: PlanReply) -> str:
    return f"k {plan.k_block}, n {plan.n_block}, m {plan.m_block}"

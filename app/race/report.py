"""What a race found, as the JSON that is sent in. It holds neither the machine's name nor its user's."""

import platform
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from statistics import geometric_mean

from pydantic import Field

from gemm.cpu import host
from gemm.plan import Rates

from ..schemas.base import Reply
from ..schemas.host import Measured, Processor, describe_cpu, describe_rates
from ..schemas.plan import PlanReply
from .peers import PEERS
from .shapes import Shape

FORMAT = 1
EXACT_WITHIN = 1  # output steps from exact arithmetic, which is what a rule of rounding may cost


class PeerTime(Reply):
    name: str
    median_s: float
    ratio: float = Field(description="Its time over ours, within each round: above 1, gemmtune is faster")
    error_steps: int = Field(description="Its greatest distance from exact arithmetic")

    def __str__(self) -> str:
        return f"{self.ratio:.2f} ({self.name}{f', off by {self.error_steps}' * (self.error_steps > EXACT_WITHIN)})"


class Row(Reply):
    shape: Shape = Field(description="M, N and K")
    threads: int = Field(description="The most that each contestant could use")
    plan: PlanReply
    median_s: float
    untuned_s: float = Field(description="Of the cost model's own plan")
    predicted_s: float = Field(description="For `plan`, from the measured rates. It leaves out the call from Python.")
    gops: float
    error_steps: int
    peers: list[PeerTime]
    absent: dict[str, str] = Field(description="The peers that did not run, and why")

    @property
    def is_right(self) -> bool:
        return self.error_steps <= EXACT_WITHIN

    def fastest_peer(self, *, exact: bool) -> PeerTime | None:
        admitted = (peer for peer in self.peers if not exact or peer.error_steps <= EXACT_WITHIN)
        return min(admitted, key=lambda peer: peer.ratio, default=None)


class Machine(Processor):
    system: str
    l2_sharers: int
    measured: Measured | None
    versions: dict[str, str]

    @classmethod
    def this(cls, rates: Rates) -> "Machine":
        cpu = host()
        packages = ("gemmtune", "llvmlite", "numpy", *(library.packages[0] for library in PEERS.values()))
        versions = {name: found for name in packages if (found := _version(name))}
        return cls(
            **dict(describe_cpu(cpu)),
            system=platform.platform(),
            l2_sharers=cpu.l2_sharers,
            measured=describe_rates(rates),
            versions={"python": platform.python_version()} | versions,
        )


class Report(Reply):
    format: int = FORMAT
    machine: Machine
    tune_s: float
    rounds: int
    rows: list[Row]


def mean_ratios(rows: Sequence[Row]) -> list[float | None]:
    """To the fastest exact peer and to the fastest of all, over the rows that have one."""
    sides = ([peer.ratio for row in rows if (peer := row.fastest_peer(exact=exact))] for exact in (True, False))
    return [geometric_mean(ratios) if ratios else None for ratios in sides]


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None

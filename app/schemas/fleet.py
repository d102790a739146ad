"""The fleet's workers, and the result of a job that ran on several kinds of them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from .base import Reply
from .host import Host, Measured

FleetCpu = Annotated[
    str | None,
    Field(
        max_length=100,
        description='Run on the fleet: a `kind` from /v1/workers, the name of a CPU that one kind has, or "all"',
    ),
]


class FleetWorker(Reply):
    id: str
    kind: str = Field(pattern=r"^[a-z0-9-]+$", description="Shared by machines whose timings stand for each other's")
    host: Host
    version: str = Field(description="Of gemmtune")
    started_at: str
    job: str | None = Field(description="The job that it works on")
    measured: Measured | None = Field(default=None, description="From a tuning's probe in the last day")


class Workers(Reply):
    fleet: bool = Field(description="Whether the service has a broker")
    items: list[FleetWorker]


class KindFailure(Reply):
    kind: str
    error: str


class MachinesResult(Reply):
    """Of a job that asked for all kinds of worker."""

    kind: Literal["machines"]
    machines: list[dict[str, Any]] = Field(description="For each kind, the result that a job for it alone would have")
    failures: list[KindFailure]

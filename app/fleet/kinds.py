"""Which machines are alike, and which of them a job asks for."""

import contextlib
import re
from collections.abc import Sequence

from gemm.cpu import preset
from gemm.tune.machine import digest

from ..errors import refusal
from ..schemas.fleet import FleetWorker
from ..schemas.host import Host

ALL = "all"


def kind_of(host: Host) -> str:
    """Such as neoverse-n1-4c-3fa2. The last part stands for the features, the instruction set and the caches."""
    alike = host.model_dump(exclude={"name", "cache_source"})
    return f"{_slug(host.cpu)[:48].rstrip('-') or 'cpu'}-{host.cores}c-{digest(alike)[:4]}"


def means_all(cpu: str) -> bool:
    return _slug(cpu) == ALL


def kinds_for(cpu: str, workers: Sequence[FleetWorker]) -> list[str]:
    """The kinds that a request's `cpu` means: all, one by its own name, or the only one that has this CPU."""
    present = sorted({worker.kind for worker in workers})
    if not present:
        raise refusal("cpu", f"no worker has {cpu!r}: the fleet has no workers; start one with `gemmtune worker`")
    if means_all(cpu):
        return present
    name = _usual_name(cpu)
    found = sorted({each.kind for each in workers if each.kind == _slug(cpu) or _usual_name(each.host.cpu) == name})
    if not found:
        raise refusal("cpu", f"no worker has {cpu!r}; ask for {', '.join(present)} or {ALL}")
    if len(found) > 1:
        raise refusal("cpu", f"workers of several kinds have {cpu!r}; ask for {', '.join(found)} or {ALL}")
    return found


def _usual_name(cpu: str) -> str:
    with contextlib.suppress(ValueError):
        cpu = preset(cpu).name
    return _slug(cpu)


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", re.sub(r"\((r|tm)\)", "", text.lower())))

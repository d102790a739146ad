"""Which machines are alike, and which of them a job asks for."""

import contextlib
import re
from collections.abc import Sequence

from gemm.cpu import Cpu, is_same_cpu, preset
from gemm.tune import digest

from ..errors import refusal
from ..schemas.fleet import FleetWorker
from ..schemas.host import Host

ALL = "all"
# Stored jobs and users' scripts name kinds, so a new field of Host must not change them.
_ALIKE = {"cpu", "arch", "isa", "features", "cores", "l1_bytes", "l2_bytes", "l3_bytes"}


def kind_of(host: Host) -> str:
    """Such as neoverse-n1-4c-3fa2. The last part stands for the features, the instruction set and the caches."""
    alike = host.model_dump(include=_ALIKE)
    return f"{_slug(host.cpu)[:48].rstrip('-') or 'cpu'}-{host.cores}c-{digest(alike)[:4]}"


def means_all(cpu: str) -> bool:
    return _slug(cpu) == ALL


def kinds_for(cpu: str, workers: Sequence[FleetWorker]) -> list[str]:
    """The kinds that a request's `cpu` means: all, or the only one that calls itself so or is that preset."""
    present = sorted({worker.kind for worker in workers})
    if not present:
        raise refusal("cpu", f"no worker has {cpu!r}: the fleet has no workers; start one with `gemmtune worker`")
    if means_all(cpu):
        return present
    known = _preset_or_none(cpu)
    name = _slug(known.name if known else cpu)
    found = sorted(
        {
            each.kind
            for each in workers
            if name in (each.kind, _slug(each.host.cpu)) or (known and is_same_cpu(vars(each.host), known))
        }
    )
    if not found:
        raise refusal("cpu", f"no worker has {cpu!r}; ask for {', '.join(present)} or {ALL}")
    if len(found) > 1:
        raise refusal("cpu", f"workers of several kinds have {cpu!r}; ask for {', '.join(found)} or {ALL}")
    return found


def _preset_or_none(name: str) -> Cpu | None:
    with contextlib.suppress(ValueError):
        return preset(name)
    return None


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", re.sub(r"\((r|tm)\)", "", text.lower())))

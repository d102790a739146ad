"""This machine."""

from typing import Annotated

from fastapi import Query, Request

from gemm import isa
from gemm.cpu import host
from gemm.plan import Rates
from gemm.tune.calibration import stored_rates

from .. import limits, memory
from ..schemas.host import HostReply, describe_rates, this_host
from .routing import TheService, new_router

router = new_router("machines")


@router.get("/host")
async def read_host(
    request: Request,
    service: TheService,
    measure: Annotated[bool, Query(description="Probe the peak and bandwidths, unless that was done today")] = False,
) -> HostReply:
    """The CPU, its instruction sets and caches, and its measured rates."""
    rates = stored_rates()
    if measure and rates is None:
        limits.check_memory(service.settings, "measure", memory.of_sweep())
        rates = Rates(**await service.call("probe", {}, request))
    return HostReply(
        **dict(this_host()),
        isas=[each.name for each in isa.available(host())],
        kernels=[kernel.name for kernel in isa.kernels(host())],
        measured=describe_rates(rates),
    )

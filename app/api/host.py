"""This machine."""

from typing import Annotated

from fastapi import Query

from gemm import isa
from gemm.cpu import host
from gemm.plan.cost import Rates
from gemm.tune.calibration import stored_rates

from ..schemas.host import HostReply, Measured, this_host
from .routing import TheService, new_router

router = new_router("machines")


@router.get("/host")
async def read_host(
    service: TheService,
    measure: Annotated[bool, Query(description="Probe the peak and bandwidths, unless that was done today")] = False,
) -> HostReply:
    """The CPU, its instruction sets and caches, and its measured rates."""
    rates = stored_rates()
    if measure and rates is None:
        rates = Rates(**await service.call("probe", {}))
    return HostReply(
        **dict(this_host()),
        isas=[each.name for each in isa.available(host())],
        kernels=[kernel.name for kernel in isa.kernels(host())],
        measured=None if rates is None else _measured(rates),
    )


def _measured(rates: Rates) -> Measured:
    return Measured(
        peak_gops=2 * rates.macs_per_s / 1e9,
        l2_bytes_per_s=rates.l2_bytes_per_s,
        l3_bytes_per_s=rates.l3_bytes_per_s,
        memory_bytes_per_s=rates.memory_bytes_per_s,
    )

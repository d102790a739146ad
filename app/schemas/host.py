"""The machine that measures."""

import functools
import socket
from importlib.metadata import version

from pydantic import Field

from gemm import isa
from gemm.cpu import Cpu, host
from gemm.plan import Rates

from .base import Reply


class Caches(Reply):
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int = Field(description="0 if there is none")


class Processor(Caches):
    cpu: str
    arch: str
    isa: str = Field(description="The instruction set whose kernels are used")
    features: list[str]
    cores: int = Field(description="That this process may use")
    cache_source: str = Field(description="sysfs, sysctl, preset, caller, or default where none could be found")
    # None from a worker or a stored result of version 0.1.0.
    llvm_name: str | None = Field(default=None, description="LLVM's name for the kind of core")
    vector_bits: int | None = Field(default=None, description="Of SVE, RISC-V V or HVX; 0 without them")
    streaming_bits: int | None = Field(default=None, description="Of SME; 0 without it")


class Host(Processor):
    name: str = Field(description="The machine's host name")
    version: str | None = Field(default=None, description="Of the gemmtune that ran there; null from the first release")


class Measured(Reply):
    """One core's rates, from a short probe."""

    peak_gops: float = Field(description="Of a loop that stays in registers")
    l2_bytes_per_s: float
    l3_bytes_per_s: float
    memory_bytes_per_s: float
    shared_memory_bytes_per_s: float | None = Field(default=None, description="Of all usable cores together")


class HostReply(Host):
    isas: list[str] = Field(description="All that this machine can run, best first")
    kernels: list[str]
    measured: Measured | None = Field(description="From a probe in the last day, if there was one")


def describe_cpu(cpu: Cpu) -> Processor:
    return Processor(
        cpu=cpu.name,
        arch=cpu.arch,
        isa=isa.best(cpu).name,
        features=sorted(cpu.features),
        cores=cpu.cores,
        l1_bytes=cpu.l1_bytes,
        l2_bytes=cpu.l2_bytes,
        l3_bytes=cpu.l3_bytes,
        cache_source=cpu.cache_source,
        llvm_name=cpu.llvm_name,
        vector_bits=cpu.vector_bits,
        streaming_bits=cpu.streaming_bits,
    )


def describe_rates(rates: Rates | None) -> Measured | None:
    if rates is None:
        return None
    return Measured(
        peak_gops=2 * rates.macs_per_s / 1e9,
        l2_bytes_per_s=rates.l2_bytes_per_s,
        l3_bytes_per_s=rates.l3_bytes_per_s,
        memory_bytes_per_s=rates.memory_bytes_per_s,
        shared_memory_bytes_per_s=rates.shared_memory_bytes_per_s,
    )


@functools.cache
def _version() -> str:
    return version("gemmtune")


def this_host() -> Host:
    return Host(name=socket.gethostname(), version=_version(), **dict(describe_cpu(host())))

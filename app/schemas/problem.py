"""The sizes of a product, and the CPU that it is meant for."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from gemm.cpu import Cpu, host, parse_size, preset, with_caches
from gemm.spec import Problem

from ..errors import blaming
from .base import Body, Positive, Reply


def _bytes(value: object) -> object:
    return parse_size(value) if isinstance(value, str) else value


_Size = Annotated[int, Field(ge=0, le=1 << 40)]
CacheSize = Annotated[
    _Size,
    BeforeValidator(_bytes, json_schema_input_type=_Size | str),
    Field(description='Bytes, or text such as "64 KiB". 0 means unknown, and keeps the CPU\'s own.'),
]


class Target(Body):
    """The CPU to plan for. What is left out comes from the host."""

    cpu: str | None = Field(default=None, max_length=100, description="A preset's name, as /v1/cpus lists them")
    l1_bytes: CacheSize | None = None
    l2_bytes: CacheSize | None = None
    l3_bytes: CacheSize | None = None

    @property
    def names_target(self) -> bool:
        return self.cpu is not None or any((self.l1_bytes, self.l2_bytes, self.l3_bytes))

    def target_cpu(self) -> Cpu:
        with blaming("cpu"):
            cpu = host() if self.cpu is None else preset(self.cpu)
            return with_caches(cpu, self.l1_bytes, self.l2_bytes, self.l3_bytes)


class ProblemRequest(Target):
    """C[multi, batch, m, n] = A[multi, batch, m, k] × B[multi, k, n]."""

    m: Positive
    n: Positive
    k: Positive
    batch: Positive = 1
    multi: Positive = 1

    def problem(self) -> Problem:
        return Problem(self.m, self.n, self.k, self.batch, self.multi)


class Sizes(Reply):
    m: int
    n: int
    k: int
    batch: int
    multi: int

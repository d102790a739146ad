"""The one signature that every generated op has.

    void kernel(const int64 *args, void *scratch, int64 begin, int64 end, int64 resumed)

It does the work items from `begin` up to `end`, and neither allocates nor starts threads. `scratch` belongs to the
calling thread and is aligned to 128 bytes. `resumed` is nonzero when it still holds what this invocation left there.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from .function import Function, Module
from .target import Target
from .types import F32, I64, PTR, Type
from .value import Value

ENTRY_POINT = "kernel"


class Spec(Protocol):
    """A frozen description of one piece of code. Its `repr` is its key in the code cache."""

    @property
    def target(self) -> Target: ...

    def build(self) -> Module: ...


@dataclass(frozen=True)
class Args:
    """A kernel's arguments. Each takes the next 64-bit slot when it is first named."""

    block: Value
    prefix: str = ""

    def within(self, prefix: str) -> "Args":
        return Args(self.block, self.prefix + prefix)

    def pointer(self, name: str) -> Value:
        return self._read(name, PTR)

    def integer(self, name: str, kind: Type = I64) -> Value:
        return self._read(name, kind)

    def real(self, name: str) -> Value:
        return self._read(name, F32)

    def _read(self, name: str, kind: Type) -> Value:
        f, name = self.block.f, self.prefix + name
        if name not in f.module.fields:
            f.module.fields.append(name)
        # Every target is little-endian, so a narrower value is at the start of its slot.
        return f.emit(kind, f"load {kind}, {self.block + 8 * f.module.fields.index(name)}")


class Entry(NamedTuple):
    f: Function
    args: Args
    scratch: Value
    begin: Value
    end: Value
    resumed: Value


def entry_point(module: Module) -> Entry:
    f = module.function(ENTRY_POINT, [PTR, PTR, I64, I64, I64], public=True)
    block, scratch, begin, end, resumed = f.parameters
    return Entry(f, Args(block), scratch, begin, end, resumed)

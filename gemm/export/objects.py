"""A bundle's object files, and the C that fills their arguments."""

import dataclasses
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gemm.cpu import Cpu
from gemm.ir import ENTRY_POINT, Spec
from gemm.isa import Isa
from gemm.runtime import compiler
from gemm.runtime.invocation import slot_value

from .hexagon import with_float_target


@dataclass(frozen=True)
class Object:
    symbol: str
    fields: tuple[str, ...]
    code: bytes
    has_qfloat: bool

    @property
    def path(self) -> str:
        return f"objects/{self.symbol}.o"

    def in_c(self, arguments: Mapping[str, Any], varying: Mapping[str, str], items: int = 0) -> "CLaunch":
        """An argument is the C expression in `varying`, or else the number that the engine would pass."""
        for name in set(self.fields) - varying.keys():
            if not isinstance(arguments.get(name), numbers.Real):
                raise NotImplementedError(f"bundles have no source for the kernel's argument {name}")
        slots = [(name, varying.get(name) or str(slot_value(arguments[name]))) for name in self.fields]
        return CLaunch(self, slots, items)


@dataclass(frozen=True)
class CLaunch:
    code: Object
    slots: list[tuple[str, str]]  # each argument's name and C expression
    items: int


class Objects:
    """Compiles each distinct piece of code once."""

    def __init__(self, bundle_name: str, triple: str, cpu: Cpu, scalar_floats: bool) -> None:
        self._bundle_name, self._triple, self._cpu, self._scalar_floats = bundle_name, triple, cpu, scalar_floats
        self.by_spec: dict[str, Object] = {}
        self.needs: set[str] = set()

    def add(self, spec: Spec, isa: Isa) -> Object:
        spec = with_float_target(spec, self._cpu, self._scalar_floats)
        self.needs |= isa.needs | ({"qfloat"} if spec.target.has_qfloat else set())
        if (key := repr(spec)) not in self.by_spec:
            module, symbol = spec.build(), f"{self._bundle_name}_code{len(self.by_spec)}"
            module.target = dataclasses.replace(module.target, triple=self._triple)
            next(function for function in module.functions if function.name == ENTRY_POINT).name = symbol
            self.by_spec[key] = Object(
                symbol, tuple(module.fields), compiler.object_code(module), spec.target.has_qfloat
            )
        return self.by_spec[key]


def address(pointer: str) -> str:
    return f"ADDRESS({pointer})"

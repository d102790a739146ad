"""Functions and modules of LLVM IR, written as text.

llvmlite's own builder has no scalable vectors and no target attributes, which SVE, SME and RISC-V V need.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from .target import Target
from .types import F16, F32, I64, PTR, VOID, Type
from .value import Operand, Value

CACHE_LINE = 64  # bytes that one prefetch fetches, at least


class Module:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.functions: list[Function] = []
        self.declarations: dict[str, str] = {}  # top-level lines by name, such as constant tables
        self.fields: list[str] = []  # the kernel's arguments, in the order of their 64-bit slots

    def function(
        self, name: str, parameters: Sequence[Type], result: Type = VOID, *, public: bool = False, attributes: str = ""
    ) -> "Function":
        self.functions.append(Function(self, name, parameters, result, public, attributes))
        return self.functions[-1]

    def __str__(self) -> str:
        return "\n".join([*self.declarations.values(), *map(str, self.functions)])


@dataclass
class Loop:
    """`carried` holds this turn's values, `carry` names the next turn's, and `results` holds the last."""

    index: Value
    carried: list[Value]
    following: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)

    def carry(self, *values: Value) -> None:
        self.following = list(values)


class Function:
    """No optimizer runs on the IR: what should happen outside a loop is written outside it."""

    def __init__(
        self, module: Module, name: str, parameters: Sequence[Type], result: Type, public: bool, attributes: str
    ) -> None:
        self.module, self.target, self.name, self.result = module, module.target, name, result
        self.parameters = [Value(self, kind, f"%p{index}") for index, kind in enumerate(parameters)]
        self.public, self._attributes = public, f"{attributes} {self.target.attributes}"
        self._head = ["entry:"]
        self._lines: list[str] = []
        self._names = 0
        self._block = "entry"

    def __str__(self) -> str:
        signature = f"{self.result} @{self.name}({', '.join(map(str, self.parameters))})"
        linkage = "" if self.public else "internal "
        lines = [f"define {linkage}{signature} nounwind {self._attributes} {{", *self._head, *self._lines]
        return "\n".join([*lines, "ret void" if self.result == VOID else "unreachable", "}"])

    def _name(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def write(self, instruction: str) -> None:
        self._lines.append(instruction)

    def emit(self, kind: Type, instruction: str) -> Value:
        value = Value(self, kind, self._name("%v"))
        self.write(instruction if kind == VOID else f"{value.text} = {instruction}")
        return value

    def constant(self, kind: Type, number: float) -> Value:
        text = _literal(kind, number)
        return Value(self, kind, f"splat ({kind.name} {text})" if kind.lanes else text)

    def integer(self, number: Operand) -> Value:
        return number if isinstance(number, Value) else self.constant(I64, number)

    def vector(self, element: Type, numbers: Sequence[float]) -> Value:
        items = ", ".join(f"{element.name} {_literal(element, number)}" for number in numbers)
        return Value(self, element * len(numbers), f"<{items}>")

    def call(self, result: Type, callee: str | Value, *arguments: Value) -> Value:
        """Call an intrinsic, whose type suffix may be left out, a function of this module, or an address."""
        target = f"@{callee}" if isinstance(callee, str) else callee.text
        return self.emit(result, f"call {result} {target}({', '.join(map(str, arguments))})")

    def assembly(self, result: Type, text: str, constraints: str, *arguments: Value, ordered: bool = True) -> Value:
        """Inline assembly; LLVM keeps `ordered` pieces in order. Only the host's is parsed: kernels pass no text."""
        keyword = "asm sideeffect" if ordered else "asm"
        return self.emit(result, f'call {result} {keyword} "{text}", "{constraints}"({", ".join(map(str, arguments))})')

    def stack(self, nbytes: int, align: int = 8, name: str = "") -> Value:
        """Space in this function's frame. Every request with one `name` gets the same space."""
        slot = Value(self, PTR, f"%{name}" if name else self._name("%v"))
        if (line := f"{slot.text} = alloca [{nbytes} x i8], align {align}") not in self._head:
            self._head.append(line)
        return slot

    def prefetch(self, address: Value, level: int = 1) -> None:
        self.write(f"call void @llvm.prefetch.p0({address}, i32 0, i32 {4 - level}, i32 1)")

    def _label(self) -> str:
        return self._name("b")

    def _begin(self, label: str) -> None:
        self.write(f"{label}:")
        self._block = label

    def jump(self, label: str) -> None:
        """Leave a `forever` loop."""
        self.write(f"br label %{label}")
        self._begin(self._label())

    def leave(self, value: Value | None = None) -> None:
        self.write("ret void" if value is None else f"ret {value}")
        self._begin(self._label())

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        inside, after = self._label(), self._label()
        self.write(f"br {condition}, label %{inside}, label %{after}")
        self._begin(inside)
        yield
        self.write(f"br label %{after}")
        self._begin(after)

    @contextmanager
    def forever(self) -> Iterator[str]:
        """Repeats until a jump to the label that it yields."""
        top, after = self._label(), self._label()
        self.write(f"br label %{top}")
        self._begin(top)
        yield after
        self.write(f"br label %{top}")
        self._begin(after)

    @contextmanager
    def loop(
        self, start: Operand, stop: Operand, step: Operand = 1, carry: Sequence[Value] = (), *, nonempty: bool = False
    ) -> Iterator[Loop]:
        """`for index in range(start, stop, step)`, with step > 0. A `nonempty` loop skips the first test."""
        first, before = self.integer(start), self._block
        body, after = self._label(), self._label()
        self.write(f"br label %{body}" if nonempty else f"br {first < stop}, label %{body}, label %{after}")
        self._begin(body)
        position = len(self._lines)
        index, *carried = (Value(self, value.type, self._name("%v")) for value in (first, *carry))
        loop = Loop(index, carried, carried)
        yield loop
        following = index + step
        self.write(f"br {following < stop}, label %{body}, label %{after}")
        phis = [
            f"phi {old.type} [{old.text}, %{before}], [{new.text}, %{self._block}]"
            for old, new in zip((first, *carry), (following, *loop.following), strict=True)
        ]
        self._lines[position:position] = [f"{v.text} = {phi}" for v, phi in zip((index, *carried), phis, strict=True)]
        self._begin(after)
        if nonempty:
            loop.results = loop.following
        else:
            loop.results = [self.emit(value.type, phi) for value, phi in zip(carry, phis[1:], strict=True)]


def _literal(kind: Type, number: float) -> str:
    if not kind.is_float:
        half = 1 << (kind.bits - 1)
        return str((int(number) + half) % (2 * half) - half)
    # LLVM reads every float constant as the bits of a double, which the type must hold exactly.
    code = {F16.name: "e", F32.name: "f"}.get(kind.name, "d")
    (rounded,) = struct.unpack(code, struct.pack(code, number))
    return "0x" + struct.pack(">d", rounded).hex().upper()

"""LLVM's scalar and vector types."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Type:
    """`I32 * 8` is a vector of eight; a scalable vector has `lanes` × vscale."""

    name: str
    bits: int
    lanes: int = 0
    scalable: bool = False

    def __mul__(self, lanes: int) -> "Type":
        return Type(self.name, self.bits, lanes)

    def __str__(self) -> str:
        if not self.lanes:
            return self.name
        return f"<{'vscale x ' * self.scalable}{self.lanes} x {self.name}>"

    @property
    def element(self) -> "Type":
        return Type(self.name, self.bits)

    @property
    def is_float(self) -> bool:
        return self.name in ("half", "float", "double")

    @property
    def nbytes(self) -> int:
        return self.bits * max(self.lanes, 1) // 8

    def of(self, element: "Type") -> "Type":
        """The same shape, with other elements."""
        return replace(self, name=element.name, bits=element.bits)


VOID = Type("void", 0)
PTR = Type("ptr", 64)
I1, I8, I16, I32, I64 = (Type(f"i{bits}", bits) for bits in (1, 8, 16, 32, 64))
F16, F32, F64 = Type("half", 16), Type("float", 32), Type("double", 64)

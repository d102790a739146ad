"""A small typed builder of LLVM IR."""

from .function import CACHE_LINE, Function, Loop, Module
from .kernel import ENTRY_POINT, Args, Entry, Spec, entry_point
from .target import Target
from .types import F16, F32, F64, I1, I8, I16, I32, I64, PTR, VOID, Type
from .value import Operand, Value, join

__all__ = [
    "CACHE_LINE", "ENTRY_POINT", "F16", "F32", "F64", "I1", "I8", "I16", "I32", "I64", "PTR", "VOID",
    "Args", "Entry", "Function", "Loop", "Module", "Operand", "Spec", "Target", "Type", "Value", "entry_point", "join",
]  # fmt: skip

"""The three kinds of function that the loop nest calls. A method that needs its own has a subclass of `Scheme`."""

from dataclasses import dataclass
from typing import ClassVar

from gemm.ir import Args, Module, Value
from gemm.isa import Kernel

from .finish import OutputSpec, RowReader, integer_stage
from .multiply import multiply_function
from .prepare import InputSpec, prepare_function


@dataclass(frozen=True)
class Scheme:
    """Packs A as bytes with one scale for a row, multiplies tile by tile, and finishes int32 sums."""

    kernel: Kernel
    linked: bool = True  # false where the inner functions are compiled apart, and their addresses are arguments

    inner_names: ClassVar[tuple[str, ...]] = ("multiply",)

    def add_inner(self, module: Module, a_in_place: bool, prefetch: int) -> None:
        """Write the functions of `inner_names`. See `multiply_function` for what the nest gives to the first."""
        multiply_function(module, self.kernel, a_in_place, prefetch)

    def add_prepare(self, module: Module, a: InputSpec) -> str:
        """Write a function with the parameters of `prepare_function`, and return its name."""
        return prepare_function(module, self.kernel, a)

    def stage(self, args: Args, first: Value, a: InputSpec, output: OutputSpec) -> RowReader:
        """From sums to what is stored or goes into the epilogue. `first` is the block's index in per-column arrays."""
        return integer_stage(args, first, self.kernel, a, output)

    def inner(self, args: Args, name: str) -> str | Value:
        """What to call for one of `inner_names`."""
        return name if self.linked else args.pointer(name)

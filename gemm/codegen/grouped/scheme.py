"""What the loop nest calls for grouped weights."""

from dataclasses import dataclass

from gemm.ir import F32, Args, Module, Value

from ..chain import Source
from ..finish import OutputSpec, RowReader
from ..prepare import InputSpec
from ..scheme import Scheme
from .multiply import multiply_function
from .prepare import ROW_POWER, prepare_function


@dataclass(frozen=True)
class GroupedScheme(Scheme):
    """Packs A with a scale for each group, and keeps the sums as float32. An output's one array is `bias`."""

    def add_inner(self, module: Module, a_in_place: bool, prefetch: int) -> None:
        multiply_function(module, self.kernel, prefetch)

    def add_prepare(self, module: Module, a: InputSpec) -> str:
        return prepare_function(module, self.kernel, a)

    def stage(self, args: Args, first: Value, a: InputSpec, output: OutputSpec) -> RowReader:
        bias = args.pointer("bias") + first * 4

        def read_row(sums: Value, record: Value) -> Source:
            power = (record + ROW_POWER).load(F32)
            return lambda at, count: (sums + at * 4).load(F32 * count) * power + (bias + at * 4).load(F32 * count)

        return read_row

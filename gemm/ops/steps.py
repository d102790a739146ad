"""A step with no product, as something to call. The elementwise ops and RoPE are fronts for it."""

from collections.abc import Mapping

import numpy as np

from gemm.cpu import host
from gemm.isa import best
from gemm.lower import Arrays, Binding, Bound, Calls, Program, StepNode, TensorType, lower
from gemm.plan.values import MOST_THREADS
from gemm.spec import BadTypeError, checks
from gemm.steps import Step

OUT = "out"


class BoundLoop(Bound):
    """Each call reads the inputs' current contents and fills the output."""

    def __init__(self, binding: Binding) -> None:
        super().__init__(binding)
        program = binding.program
        self.kernel = "_".join(
            [best(host()).name, *(node.step.op for node in program.nodes if isinstance(node, StepNode))]
        )
        self.threads, self.row_block, self.column_block = 1, 1, 1  # of an empty result
        for launch in program.launches:
            self.threads = launch.threads
            self.row_block, self.column_block = (int(launch.arguments[name]) for name in ("row_block", "column_block"))  # type: ignore[arg-type]


class LoneStep:
    """`step` has the result OUT. With an array for that, its operands broadcast to that array's shape."""

    def __init__(self, step: Step) -> None:
        self.step, self.calls = step, Calls(self._lower)

    def __call__(self, inputs: dict[str, np.ndarray], out: np.ndarray | None, threads: int | None) -> np.ndarray:
        arrays = inputs if out is None else inputs | {OUT: out}
        options = threads, type(threads), best(host()).name  # the instruction set can be forced at any time
        return self.calls.find(arrays, options).run((*arrays.values(),))[len(inputs)]

    def bind(self, inputs: Arrays, out: np.ndarray, threads: int | None) -> BoundLoop:
        arrays = {**inputs, OUT: out}
        return BoundLoop(self.calls.compile(arrays, (threads,)).bind((*arrays.values(),)))

    def _lower(self, types: Mapping[str, TensorType], options: tuple[int | None, ...]) -> Program:
        threads = options[0] if options[0] is None else checks.integer("threads", options[0], 1, MOST_THREADS)
        like = OUT if OUT in types and not self.step.table else None
        return lower([StepNode(self.step, like=like, threads=threads)], types, host())


def require_array(field: str, given: object) -> None:
    if not isinstance(given, np.ndarray):
        raise BadTypeError(field, f"must be a NumPy array, not {type(given).__name__}")

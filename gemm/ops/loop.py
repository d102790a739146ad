"""Runs a chain of steps as one threaded loop."""

import ctypes
import dataclasses
import functools
import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gemm import isa
from gemm.codegen.chain import WORTH_ALIGNING
from gemm.codegen.loop import LoopSpec
from gemm.cpu import host
from gemm.ir import ENTRY_POINT, Target
from gemm.plan.values import ceil_div, round_up
from gemm.runtime import Argument, Code, Job, load
from gemm.runtime.job import slot_value
from gemm.runtime.pool import MOST_THREADS
from gemm.spec.checks import integer
from gemm.spec.steps import Step, result_type, rope_step

from .chain_check import compare_outputs, sample_arrays
from .layout import Arrays, Layout, form_of, lay_out
from .operands import check_outputs, check_values

_ITEM_ELEMENTS = 8192  # a work item's operands fit in L2, and it takes far longer than handing it out
_STRIDED_COLUMNS = 256  # so that the rows of an item share the cache lines of a transposed operand
_THREAD_WORK = 32768  # elements × cost; less than this is done before another thread would have begun
_STREAMED_ROW = 1024  # elements; shorter rows would write too many partial cache lines
_MOST_LAYOUTS = 32


@dataclass(frozen=True)
class Launch:
    """A loop's code for a target and its arguments, other than those that `layout.arguments` gives."""

    spec: LoopSpec
    layout: Layout
    arguments: dict[str, int]
    items: int

    @property
    def useful_threads(self) -> int:
        return math.prod(self.layout.rows) * self.layout.columns * self.spec.chain.cost // _THREAD_WORK

    def job(self, code: Code, arrays: dict[str, Argument], threads: int) -> Job:
        return Job(code, self.arguments | arrays, self.items, min(threads, self.useful_threads))


def plan_loop(layout: Layout, target: Target, streams: bool = False) -> Launch:
    *outer, rows = layout.rows
    column_block = _STRIDED_COLUMNS if layout.chain.is_strided and rows > 1 else _ITEM_ELEMENTS
    if layout.rope and layout.rope.head_dim:
        column_block = round_up(_ITEM_ELEMENTS, layout.rope.head_dim)
    row_block = max(1, _ITEM_ELEMENTS // max(1, min(layout.columns, column_block)))
    sizes = {f"rows{axis}": size for axis, size in enumerate(layout.rows)}
    sizes |= {"columns": layout.columns, "row_block": row_block, "column_block": column_block}
    sizes |= {"row_blocks": ceil_div(rows, row_block), "column_blocks": ceil_div(layout.columns, column_block)}
    items = math.prod(outer) * sizes["row_blocks"] * sizes["column_blocks"]
    spec = LoopSpec(target, dataclasses.replace(layout.chain, streams=streams), len(layout.rows))
    return Launch(spec, layout, layout.strides | sizes, items)


def _should_stream(layout: Layout, inputs: Arrays, outputs: Arrays) -> bool:
    """An x86 core reads each line before it writes it, which is wasted on an output that will not stay in cache.

    L3 is shared with other cores and other data, so only half of it is counted on.
    """
    cpu, (out, *_) = host(), outputs.values()
    return (
        cpu.arch == "x86_64"
        and layout.chain.aligns
        and layout.columns >= _STREAMED_ROW
        and out.nbytes + sum(array.nbytes for array in inputs.values()) > max(cpu.l3_bytes // 2, 8 * cpu.l2_bytes)
        and out.flags.aligned
        and not any(np.may_share_memory(out, array) for array in inputs.values())
    )


class BoundLoop(functools.partial[None]):
    """Each call reads the inputs' current contents and fills the outputs."""

    kernel: str  # instruction set and steps, such as avx2_rope_mulf
    threads: int
    row_block: int
    column_block: int
    _keeps: object  # the code and the memory that it reads


class Loop:
    """A chain, for any arrays. `outputs` maps values of the chain to arrays of one shape; inputs broadcast to it."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = tuple(steps)
        rope = rope_step(steps)
        self._turns = rope.inputs[1] if rope else None
        self._known: dict[tuple[object, ...], tuple[Layout, Job]] = {}

    def __call__(self, inputs: Arrays, outputs: Arrays, threads: int | None = None) -> None:
        forms = map(form_of, (*inputs.values(), *outputs.values()))
        key = (isa.best(host()).name, threads, type(threads), *inputs, *outputs, *forms)
        if (known := self._known.get(key)) is None:
            launch, code = self._prepare(inputs, outputs)
            if len(self._known) >= _MOST_LAYOUTS:
                self._known.clear()
            unset = dict.fromkeys(launch.layout.arguments(inputs, outputs), 0)  # so that no array is kept alive
            known = launch.layout, launch.job(code, dict(unset), _thread_count(threads))
            if not launch.spec.chain.streams:  # which depends on addresses too
                self._known[key] = known
        else:
            self._check(inputs, outputs)
        layout, job = known
        job.run_with(layout.arguments(inputs, outputs).items())

    def bind(self, inputs: Arrays, outputs: Arrays, threads: int | None = None) -> BoundLoop:
        inputs, most_threads = dict(inputs), _thread_count(threads)
        launch, code = self._prepare(inputs, outputs)
        layout = launch.layout
        arrays = layout.arguments(inputs, outputs)
        job = launch.job(code, arrays, most_threads)
        if layout.follows_length:
            run = BoundLoop(lambda: job.run_with(layout.frequencies(inputs).items()))
        elif job.threads == 1:
            run = _direct_call(code, launch.arguments | arrays, launch.items, holds_gil=launch.useful_threads < 4)
        else:
            run = BoundLoop(job)
        run.kernel = "_".join([isa.best(host()).name, *(step.op for step in self.steps)])
        run.threads = job.threads
        run.row_block, run.column_block = launch.arguments["row_block"], launch.arguments["column_block"]
        return run

    def plan(self, inputs: Arrays, outputs: Arrays, target: Target | None = None) -> Launch:
        """Checks the arrays, and compiles nothing."""
        shape = next(iter(outputs.values())).shape
        layout = lay_out(self.steps, inputs, outputs, shape)
        self._check(inputs, outputs)
        if target is None:
            return plan_loop(layout, isa.best(host()).target, _should_stream(layout, inputs, outputs))
        return plan_loop(layout, target)

    def _prepare(self, inputs: Arrays, outputs: Arrays) -> tuple[Launch, Code]:
        launch = self.plan(inputs, outputs)
        return launch, load(launch.spec, functools.partial(_check_code, launch.spec))

    def _check(self, inputs: Arrays, outputs: Arrays) -> None:
        check_outputs(inputs, outputs, self._turns)
        check_values(self.steps, inputs)


def _direct_call(code: Code, arguments: dict[str, Argument], items: int, holds_gil: bool) -> BoundLoop:
    """With no Python frame, no pool and no conversion of arguments, a call costs less than one of NumPy's."""
    kernel = (ctypes.PYFUNCTYPE if holds_gil else ctypes.CFUNCTYPE)(None)(code.address(ENTRY_POINT))
    kernel.argtypes = None  # type: ignore[assignment]
    slots, word = array("q", (slot_value(arguments[name]) for name in code.slots)), ctypes.c_void_p.from_param
    run = BoundLoop(kernel, word(slots.buffer_info()[0]), None, None, word(items), None)
    run._keeps = code, slots, arguments
    return run


def run_alone(step: Step, operands: Sequence[np.ndarray]) -> np.ndarray:
    """One step's generated code, on any values. The result has the first operand's shape."""
    out = np.empty(operands[0].shape, result_type(step, [operand.dtype.name for operand in operands]))
    Loop([step])(dict(zip(step.inputs, operands, strict=True)), {step.result: out}, threads=1)
    return out


def _thread_count(threads: int | None) -> int:
    return host().cores if threads is None else integer("threads", threads, 1, MOST_THREADS)


def _check_code(spec: LoopSpec, code: Code) -> None:
    """Runs three rows that are long enough for every loop and tail."""
    chain, rope = spec.chain, rope_step(spec.chain.steps)
    columns = 3 * rope.head_dim if rope and rope.head_dim else WORTH_ALIGNING * chain.aligns + 9 * spec.target.lanes + 7
    shape = (*(2,) * min(spec.row_axes - 1, 3), 3, columns)
    inputs, outputs = sample_arrays(chain, shape)
    layout = lay_out(chain.steps, inputs, outputs, shape, row_axes=spec.row_axes)
    plan_loop(layout, spec.target).job(code, layout.arguments(inputs, outputs), 1)()
    compare_outputs(chain.steps, inputs, outputs, run_alone)

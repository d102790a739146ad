"""A group with its arrays. Making one only plans it; `compile` gives what runs."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.codegen.finish import CHAIN_PREFIX
from gemm.codegen.matmul import output_prefix
from gemm.cpu import host
from gemm.isa import best, find_kernel
from gemm.ops.fused import FusedOutput
from gemm.ops.layout import Arrays
from gemm.ops.loop import Loop
from gemm.ops.matmul import MatMul
from gemm.ops.output import Output
from gemm.ops.planning import checked_job
from gemm.ops.product import Product, problem_of
from gemm.ops.tuning import stored_plan
from gemm.plan import Plan, choose
from gemm.plan.values import round_up
from gemm.runtime import Argument, buffers
from gemm.spec import Dequantize, Workload
from gemm.spec.epilogue import PRODUCT, Epilogue
from gemm.spec.steps import Step

from .forms import activations_of
from .fusion import Branch, Group

Run = Callable[[], None]
Variant = Callable[[MatMul, tuple[Step, ...]], MatMul]  # the op with these steps as its epilogue


class LoopKernel:
    scratch_bytes = 0

    def __init__(self, group: Group, arrays: Arrays, threads: int) -> None:
        self.group, self._threads = group, threads
        self._loop = Loop(group.branches[0].steps)
        self._inputs = {name: arrays[name] for name in group.reads}
        self._outputs = {name: arrays[name] for name in group.results if name in arrays}
        self._launch = self._loop.plan(self._inputs, self._outputs)

    def describe(self) -> dict[str, Any]:
        launch = self._launch
        return {
            "kernel": f"{best(host()).name}_loop",
            "row_block": launch.arguments["row_block"],
            "column_block": launch.arguments["column_block"],
            "threads": max(1, min(self._threads, launch.useful_threads, launch.items)),
        }

    def compile(self) -> Run:
        return self._loop.bind(self._inputs, self._outputs, self._threads)

    def run_with(self, swapped: Arrays) -> None:
        inputs, outputs = ({n: swapped.get(n, a) for n, a in own.items()} for own in (self._inputs, self._outputs))
        self._loop(inputs, outputs, self._threads)


@dataclass(frozen=True)
class _Member:
    """One product of a stack."""

    ops: tuple[MatMul, MatMul]  # with its steps, and as the caller gave it; a winner may be stored for either
    output: Output
    c: np.ndarray
    slots: list[tuple[str, str]]  # a tensor, and an argument that is its address


class ProductKernel:
    def __init__(self, group: Group, arrays: Arrays, variant: Variant) -> None:
        self.group, self._arrays = group, arrays
        # Of the stages that could prepare A, the one that keeps most about its rows.
        lead = max(group.products, key=lambda node: (isinstance(node.op.stage, Dequantize), node.op._output.per_row))
        self._activations = activations_of(lead, arrays)
        self._members = [self._member(branch, variant) for branch in group.branches]
        self._outputs = [(member.output, member.c) for member in self._members]
        self._slots = [(name, field) for field, name in lead.operands.items()]
        for index, member in enumerate(self._members):
            self._slots += ((name, output_prefix(index) + slot) for name, slot in member.slots)
        self._plan = self._choose()
        _, items, scratch = Product(
            find_kernel(self._plan.kernel, host()), self._plan, self._activations, self._outputs
        ).arguments()
        self.scratch_bytes = min(self._plan.threads, items) * round_up(scratch, buffers.ALIGNMENT)

    def describe(self) -> dict[str, Any]:
        fields = ("kernel", "m_block", "n_block", "k_block", "threads", "source")
        return {field: getattr(self._plan, field) for field in fields}

    def compile(self) -> Run:
        self._job, self._plan = checked_job(self._choose, self._activations, self._outputs)
        self._following = [
            (output_prefix(index) + CHAIN_PREFIX, output.layout, rope.inputs[1])
            for index, (output, _) in enumerate(self._outputs)
            if isinstance(output, FusedOutput) and output.layout.follows_length and (rope := output.layout.rope)
        ]
        return functools.partial(self.run_with, {}) if self._following else self._job

    def run_with(self, swapped: Arrays) -> None:
        changes: list[tuple[str, Argument]] = [(slot, swapped[name]) for name, slot in self._slots if name in swapped]
        for prefix, layout, positions in self._following:
            name = _unquoted(positions)
            frequencies = layout.frequencies({positions: swapped.get(name, self._arrays[name])})
            changes += ((prefix + slot, value) for slot, value in frequencies.items())
        self._job.run_with(changes)

    def _member(self, branch: Branch, variant: Variant) -> _Member:
        node, arrays = branch.product, self._arrays
        assert node
        *earlier, last = branch.results
        inner = {name: _quoted(name) for name in (*branch.reads, *branch.results)} | {node.name: PRODUCT}
        steps = tuple(
            dataclasses.replace(step, inputs=tuple(inner[name] for name in step.inputs), result=inner[step.result])
            for step in branch.steps
        )
        op, c = variant(node.op, steps), arrays[last]
        if not isinstance(op._output, FusedOutput):
            return _Member((op, node.op), op._output, c, [(last, "c")])
        inputs = {name: arrays[_unquoted(name)] for name in op._output.call_inputs}
        extra = {inner[name]: arrays[name] for name in earlier if name in arrays}
        output = op._output.for_call(self._activations.a, c, None, inputs, extra)
        layout, outer = output.layout, {value: name for name, value in inner.items()}
        pairs = zip(layout.input_names + layout.output_names, layout.chain.inputs + layout.chain.outputs, strict=True)
        return _Member((op, node.op), output, c, [(outer[name], CHAIN_PREFIX + slot.name) for name, slot in pairs])

    def _choose(self) -> Plan:
        op, n = self._members[0].ops[0], sum(member.output.n for member in self._members)
        problem, tuned = problem_of(self._activations.a, n), next(self._winners(n, op.threads), None)
        workload = Workload(problem, n_multiple=self.group.n_multiple, threads=op.threads)
        return choose(workload, host(), overrides=op._overrides, base=tuned)

    def _winners(self, stack_n: int, threads: int) -> Iterator[Plan]:
        """The best match first: for the whole stack, then for its widest product; with the steps, then without."""
        widest = max(self._members, key=lambda member: member.output.n)
        for n in dict.fromkeys((stack_n, widest.output.n)):
            for op in dict.fromkeys(widest.ops):
                plan = stored_plan(op, problem_of(self._activations.a, n), op._overrides)
                if plan and plan.threads <= threads:
                    yield plan


Kernel = LoopKernel | ProductKernel


def with_steps(op: MatMul, steps: Sequence[Step], threads: int) -> MatMul:
    """An op on the same packed weights."""
    if not steps and op.threads <= threads:
        return op
    threads = min(threads, op.threads)
    return MatMul(op.weights, op.stage, op.bias, threads, plan=op._overrides, epilogue=Epilogue(tuple(steps)))


def _quoted(name: str) -> str:
    """Keeps a tensor apart from the names that an epilogue has of its own, such as PRODUCT."""
    return f"'{name}'"


def _unquoted(name: str) -> str:
    return name[1:-1]

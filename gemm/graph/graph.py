"""The graph that users call, and its bound form."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gemm.cpu import host
from gemm.ops.chain_check import expected_values
from gemm.ops.layout import Arrays
from gemm.ops.loop import run_alone
from gemm.plan.values import MOST_THREADS
from gemm.reference.steps import same_values
from gemm.spec import checks
from gemm.spec.errors import BadTypeError, BadValueError

from .forms import Forms, infer
from .kernels import with_steps
from .log import Log, with_times
from .nodes import ProductNode, checked_name, needed_for, parse_nodes
from .schedule import Schedule
from .timing import Comparison, kernel_seconds, race

_MOST_VARIANTS_PER_NODE = 4


class BoundGraph:
    """Each call reads the bound inputs as they are then, and fills `outputs`. One thread may call it at a time."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._runs = schedule.compile()
        self._touched = [{*kernel.group.reads, *kernel.group.results} for kernel in schedule.kernels]

    @property
    def outputs(self) -> dict[str, np.ndarray]:
        return dict(self._schedule.outputs)

    @property
    def log(self) -> Log:
        return self._schedule.log()

    def __call__(self, arrays: Arrays | None = None) -> None:
        """For this run, `arrays` stand in for bound inputs or outputs of the same type, shape and strides."""
        if arrays is None:
            for run in self._runs:
                run()
            return
        self._schedule.check_swap(arrays)
        for kernel, run, touched in zip(self._schedule.kernels, self._runs, self._touched, strict=True):
            if touched.isdisjoint(arrays):
                run()
            else:
                kernel.run_with(arrays)

    def profile(self, budget_s: float = 0.25) -> Log:
        """Runs the graph over and over, and returns the log with each line's median time."""
        return with_times(self.log, kernel_seconds(self._runs, checks.real("budget_s", budget_s)))


class Graph:
    """`nodes`, in any order, are dicts with a `name` for the result, an `op`, and operands that name tensors.

        {"name": "h", "op": gemm.MatMul(b, stage), "a": "x"}
        {"name": "y", "op": "addf", "lhs": "h", "rhs": "residual"}

    A name that no node has is an input. `outputs` names the results to keep: unless given, those that no node reads.
    `threads` is the most that any kernel uses.
    """

    def __init__(
        self, nodes: Sequence[Mapping[str, Any]], outputs: Sequence[str] | None = None, threads: int | None = None
    ) -> None:
        self._nodes = parse_nodes(nodes)
        self.outputs = self._checked_outputs([node["name"] for node in nodes], outputs)
        self._needed = {node.name for node in needed_for(self._nodes, self.outputs)}
        most = MOST_THREADS if threads is None else checks.integer("threads", threads, 1, MOST_THREADS)
        self._loop_threads = host().cores if threads is None else most
        cache = functools.lru_cache(_MOST_VARIANTS_PER_NODE * len(self._nodes))
        self._variant = cache(functools.partial(with_steps, threads=most))

    def __call__(
        self, inputs: Arrays, out: Arrays | None = None, *, fuse: bool = True, max_scratch_bytes: int | None = None
    ) -> dict[str, np.ndarray]:
        """The outputs by name. `out` holds arrays for any of them. Each call plans anew; `bind` does so once."""
        run = self.bind(inputs, out, fuse=fuse, max_scratch_bytes=max_scratch_bytes)
        run()
        return run.outputs

    def bind(
        self, inputs: Arrays, out: Arrays | None = None, *, fuse: bool = True, max_scratch_bytes: int | None = None
    ) -> BoundGraph:
        """Check, fuse, plan and compile once, for many runs. No array is copied."""
        return BoundGraph(self._schedule(inputs, out, fuse, max_scratch_bytes))

    def dry_run(
        self, inputs: Arrays, out: Arrays | None = None, *, fuse: bool = True, max_scratch_bytes: int | None = None
    ) -> Log:
        """The log that `bind` would have. Nothing is compiled, computed or written."""
        return self._schedule(inputs, out, fuse, max_scratch_bytes).log()

    def compare(self, inputs: Arrays, budget_s: float = 0.5, *, max_scratch_bytes: int | None = None) -> Comparison:
        """Times the fused graph against a kernel for each node, in turns."""
        budget_s = checks.real("budget_s", budget_s)
        fused, unfused = map(BoundGraph, [self._schedule(inputs, None, f, max_scratch_bytes) for f in (True, False)])
        fused()
        unfused()
        others = unfused.outputs
        equal = all(same_values(array, others[name]).all() for name, array in fused.outputs.items())
        return race(fused, unfused, budget_s, equal)

    def _reference(self, inputs: Arrays) -> dict[str, np.ndarray]:
        """What a call must return, to the bit (any NaN for a NaN), node by node by the slow reference."""
        forms = self._forms(inputs)
        values = {**inputs, **forms.constants}
        for node in forms.nodes:
            form, operands = forms.values[node.name], node.operands.items()
            if not form.size:
                values[node.name] = form.copy()
            elif isinstance(node, ProductNode):
                keywords: dict[str, Any] = {field: values[name] for field, name in operands}
                values[node.name] = node.op._reference(**keywords)
            else:
                read = {name: values[name] for _, name in operands}
                values[node.name] = np.asarray(expected_values([node.step], read, form.shape, run_alone)[node.name])
        return {name: values[name] for name in self.outputs}

    def _forms(self, inputs: Arrays) -> Forms:
        """Every node is checked, but only those that an output needs are kept."""
        forms = infer(self._nodes, inputs)
        return Forms([node for node in forms.nodes if node.name in self._needed], forms.constants, forms.values)

    def _schedule(self, inputs: Arrays, out: Arrays | None, fuse: bool, max_scratch_bytes: int | None) -> Schedule:
        if not isinstance(fuse, bool | np.bool_):
            raise BadTypeError("fuse", f"must be True or False, not {fuse!r}")
        return Schedule(
            self._forms(inputs),
            inputs,
            self.outputs,
            {} if out is None else out,
            fuse=fuse,
            max_scratch_bytes=max_scratch_bytes,
            loop_threads=self._loop_threads,
            variant=self._variant,
        )

    def _checked_outputs(self, names: list[str], outputs: Sequence[str] | None) -> tuple[str, ...]:
        if outputs is None:
            read = {name for node in self._nodes for name in node.operands.values()}
            return tuple(name for name in names if name not in read)
        if not isinstance(outputs, list | tuple):
            raise BadTypeError("outputs", f"must be a list of names, not {type(outputs).__name__}")
        if not outputs:
            raise BadValueError("outputs", "must name a node")
        for name in {checked_name("outputs", name) for name in outputs}.difference(names):
            raise ValueError(f"outputs: no node is named {name!r}")
        return tuple(dict.fromkeys(outputs))

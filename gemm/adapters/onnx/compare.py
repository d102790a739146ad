"""The optimized model against the original, on this machine: whole, and one call at a time."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from onnx import NodeProto, helper

from gemm.cpu import host
from gemm.tune import Speedup, Timing, in_turns

from .calls import Call
from .graph import Graph, op_of
from .inputs import Arrays, made_up_array
from .products import DEQUANTIZE, QUANTIZE
from .report import Comparison, Difference
from .rewrite import model_with, rewritten
from .sessions import open_session, running, session_options

WHOLE_S, CALL_S = 3.0, 0.2


class Pair:
    """A session of each model. Raises RunError if either cannot run."""

    def __init__(self, before: Path, after: Path, library: Path, threads: int, arrays: Arrays) -> None:
        self._threads, self._arrays = threads, arrays
        with running():
            self._sessions = (
                open_session(before, session_options(threads)),
                open_session(after, session_options(threads, library)),
            )
            self._outputs = [session.run(None, arrays) for session in self._sessions]

    def differences(self) -> list[Difference]:
        outputs = zip(self._sessions[0].get_outputs(), *self._outputs, strict=True)
        return [
            _difference(output.name, before, after)
            for output, before, after in outputs
            if isinstance(before, np.ndarray) and before.dtype.kind in "biuf"
        ]

    def timed(self, before_turn: Callable[[], object] | None = None, budget_s: float | None = None) -> Comparison:
        runs = [[functools.partial(session.run, None, self._arrays)] for session in self._sessions]
        rounds = in_turns(runs, budget_s or WHOLE_S, before_turn=before_turn, overrun=30)
        before, after = (each[:, 0].tolist() for each in rounds)
        speedup = Speedup.of(dict(enumerate(after)), dict(enumerate(before)), 0.95)
        verdict = "faster" if speedup.faster else "slower" if speedup.slower else "not shown to be faster"
        return Comparison(host().name, self._threads, Timing.of(before), Timing.of(after), speedup, verdict)


def _difference(name: str, before: np.ndarray, after: np.ndarray) -> Difference:
    if before.shape != after.shape:  # a later node's shape may depend on values
        return Difference(name, None, None, None)
    if np.array_equal(before, after, equal_nan=True):
        return Difference(name, 0.0, 0.0, 1.0)
    compared = np.isfinite(before) | (before != after)  # a mask's infinities say nothing
    x, y = before[compared].astype(np.float64), after[compared].astype(np.float64)
    with np.errstate(all="ignore"):
        size = np.sqrt((x * x).sum())
        figures = (
            np.abs(x - y).max(),
            np.sqrt(((x - y) ** 2).sum()) / size,
            (x * y).sum() / size / np.sqrt((y * y).sum()),
        )
    return Difference(name, *(float(figure) if math.isfinite(figure) else None for figure in figures))


def call_speedup(call: Call, node: NodeProto, library: Path, threads: int, folder: Path) -> float | None:
    """Over a model of just the nodes that the call replaces. None if the sample run did not reach it."""
    part, arrays = _part(call)
    if part is None:
        return None
    source, paths = call.graph.source, (folder / "part.onnx", folder / "call.onnx")
    source.save(rewritten(part, {dataclasses.replace(call, graph=part): node}), paths[1])
    source.save(model_with(source.model, part.proto), paths[0])
    return Pair(*paths, library, threads, arrays).timed(budget_s=CALL_S).speedup.median


def _part(call: Call) -> tuple[Graph | None, Arrays]:
    graph, tables = call.graph, {maker.output[0] for maker in call.makers}
    given = {tensor.name for tensor in call.inputs} | {name for maker in call.makers for name in maker.input}
    made = [tensor.name for tensor in call.outputs]
    if call.a.dtype == "int8":  # on x86, ONNX Runtime has a fast kernel only between whole pairs of Q and DQ
        if (quantizer := graph.producer(call.a.name)) and op_of(quantizer) in QUANTIZE:
            given = given - {call.a.name} | set(quantizer.input) - {""}
        readers = [graph.only_reader(name, *DEQUANTIZE) for name in made]
        made = [reader.output[0] if reader else name for name, reader in zip(made, readers, strict=True)]
    forms = {name: graph.seen.get(name) for name in sorted(given - tables) if graph.constant(name) is None}
    arrays = {name: made_up_array(name, form.dtype, form.shape) for name, form in forms.items() if form}  # type: ignore[arg-type]
    if len(arrays) < len(forms):
        return None, arrays
    nodes, constants = _makers_of(made, graph, arrays)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in arrays.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in made]
    tensors = [tensor for name in constants if (tensor := graph.initializer(name))]
    return Graph(helper.make_graph(nodes, "part", inputs, outputs, tensors), graph.source, graph.seen), arrays


def _makers_of(outputs: Sequence[str], graph: Graph, given: Arrays) -> tuple[list[NodeProto], list[str]]:
    """The nodes between the given values and the outputs, in order, and the other values that they read."""
    nodes: list[NodeProto] = []
    others: list[str] = []
    known = {"", *given}

    def visit(name: str) -> None:
        if name in known:
            return
        node = graph.producer(name)
        known.update(node.output if node else [name])
        if node is None:
            others.append(name)
            return
        for each in node.input:
            visit(each)
        nodes.append(node)

    for name in outputs:
        visit(name)
    return nodes, others

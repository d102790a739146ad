"""Loads a launch's code. New code is first compared with the reference, on a small case with every tail."""

import dataclasses
import functools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from gemm.codegen.chain import SOURCE, WORTH_ALIGNING
from gemm.codegen.loop import LoopSpec
from gemm.codegen.matmul import MatMulSpec
from gemm.codegen.quantize import DIVIDED_SCALE
from gemm.cpu import host
from gemm.isa import Kernel
from gemm.plan.values import round_up
from gemm.reference import same_values
from gemm.runtime import Address, Code, Invocation, WrongResultError, buffers, load
from gemm.spec.checks import BYTE_RANGES
from gemm.steps import Step, apply_step, step_agrees

from .fusion import Branch, Group
from .invocations import invocation_of
from .layer import byte_type
from .loop import loop_launch
from .lowering import lower
from .nodes import Node, ProductNode, StepNode
from .product import product_launch
from .program import Launch
from .samples import sample_chain
from .tensors import Arrays, TensorType, Types


class WrongKernelError(WrongResultError):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(f"kernel {kernel.name} disagrees with the reference")
        self.kernel = kernel


def checked_invocation(launch: Launch, arrays: Arrays) -> Invocation:
    if isinstance(spec := launch.spec, LoopSpec):
        return invocation_of(launch, load(spec, functools.partial(_check_loop, spec)), {}, arrays)
    inner = load(spec.inner, check=None)  # it is checked with each piece of code that calls it
    functions = {name: Address(inner, name) for name in spec.inner.names}
    code = load(dataclasses.replace(spec, whole=False), functools.partial(_check_product, launch, spec, functions))
    return invocation_of(launch, code, functions, arrays)


def expected_values(
    nodes: Sequence[Node], inputs: Arrays, types: Types, wanted: Collection[str]
) -> dict[str, np.ndarray]:
    """What the nodes must give, to the bit (any NaN for a NaN), one by one by the slow reference.

    An approximate step has no single right result, and a later floor or quantize would magnify any tolerance. So it
    is run alone and compared with the reference, and the rest goes on from what it gave.
    """
    values = dict(inputs)
    last_reader = {name: node for node in nodes for name in node.operands.values()}
    for node in nodes:
        result, operands = types[node.name], [values[name] for name in node.operands.values()]
        if not result.size:
            values[node.name] = np.empty(result.shape, result.dtype)
        elif isinstance(node, ProductNode):
            given = {field: _squeezed(values[name]) for field, name in node.operands.items()}
            values[node.name] = node.layer.reference(operands[0], given.get("a_scale"), given.get("a_zero_point"))
        else:
            operands[0] = np.broadcast_to(operands[0], result.shape)
            compute = _run_alone if node.step.definition.error else apply_step
            values[node.name] = np.asarray(compute(node.step, operands))
        for name in {name for name in node.operands.values() if last_reader[name] is node and name not in wanted}:
            del values[name]
    return {name: values[name] for name in wanted}


def _squeezed(array: np.ndarray) -> np.ndarray:
    return array.reshape(()) if array.size == 1 else array


def _run_alone(step: Step, operands: Sequence[np.ndarray]) -> np.ndarray:
    arrays = dict(zip(step.inputs, operands, strict=True))
    program = lower([StepNode(step, threads=1)], _types_of(arrays), host())
    result = program.types[step.result]
    out = arrays[step.result] = buffers.empty(result.shape, result.dtype)
    checked_invocation(program.launches[0], arrays)()
    _require_agreement(step, out, operands)
    return out


def _require_agreement(step: Step, got: np.ndarray, operands: Sequence[np.ndarray]) -> None:
    if not step_agrees(step, got, operands):
        raise WrongResultError(f"the generated code for {step.op} disagrees with the reference")


def _types_of(arrays: Arrays) -> dict[str, TensorType]:
    return {name: TensorType.of(name, array) for name, array in arrays.items()}


def _is_right(group: Group, arrays: Arrays, types: Types) -> bool:
    nodes = [node for branch in group.branches for node in branch.nodes]
    stored = [name for name in group.results if name in arrays]
    expected = expected_values(nodes, {name: arrays[name] for name in group.reads}, types, stored)
    return all(same_values(arrays[name], expected[name]).all() for name in stored)


def _with_results(group: Group, arrays: Arrays) -> Types:
    """Of a value that is never stored, only the shape counts."""
    shapes = {name: branch.shape for branch in group.branches for name in branch.results}
    return {name: TensorType.dense("float32", shape) for name, shape in shapes.items()} | _types_of(arrays)


def _check_loop(spec: LoopSpec, code: Code) -> None:
    """Runs three rows that are long enough for every loop and tail."""
    chain, n_multiple = spec.chain, max(step.n_multiple for step in spec.chain.steps)
    columns = 3 * n_multiple if n_multiple > 1 else WORTH_ALIGNING * chain.aligns + 9 * spec.target.lanes + 7
    shape = (*(2,) * min(spec.row_axes - 1, 3), 3, columns)
    steps, arrays = sample_chain(chain, shape)
    group = Group(0, [Branch(shape, [StepNode(step, threads=1) for step in steps])])
    types = _with_results(group, arrays)
    invocation_of(loop_launch(group, types, set(arrays), host(), spec.row_axes), code, {}, arrays)()
    if len(steps) == 1:
        _require_agreement(steps[0], arrays[steps[0].result], [arrays[name] for name in steps[0].inputs])
    elif not _is_right(group, arrays, types):
        raise WrongResultError(f"the generated code for {'+'.join(s.op for s in steps)} disagrees with the reference")


def _check_product(launch: Launch, spec: MatMulSpec, functions: Mapping[str, Address], code: Code) -> None:
    """Runs two blocks of each kind, with the extreme values; and K as one block, if that takes other code."""
    kernel, rng = spec.kernel, np.random.default_rng(0)
    height, width, layout = kernel.out_height, kernel.out_width, kernel.isa.layout
    a = launch.group.products[0].layer.miniature_a(kernel, spec.a, 4 * height - 1, rng)
    low, high = BYTE_RANGES[byte_type(spec.a.dtype)]
    arrays = {"a": np.asfortranarray(a) if spec.a.strided else a}
    if spec.a.per_row and not spec.a.finds_scale:
        arrays["a_scale"] = rng.uniform(0.5, 2, a.shape[:-1]).astype(np.float32)
        arrays["a_zero_point"] = rng.integers(low, high + 1, a.shape[:-1], np.int32)
        arrays["a_scale"][0, 0, 1] = DIVIDED_SCALE
    operands, group = {name: name for name in arrays}, Group(0)
    for index, (node, output) in enumerate(zip(launch.group.products, spec.outputs, strict=True)):
        n, prefix = 2 * width + layout.width + output.n_tail, f"{index}."
        if output.chain:
            n_multiple = max(step.n_multiple for step in output.chain.steps)
            n = round_up(n, n_multiple) + n_multiple
        layer, shape = node.layer.miniature(kernel, a.shape[-1], n, rng), (*a.shape[:-1], n)
        c = np.zeros(shape, layer.stage.out_type(a.dtype), "F" if output.strided else "C")
        steps, own = sample_chain(output.chain, shape, prefix) if output.chain else ([], {prefix + SOURCE: c})
        arrays |= own
        group.branches.append(Branch(shape, [ProductNode(prefix + SOURCE, layer, operands), *map(StepNode, steps)]))
    assert launch.plan
    blocks: dict[str, Any] = {"m_block": 2 * height, "n_block": math.lcm(2 * width, group.n_multiple), "threads": 1}
    types = _with_results(group, arrays)
    for k_block in (2 * layout.k_span, *[round_up(a.shape[-1], layout.k_span)] * spec.direct):
        for name in arrays.keys() & group.results:
            arrays[name][...] = 0
        plan = dataclasses.replace(launch.plan, k_block=k_block, **blocks)
        invocation_of(product_launch(group, types, set(arrays), host(), plan), code, functions, arrays)()
        if not _is_right(group, arrays, types):
            raise WrongKernelError(kernel)

"""A call in the terms of gemm.export: which kernel is wanted, and what fills the members of its C structs."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.cpu import Cpu
from gemm.export import Bundle, WantedProduct, make_bundle
from gemm.ops import Product as EngineProduct
from gemm.pack import GroupedWeights
from gemm.spec import Problem, Workload
from gemm.spec.stages import stage_from_keywords
from gemm.steps import parse_epilogue

from .calls import BlockWeights, Call, Product, Step, Tensor

# A bundle gives an operand of these names a member of the same name.
_COLUMN_OPERANDS, _VALUE_OPERANDS, _TABLE = ("bias", "scale"), ("residual", "other", "gate"), "weights"

Members = dict[str, np.ndarray | Tensor]  # an array of no axes, or a tensor of one value, is passed as a number


@dataclass(frozen=True)
class Op:
    """Calls that differ only in their stored arrays. They are nodes of one type, and have one kernel."""

    name: str
    calls: tuple[Call, ...]

    @property
    def weight_bytes(self) -> int:
        """Of one call."""
        return sum(product.weights.nbytes for product in self.calls[0].products)


# From an op, a CPU, the threads and whether the weights are cold: the rows to plan for, each with any winner.
Plans = Callable[[Op, Cpu, int, bool], Mapping[int, Mapping[str, Any] | None]]


def _own_bias(product: Product) -> np.ndarray | None:
    """A kernel for weights in blocks adds a bias row itself, in place of a first step."""
    first = product.steps[0] if product.steps and isinstance(product.weights, BlockWeights) else None
    return first.operand if first and first.op == "addf" and isinstance(first.operand, np.ndarray) else None


def _named_steps(call: Call, product: Product) -> list[tuple[Step, str | None]]:
    """Each step of the kernel's, with the name of its operand if that is not compiled in."""
    columns, values = iter(_COLUMN_OPERANDS), iter(_VALUE_OPERANDS)
    siblings = {each.result: f"out{index}" for index, each in enumerate(call.products)}
    named: list[tuple[Step, str | None]] = []
    for step in product.steps[_own_bias(product) is not None :]:
        if isinstance(step.operand, str):
            named.append((step, _TABLE if step.head_dim else siblings.get(step.operand) or next(values)))
        else:
            named.append((step, next(columns) if isinstance(step.operand, np.ndarray) else None))
    return named


def _wanted_alone(call: Call, product: Product, rows: int = 1, **fields: Any) -> WantedProduct:
    epilogue = parse_epilogue(
        [
            {"op": step.op, step.side: name or step.operand, "head_dim": step.head_dim or None}
            for step, name in _named_steps(call, product)
        ]
    )
    weights = product.weights
    problem = Problem(rows, weights.n, weights.k)
    if isinstance(weights, BlockWeights):
        return WantedProduct.of(problem, None, epilogue, call.a.dtype, weights.encoding.name, **fields)
    same = (weights.zero_points == weights.zero_points[0]).all()
    quant: dict[str, Any] = {"b_zero_point": weights.zero_points[0] if same else "per_column"}
    if weights.scales is not None:
        quant["b_scale"] = "per_column"
    if product.quantization:
        quant |= {"c_scale": "per_tensor", "rounding": "onnx", "out_dtype": product.dtype}
    return WantedProduct.of(problem, quant, epilogue, call.a.dtype, weights.values.dtype.name, **fields)


def _wanted(call: Call, rows: int = 1, **fields: Any) -> WantedProduct:
    first, *others = (_wanted_alone(call, product, rows, **fields) for product in call.products)
    return dataclasses.replace(first, stacked=tuple(others))


def _widest(call: Call) -> Product:
    return max(call.products, key=lambda product: product.weights.n)


def workload_of(op: Op, rows: int, threads: int, cold: bool) -> Workload:
    """As in the engine, a stack counts as its widest product, with the columns that work items share out."""
    call = op.calls[0]
    results = {product.result for product in call.products}
    is_pair = any(isinstance(step.operand, str) and step.operand in results for step in call.products[-1].steps)
    n = sum(product.weights.n for product in call.products[is_pair:])
    workload = _wanted_alone(call, _widest(call), rows, threads=threads, cold=cold).workload
    return workload.with_problem(dataclasses.replace(workload.problem, n=n))


def engine_product(op: Op, threads: int) -> EngineProduct:
    """One that has the op's workload, for the tuner to time."""
    call, n = op.calls[0], workload_of(op, 1, threads, cold=False).problem.n
    product = _widest(call)
    weights, epilogue = product.weights, _wanted_alone(call, product).epilogue
    if isinstance(weights, BlockWeights):
        return EngineProduct(GroupedWeights.random(weights.encoding, weights.k, n), threads=threads, epilogue=epilogue)
    columns = np.arange(n) % weights.n
    keywords: dict[str, Any] = {"b_zero_point": weights.zero_points[columns]}
    if weights.scales is not None:
        keywords["b_scale"] = weights.scales[columns]
    if quantization := product.quantization:
        keywords |= {"c_scale": quantization.scale, "c_zero_point": quantization.zero_point, "out_dtype": product.dtype}
        keywords |= {"a_scale": call.a.scale if isinstance(call.a.scale, float) else 1.0, "rounding": "onnx"}
    return EngineProduct(weights.values[:, columns], stage_from_keywords(**keywords), None, threads, epilogue=epilogue)


def _prefix(call: Call, product: Product) -> str:
    return f"out{call.products.index(product)}." if len(call.products) > 1 else ""


def weights_members(call: Call) -> Members:
    return {
        _prefix(call, product) + name: np.asarray(value)
        for product in call.products
        for name, value in _own_weights(call, product).items()
        if value is not None
    }


def _own_weights(call: Call, product: Product) -> dict[str, Any]:
    weights, wanted = product.weights, _wanted_alone(call, product)
    if isinstance(weights, BlockWeights):
        return {**weights.arrays, "block_size": np.int32(weights.block_size), "bias": _own_bias(product)}
    transposed = not weights.values.flags.c_contiguous
    members: dict[str, Any] = {"b": weights.values.T if transposed else weights.values, "b_scales": weights.scales}
    members |= {"transposed": np.uint8(transposed), "bias": weights.bias}
    if wanted.workload.encoding.zero_points != "none":
        members["b_zero_point"] = weights.zero_points[0]
    if wanted.workload.encoding.zero_points == "column":
        members["b_zero_points"] = weights.zero_points
    if quantization := product.quantization:
        members |= {"c_scale": np.float32(quantization.scale), "c_zero_point": np.int32(quantization.zero_point)}
    return members | _members_of_a(call) if wanted.folds_a else members


def _members_of_a(call: Call) -> Members:
    members: Members = {}
    for name, given, dtype in (("a_scale", call.a.scale, np.float32), ("a_zero_point", call.a.zero_point, np.int32)):
        if given is not None:
            members[name] = _tensor(call, given) if isinstance(given, str) else np.array(given, dtype)
    return members


def _tensor(call: Call, name: str, width: int = 0) -> Tensor:
    return next(tensor for tensor in call.inputs if (tensor.name, tensor.width) == (name, width))


def call_members(call: Call) -> Members:
    members: Members = {"a": call.inputs[0]}
    if not _wanted(call).folds_a:
        members |= _members_of_a(call)
    results = {product.result for product in call.products}
    for product in call.products:
        prefix = _prefix(call, product)
        members[f"{prefix}c"] = call.destination(product)
        for step, name in _named_steps(call, product):
            if isinstance(step.operand, np.ndarray):
                members[f"{prefix}{name}"] = step.operand
            elif isinstance(step.operand, str) and step.operand not in results:
                members[f"{prefix}{name}"] = _tensor(call, step.operand, step.head_dim or product.weights.n)
    return members


def ops_of(calls: Sequence[Call]) -> list[Op]:
    alike: dict[object, list[Call]] = {}
    for call in calls:
        alike.setdefault(_signature(call), []).append(call)
    names = ("_".join(str(tensor.width) for tensor in group[0].outputs) for group in alike.values())
    return [
        Op(f"MatMul{index}_k{group[0].inputs[0].width}_n{name}", tuple(group))
        for index, (name, group) in enumerate(zip(names, alike.values(), strict=True))
    ]


def _signature(call: Call) -> object:
    tensors = [*call.inputs, *call.outputs]
    members = [
        (name, tensors.index(value) if isinstance(value, Tensor) else None)
        for name, value in (*weights_members(call).items(), *call_members(call).items())
    ]
    steps = [step.op for product in call.products for step in product.steps]
    return (
        _wanted(call).key,
        call.products[0].least_rank,
        *members,
        *steps,
        *((tensor.dtype, tensor.width) for tensor in tensors),
    )


def is_cold(ops: Sequence[Op], cpu: Cpu) -> bool:
    """Whether the weights are too many to stay in cache from one run to the next."""
    return sum(op.weight_bytes * len(op.calls) for op in ops) > max(cpu.l2_bytes, cpu.l3_bytes)


def bundle_of(
    name: str, cpu: Cpu, ops: Sequence[Op], threads: int, plans: Plans, progress: Callable[[float], object]
) -> Bundle:
    """Its kernels are in the order of `ops`. Each has plans for `threads`, and for a session that has only one."""
    cold = is_cold(ops, cpu)
    wanted = [
        dataclasses.replace(
            _wanted(op.calls[0], rows, threads=count, cold=cold), names=(op.name,), plan=plan, alone=alone
        )
        for op in ops
        for alone, count in ((False, threads), (True, 1))
        for rows, plan in plans(op, cpu, count, cold).items()
    ]
    return make_bundle(name, cpu, wanted, progress=progress, example=False)

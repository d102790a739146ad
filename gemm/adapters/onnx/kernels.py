"""A call in the terms of gemm.export: which kernel is wanted, and what fills the members of its C structs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.cpu import Cpu
from gemm.export import Bundle, WantedProduct, make_bundle
from gemm.ops import Product as EngineProduct
from gemm.spec import Problem
from gemm.spec.stages import stage_from_keywords
from gemm.steps import Epilogue, parse_epilogue

from .calls import ByteWeights, Call, Product, Tensor, UnfitError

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


def require_supported(product: Product) -> None:
    if not isinstance(product.weights, ByteWeights):
        raise UnfitError("bundles have no kernel for weights in blocks")


def _operand_members(product: Product) -> list[str | None]:
    """For each step, the member that holds its operand, if that is not compiled in."""
    columns, values = iter(_COLUMN_OPERANDS), iter(_VALUE_OPERANDS)
    members: list[str | None] = []
    for step in product.steps:
        if isinstance(step.operand, str):
            members.append(_TABLE if step.head_dim else next(values))
        else:
            members.append(next(columns) if isinstance(step.operand, np.ndarray) else None)
    return members


def epilogue_of(product: Product) -> Epilogue:
    return parse_epilogue(
        [
            {"op": step.op, step.side: member or step.operand, "head_dim": step.head_dim or None}
            for step, member in zip(product.steps, _operand_members(product), strict=True)
        ]
    )


def _wanted(product: Product, rows: int = 1, **fields: Any) -> WantedProduct:
    weights = product.weights
    assert isinstance(weights, ByteWeights)
    same = (weights.zero_points == weights.zero_points[0]).all()
    quant: dict[str, Any] = {"b_zero_point": weights.zero_points[0] if same else "per_column"}
    if weights.scales is not None:
        quant["b_scale"] = "per_column"
    if product.quantization:
        quant |= {"c_scale": "per_tensor", "rounding": "onnx", "out_dtype": product.dtype}
    problem = Problem(rows, weights.n, weights.k)
    return WantedProduct.of(problem, quant, epilogue_of(product), product.a.dtype, weights.values.dtype.name, **fields)


def engine_product(op: Op, threads: int) -> EngineProduct:
    """What the tuner times in the op's place."""
    (product,) = op.calls[0].products
    weights, a = product.weights, product.a
    assert isinstance(weights, ByteWeights)
    keywords: dict[str, Any] = {"b_scale": weights.scales, "b_zero_point": weights.zero_points}
    if quantization := product.quantization:
        keywords |= {"c_scale": quantization.scale, "c_zero_point": quantization.zero_point, "out_dtype": product.dtype}
        keywords |= {"a_scale": a.scale if isinstance(a.scale, float) else 1.0, "rounding": "onnx"}
    return EngineProduct(weights.values, stage_from_keywords(**keywords), None, threads, epilogue=epilogue_of(product))


def weights_members(call: Call) -> Members:
    (product,) = call.products
    weights, wanted = product.weights, _wanted(product)
    assert isinstance(weights, ByteWeights)
    transposed = not weights.values.flags.c_contiguous
    members: dict[str, Any] = {
        "b": weights.values.T if transposed else weights.values,
        "transposed": np.uint8(transposed),
    }
    members |= {"bias": weights.bias, "b_scales": weights.scales}
    if wanted.workload.encoding.zero_points != "none":
        members["b_zero_point"] = weights.zero_points[0]
    if wanted.workload.encoding.zero_points == "column":
        members["b_zero_points"] = weights.zero_points
    if quantization := product.quantization:
        members |= {"c_scale": np.float32(quantization.scale), "c_zero_point": np.int32(quantization.zero_point)}
    if wanted.folds_a:
        members |= _members_of_a(call)
    return {name: np.asarray(value) for name, value in members.items() if value is not None}


def _members_of_a(call: Call) -> Members:
    members: Members = {}
    for name, given, dtype in (("a_scale", call.a.scale, np.float32), ("a_zero_point", call.a.zero_point, np.int32)):
        if given is not None:
            members[name] = _tensor(call, given) if isinstance(given, str) else np.array(given, dtype)
    return members


def _tensor(call: Call, name: str, width: int = 0) -> Tensor:
    return next(tensor for tensor in call.inputs if (tensor.name, tensor.width) == (name, width))


def call_members(call: Call) -> Members:
    (product,) = call.products
    members: Members = {"a": call.inputs[0], "c": call.outputs[0]}
    if not _wanted(product).folds_a:
        members |= _members_of_a(call)
    for step, member in zip(product.steps, _operand_members(product), strict=True):
        if member and isinstance(step.operand, str):
            members[member] = _tensor(call, step.operand, step.head_dim or product.weights.n)
        elif member:
            members[member] = np.asarray(step.operand)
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
    products = [(_wanted(product).key, product.least_rank) for product in call.products]
    return *members, *products, *((tensor.dtype, tensor.width) for tensor in tensors)


def bundle_of(
    name: str,
    cpu: Cpu,
    ops: Sequence[Op],
    plans: Callable[[Op], Mapping[int, Mapping[str, Any] | None]],
    threads: int,
    progress: Callable[[float], object],
) -> Bundle:
    """Its kernels are in the order of `ops`. `plans` gives the rows to plan for, each with its winner if it has one."""
    wanted = []
    for op in ops:
        (product,) = op.calls[0].products
        for rows, plan in plans(op).items():
            wanted.append(_wanted(product, rows, names=(op.name,), threads=threads, plan=plan))
    return make_bundle(name, cpu, wanted, progress=progress, example=False)

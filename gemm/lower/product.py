"""Lowers products that share their A, each with its steps, to one launch of the loop nest."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gemm.codegen.finish import CHAIN_PREFIX
from gemm.codegen.matmul import MatMulSpec, output_prefix
from gemm.codegen.prepare import InputSpec, stored_shift
from gemm.cpu import Cpu
from gemm.isa import Kernel, find_kernel
from gemm.plan import Plan
from gemm.plan.scratch import goes_direct, scratch_for
from gemm.plan.values import ceil_div, round_up
from gemm.spec import Dequantize, Problem

from .fusion import Group
from .infer import row_strides
from .layout import lay_out
from .nodes import ProductNode
from .planning import plan_for, workload_of
from .program import Arguments, At, Launch
from .tensors import Shape, TensorType, Types, broadcast_strides

_ROW_AXES = 3  # multi, batch, m


def product_launch(group: Group, types: Types, stored: set[str], cpu: Cpu, plan: Plan | None = None) -> Launch:
    # Of the stages that could prepare A, the one that keeps most about its rows.
    lead = max(group.products, key=lambda node: (isinstance(node.layer.stage, Dequantize), node.layer.per_row))
    a = types[lead.operands["a"]]
    workload = workload_of(group, types)
    plan = plan or plan_for(workload, group.products, cpu)
    kernel = find_kernel(plan.kernel, cpu, workload.encoding)

    arguments, outputs = _a_arguments(lead, types), []
    for index, branch in enumerate(group.branches):
        assert branch.product
        output, own = branch.product.layer.spec(kernel), Arguments()
        if branch.steps:
            results = [name for name in branch.results if name in stored]
            layout = lay_out(branch.steps, types, results, branch.product.name, _ROW_AXES)
            output = dataclasses.replace(output, n_tail=0, chain=layout.chain)
            own = {CHAIN_PREFIX + name: value for name, value in layout.arguments.items()}
        else:
            strided, saturates = types[branch.product.name].is_strided, branch.product.layer.saturates(a.dtype)
            output = dataclasses.replace(output, strided=strided, saturates=saturates)
            own = _tensor_arguments("c", branch.product.name, types)
        outputs.append(output)
        arguments |= {output_prefix(index) + name: value for name, value in own.items()}

    finds_scale = a.dtype.kind == "f" and "a_scale" not in lead.operands
    a_spec = InputSpec(
        dtype=a.dtype.name,
        k_tail=0 if workload.encoding.is_grouped else a.shape[-1] % kernel.isa.layout.k_step,
        strided=a.is_strided,
        row_sums=any(output.b_zero_point != "none" for output in outputs),
        per_row=lead.layer.per_row,
        finds_scale=finds_scale,
    )
    if not plan.pack_a and _can_stay_in_place(a, a_spec, kernel, workload.problem):
        a_spec = dataclasses.replace(a_spec, in_place=True)
    sizes, items, scratch_bytes = size_arguments(
        kernel, plan, workload.problem, [node.layer.n for node in group.products]
    )
    # The kernel itself sees whether K is one block, so that a plan's blocks need no code of their own.
    is_dense = not any(output.strided or (output.chain and output.chain.is_strided) for output in outputs)
    direct = is_dense and goes_direct(kernel, workload, workload.problem.k)
    spec = MatMulSpec(kernel, a_spec, tuple(outputs), plan.prefetch, direct=direct)
    threads, work = min(plan.threads, items), workload.problem.macs
    return Launch(group, spec, {**arguments, **sizes}, items, threads, work, scratch_bytes, workload, plan)


def size_arguments(
    kernel: Kernel, plan: Plan, problem: Problem, widths: Sequence[int]
) -> tuple[dict[str, int], int, int]:
    """The arguments that follow from the sizes and the plan, the count of work items, and one thread's scratch."""
    rows = problem.rows
    if plan.m_block > (padded_rows := round_up(rows, kernel.out_height)):
        plan = dataclasses.replace(plan, m_block=padded_rows)
    scratch, row_blocks, column_blocks = scratch_for(kernel, plan, problem.k), ceil_div(rows, plan.m_block), 0
    arguments = scratch._asdict()
    for index, n in enumerate(widths):
        arguments[output_prefix(index) + "first_block"] = column_blocks
        column_blocks += ceil_div(n, plan.n_block)
    arguments |= {
        "m": problem.m,
        "k": problem.k,
        "rows": rows,
        "m_block": plan.m_block,
        "n_block": plan.n_block,
        "k_block": plan.k_block,
        "row_blocks": row_blocks,
        "column_blocks": column_blocks,
        "rows_first": plan.order == "rows",
    }
    return arguments, problem.multi * row_blocks * column_blocks, scratch.nbytes


def _can_stay_in_place(a: TensorType, spec: InputSpec, kernel: Kernel, problem: Problem) -> bool:
    is_changed = spec.is_float or spec.k_tail or spec.strided or spec.row_sums or stored_shift(kernel, spec.dtype)
    rows_are_even = problem.batch == 1 or a.strides[-3] == problem.m * a.strides[-2]
    return kernel.can_read_a_in_place and rows_are_even and not is_changed


def _a_arguments(node: ProductNode, types: Types) -> Arguments:
    """A, and its scale and zero point: the call's, or else the stage's. A kernel that finds them reads neither."""
    a, stage = types[node.operands["a"]], node.layer.stage
    arguments = _tensor_arguments("a", node.operands["a"], types)
    defaults = {
        "a_scale": np.array(getattr(stage, "a_scale", None) or 1, np.float32),
        "a_zero_point": np.array(0 if a.dtype.kind == "f" else stage.a_zero_point, np.int32),
    }
    for field, default in defaults.items():
        name = node.operands.get(field)
        strides = row_strides(field, name, types[name], a.shape[:-1]) if name else ()
        arguments |= {field: At(name) if name else default, **_strides(field, (*strides, 0))}
    return arguments


def _tensor_arguments(slot: str, name: str, types: Types) -> Arguments:
    return {slot: At(name), **_strides(slot, broadcast_strides(name, types[name], types[name].shape))}


def _strides(slot: str, strides: Shape) -> dict[str, int]:
    """What `codegen.rows.Tensor` reads, for [M, columns], [batch, M, columns] or [multi, batch, M, columns]."""
    axes = zip(("multi", "batch", "row", "column"), (0, 0, 0, *strides)[-4:], strict=True)
    return {f"{slot}.{axis}": stride for axis, stride in axes}

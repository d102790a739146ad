"""Which plan serves a group of products: what the caller fixed, then a winner, then the cost model's choice."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gemm.cpu import Cpu
from gemm.isa import find_kernel
from gemm.plan import Plan, choose, refit
from gemm.plan.row_classes import of_class
from gemm.spec import Problem, Requantize, Workload
from gemm.spec.workload import REQUANTIZE

from .fusion import Group
from .nodes import QUANTIZED, Node, ProductNode, StepNode
from .tensors import Types

PLAN_FIELDS = ("kernel", "k_block", "n_block", "m_block", "threads", "order", "pack_a", "prefetch")


def workload_of(group: Group, types: Types) -> Workload:
    """A stack counts as its widest product, with the columns of all."""
    widest = max(group.branches, key=lambda branch: branch.shape[-1])
    a = types[widest.nodes[0].operands["a"]]
    multi, batch, m, k = (1, 1, *a.shape)[-4:]
    problem = Problem(m, sum(branch.shape[-1] for branch in group.branches), k, batch, multi)
    workload = workload_of_op(widest.nodes, problem, a.dtype, types[widest.results[-1]].dtype)
    return dataclasses.replace(workload, n_multiple=group.n_multiple)


def workload_of_op(nodes: Sequence[Node], problem: Problem, a_dtype: np.dtype, c_dtype: np.dtype) -> Workload:
    """`nodes` are a product and its steps."""
    product, steps = nodes[0], [node.step for node in nodes if isinstance(node, StepNode)]
    assert isinstance(product, ProductNode)
    stage, requantizes_last = product.layer.stage, nodes[-1].name == QUANTIZED
    return Workload(
        problem,
        a_dtype=a_dtype.name,
        encoding=product.layer.encoding,
        stage=REQUANTIZE if requantizes_last else stage.kind,
        rounding=stage.rounding if isinstance(stage, Requantize) else None,
        c_dtype=c_dtype.name,
        steps=tuple(step.title for step in steps[: len(steps) - requantizes_last]),
        n_multiple=math.lcm(*(step.n_multiple for step in steps)),
        threads=product.threads,
    )


def winner_for(workload: Workload, nodes: Sequence[ProductNode]) -> Plan | None:
    """For the whole stack, or else for its widest product. A rule or another kernel brings its own blocks."""
    node = max(nodes, key=lambda node: node.layer.n)
    if "rule" in node.overrides or all(field in node.overrides for field in PLAN_FIELDS):
        return None
    winner = node.winner(workload)
    if winner is None and len(nodes) > 1:
        winner = node.winner(workload.with_problem(dataclasses.replace(workload.problem, n=node.layer.n)))
    return winner if winner and node.overrides.get("kernel", winner.kernel) == winner.kernel else None


def plan_for(workload: Workload, nodes: Sequence[ProductNode], cpu: Cpu) -> Plan:
    overrides, winner = nodes[0].overrides, winner_for(workload, nodes)
    plan = plan_of_class(workload, overrides, winner, cpu)
    if winner or "m_block" in overrides:
        return plan
    return refit(plan, find_kernel(plan.kernel, cpu, workload.encoding), workload.problem.rows)


def plan_of_class(workload: Workload, overrides: Mapping[str, Any], winner: Plan | None, cpu: Cpu) -> Plan:
    """For all row counts of the workload's class, so that a new M is seldom planned."""
    plan = choose(of_class(workload), cpu, overrides=overrides, base=winner)
    return dataclasses.replace(plan, warnings=plan.warnings + winner.warnings) if winner else plan

"""A product and its epilogue as a line of the op log, in the form that /v1/graph gives."""

import dataclasses
from typing import Any

import numpy as np

from gemm import MatMul
from gemm.cpu import host
from gemm.graph.log import Line, Tensor, _op_name
from gemm.plan import Plan, describe
from gemm.spec import Problem, Workload

PLAN_FIELDS = ("kernel", "m_block", "n_block", "k_block", "threads", "source")


def log_of(op: MatMul, problem: Problem, a: np.ndarray, plan: Plan, median_s: float) -> list[dict[str, Any]]:
    """One line, since the steps are fused into the product."""
    described = describe(Workload(problem), plan, host())
    c = np.empty((*a.shape[:-1], problem.n), op._output.out_type(a.dtype))  # never written, so it takes no memory
    named = [_tensor(name, array, "input") for name, array in op._example_inputs(a).items()]
    weights = Tensor("b", op.weights.shape, op.weights.dtype.name, None, True, "packed")
    line = Line(
        name="+".join(["MUL_MAT", *(_op_name(step.op) for step in op._epilogue.steps)]),
        nodes=("c",),
        inputs=(weights, _tensor("a", a, "input"), *named),
        outputs=(_tensor("c", c, "output"),),
        plan={field: described[field] for field in PLAN_FIELDS},
        scratch_bytes=described["scratch_bytes"],
        median_s=median_s,
    )
    return [dataclasses.asdict(line) | {"text": str(line)}]


def _tensor(name: str, array: np.ndarray, buffer: str) -> Tensor:
    return Tensor(name, array.shape, array.dtype.name, array.strides, array.flags.c_contiguous, buffer)

"""The kinds of step that an epilogue or a graph may hold."""

from gemm.steps import DEFAULT_OPERANDS, OPS, OpDef

from ..schemas.steps import StepField, StepKind, StepKinds
from .routing import new_router

router = new_router("steps")


@router.get("/steps")
def list_steps() -> StepKinds:
    """Every kind of step, with its fields. In an epilogue, `lhs` is the result of the step before."""
    return StepKinds(items=[_listed(op) for op in OPS.values()])


def _listed(op: OpDef) -> StepKind:
    operands = [
        StepField(name=name, title=name, kind="operand", required=name not in DEFAULT_OPERANDS, types=list(types))
        for name, types in op.operands.items()
    ]
    options = [StepField.model_validate(option._asdict()) for option in op.options]
    return StepKind(
        op=op.name, title=op.title, exact=op.error is None, results=list(op.results), fields=operands + options
    )

"""Steps: work on each element, or each head, of a tensor. Each kind is one `OpDef`."""

from .epilogue import DEFAULT_OPERANDS, POSITIONS, PRODUCT, Epilogue, operand_array, parse_epilogue, parse_step
from .evaluate import apply_step, step_agrees
from .opdef import OpDef
from .step import MAX_STEPS, OPS, Step, chain_inputs, head_step, result_type, value_checks, value_types

__all__ = [
    "DEFAULT_OPERANDS", "MAX_STEPS", "OPS", "POSITIONS", "PRODUCT", "Epilogue", "OpDef", "Step", "apply_step",
    "chain_inputs", "head_step", "operand_array", "parse_epilogue", "parse_step", "result_type", "step_agrees",
    "value_checks", "value_types",
]  # fmt: skip

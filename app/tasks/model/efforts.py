"""How long each step of a job usually takes, from its sizes. Rough figures serve: an `Allowance` corrects them."""

from gemm.ops import DISTINCT_ROWS
from gemm.spec import Workload

from .allowance import Effort

CALIBRATING = Effort("probing", 0.3)

_COMPILE_S = 0.08
_BIND_S = 1e-3
_PROBE_S, _PROBED_BYTE_S = 0.02, 1e-9
_CALL_S = 2e-6
_COLD_COPIES_S = 0.03
_DRAWN_BYTE_S, _COPIED_BYTE_S = 2e-9, 3e-10
# The NumPy references, by whether the weights have group scales.
_REFERENCE_WEIGHT_S, _REFERENCE_MAC_S = {False: 4e-9, True: 8e-9}, {False: 5e-11, True: 6e-10}
_REFERENCE_STEP_S = 2e-8  # for each value
_ONNX_RUNTIME_S, _ONNX_RUNTIME_BYTE_S = 0.1, 8e-9


def probing(nbytes: int) -> Effort:
    return Effort("probing", _PROBE_S + _PROBED_BYTE_S * nbytes)


def making(workload: Workload) -> Effort:
    """Random operands, the packing of B, and a kernel."""
    problem = workload.problem
    operand_bytes = problem.multi * problem.rows * (problem.k * workload.a_itemsize + problem.n * workload.c_itemsize)
    return Effort("making", _COMPILE_S + _DRAWN_BYTE_S * (workload.weight_bytes + operand_bytes))


def copying(workload: Workload) -> Effort:
    """One more layer of a pass, with weights of its own."""
    return Effort("copying", _BIND_S + _COPIED_BYTE_S * workload.weight_bytes)


def starting_a_search(workload: Workload) -> Effort:
    """All that comes before its first sample, of which the reference that plans are checked against is the most."""
    problem, is_grouped = workload.problem, workload.encoding.is_grouped
    rows = problem.rows if workload.steps else min(problem.rows, DISTINCT_ROWS)
    column_s = problem.k * (_REFERENCE_WEIGHT_S[is_grouped] + rows * _REFERENCE_MAC_S[is_grouped])
    reference_s = problem.multi * problem.n * (column_s + rows * len(workload.steps) * _REFERENCE_STEP_S)
    return Effort("starting a search", making(workload).usual_s + reference_s + workload.cold * _COLD_COPIES_S)


def calling(predicted_s: float) -> Effort:
    return Effort("calling", _CALL_S + predicted_s)


def loading_onnx_runtime(weight_bytes: int) -> Effort:
    return Effort("loading ONNX Runtime", _ONNX_RUNTIME_S + _ONNX_RUNTIME_BYTE_S * weight_bytes)

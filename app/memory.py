"""The most memory that a request makes, in the API's process and the worker's together, from its sizes alone.

bench/memory.py shows the real peaks beside these figures.
"""

import math
from collections.abc import Sequence

import numpy as np

from gemm.cpu import host
from gemm.plan import round_up
from gemm.spec import Encoding, Problem, Workload
from gemm.steps import Epilogue
from gemm.tune.calibration import beyond_caches_bytes

MIB = 1 << 20
BYTES = Encoding()
PADDING = 64  # no kernel pads M, N or K to a larger multiple
BASE_BYTES = 32 * MIB  # compiling, and a piece of a step's reference

_COPIES_OF_A_TENSOR = 7  # that crosses HTTP: its bytes, their join or base64, the array, and both ends of the pipe
_JSON_VALUE_BYTES = 160  # as Python objects, parsed and then validated
_COPIES_OF_B = 5  # as given, packed, and unpacked twice to be checked
_COLUMN_BYTES = 256  # scales, zero points and a bias: as JSON values, and in the forms that kernel and reference take
_ROW_BYTES = 64  # scales, zero points and positions
_QUANTIZING_BYTES = 24  # for each value of a float A, in the reference
_WIDENED_VALUES = 1 << 21  # of A and of B, that the reference holds in float64 at a time
_SUMS_AT_A_TIME = 1 << 18
_SUM_BYTES = 80  # the reference's temporaries for each of them
_HEAD_VALUE_BYTES = 160  # RoPE's reference takes a head whole, and tables its frequencies
_BOUND_CALL_BYTES = 32 << 10  # an op with its programs and arguments
_LONGEST_GROUP = 256


def of_body(nbytes: int, json_values: int = 0) -> int:
    """Of a request or a reply."""
    return _COPIES_OF_A_TENSOR * nbytes + _JSON_VALUE_BYTES * json_values


def of_packed(problem: Problem, encoding: Encoding = BYTES) -> int:
    columns = problem.multi * round_up(problem.n, PADDING)
    if encoding.is_grouped:
        return encoding.nbytes(columns * round_up(problem.k, _LONGEST_GROUP))
    return columns * (round_up(problem.k, PADDING) + 4)


def of_weights(problem: Problem, encoding: Encoding = BYTES) -> int:
    return _COPIES_OF_B * of_packed(problem, encoding) + _COLUMN_BYTES * problem.multi * problem.n


def of_sweep() -> int:
    """Cold copies of weights, or the buffer of a bandwidth probe."""
    return beyond_caches_bytes(host())


def of_yardstick(problem: Problem, cold: bool) -> int:
    return of_packed(problem) + cold * of_sweep()


def of_product(problem: Problem, steps: Epilogue, a_dtype: str, encoding: Encoding = BYTES) -> int:
    """The operands, the result, and the reference with its temporaries."""
    rows, a = problem.multi * problem.rows, np.dtype(a_dtype)
    a_bytes = a.itemsize + (_QUANTIZING_BYTES if a.kind == "f" else 0)
    result_bytes = _bytes_for_each_result(steps) + 4 * encoding.is_grouped  # whose reference joins pieces of C
    arrays = rows * (a_bytes * problem.k + result_bytes * problem.n + _ROW_BYTES)
    widened = sum(min(size * problem.k, max(_WIDENED_VALUES, problem.k)) for size in (problem.rows, problem.n))
    sums = min(problem.rows * problem.n, _SUMS_AT_A_TIME)
    head = max((step.head_dim or 0 for step in steps.steps), default=0)
    return arrays + of_weights(problem, encoding) + 24 * widened + _SUM_BYTES * sums + _HEAD_VALUE_BYTES * head


def _bytes_for_each_result(steps: Epilogue) -> int:
    """C, its reference and where they agree; and the reference keeps each step's value and each input of the call."""
    values = [np.dtype(step.dtype or ("int8" if step.op == "quantize" else "float32")) for step in steps.steps]
    made = {step.result for step in steps.steps} | steps.constants.keys()
    inputs = {name for step in steps.steps for name in step.inputs} - made  # the product is one
    return 4 + 4 + 1 + sum(value.itemsize for value in values) + 4 * len(inputs)


def of_scratch(problem: Problem, threads: int, m_block: int | None, encoding: Encoding = BYTES) -> int:
    """Each thread packs a block of A's rows, at up to two bytes a value, and holds that block's sums.

    It may also hold a strip of grouped weights, decoded.
    """
    rows, n, k = (round_up(size, PADDING) for size in (problem.rows, problem.n, problem.k))
    block = min(rows, round_up(m_block or max(host().l2_bytes // k, 1), PADDING))
    items = problem.multi * math.ceil(problem.rows / 4) * math.ceil(problem.n / 4)
    threads = min(threads, items)
    strip = PADDING * encoding.is_grouped
    return threads * (block + strip) * 2 * k + 4 * n * min(threads * block, 2 * problem.multi * rows)


def of_step(shape: Sequence[int], is_rope: bool) -> int:
    """A step alone: three operands and a result at four bytes a value, and one of them drawn in float64."""
    values = math.prod(max(size, 1) for size in shape)  # an empty x still has positions
    if not is_rope:
        return 24 * values
    head = max(shape[-1], 1) if shape else 1
    return 16 * values + _ROW_BYTES * (values // head) + _HEAD_VALUE_BYTES * head


def of_making(workload: Workload) -> int:
    """While one shape of a model gets its random weights."""
    return of_weights(workload.problem, workload.encoding)


def of_timed_calls(workload: Workload, steps: Epilogue, calls: int) -> int:
    """Of one shape in a timed pass: the weights of each call and their original, and A, C and the steps' inputs."""
    problem = workload.problem
    weights = of_packed(problem, workload.encoding) + _COLUMN_BYTES * problem.multi * problem.n
    row = workload.a_itemsize * problem.k + _bytes_for_each_result(steps) * problem.n
    return (calls + 1) * (weights + _BOUND_CALL_BYTES) + problem.multi * problem.rows * row

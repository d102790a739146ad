"""What is asked for: stages, encodings, steps and workloads; and the errors that refuse it."""

from .encoding import GGUF_ENCODINGS, Encoding
from .errors import BadTypeError, BadValueError, InputError
from .stages import ROUNDINGS, Accumulate, Dequantize, Requantize, Stage, stage_from_keywords
from .workload import Problem, Workload

__all__ = [
    "GGUF_ENCODINGS", "ROUNDINGS", "Accumulate", "BadTypeError", "BadValueError", "Dequantize", "Encoding",
    "InputError", "Problem", "Requantize", "Stage", "Workload", "stage_from_keywords",
]  # fmt: skip

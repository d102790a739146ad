"""What is asked for: stages, encodings, steps and workloads; and the errors that refuse it."""

from .encoding import GGUF_ENCODINGS, Encoding
from .errors import BadTypeError, BadValueError, InputError, in_node
from .formats import GGUF_FORMATS
from .rope import ROPE_KEYWORDS
from .rope_config import layer_rope_step
from .stages import PER_COLUMN_FIELDS, ROUNDINGS, Accumulate, Dequantize, Requantize, Stage, stage_from_keywords
from .workload import Problem, Workload

__all__ = [
    "GGUF_ENCODINGS",
    "GGUF_FORMATS",
    "PER_COLUMN_FIELDS",
    "ROPE_KEYWORDS",
    "ROUNDINGS",
    "Accumulate",
    "BadTypeError",
    "BadValueError",
    "Dequantize",
    "Encoding",
    "InputError",
    "Problem",
    "Requantize",
    "Stage",
    "Workload",
    "in_node",
    "layer_rope_step",
    "stage_from_keywords",
]  # fmt: skip

"""From nodes to a `Program`, and from a program to something that runs.

nodes -> infer (each tensor's type) -> fusion (groups) -> memory (buffers) -> product, loop (launches) -> Program
Program -> check (its code) -> executable (for any arrays) -> binding (for these arrays)
"""

from .binding import Binding, Bound, Ranges
from .calls import Calls
from .check import expected_values
from .executable import Executable
from .grouped_layer import GROUPED_STAGE, GroupedLayer
from .layer import ByteLayer, Layer, byte_encoding
from .log import Log, log_of
from .lowering import lower
from .nodes import PRODUCT_OPERANDS, QUANTIZED, Node, ProductNode, StepNode, epilogue_nodes, own_name
from .places import Places
from .planning import plan_for, workload_of_op
from .program import At, Derived, Launch, Program
from .tensors import Arrays, Stride, TensorType, Types

__all__ = [
    "GROUPED_STAGE", "PRODUCT_OPERANDS", "QUANTIZED", "Arrays", "At", "Binding", "Bound", "ByteLayer", "Calls",
    "Derived", "Executable", "GroupedLayer", "Launch", "Layer", "Log", "Node", "Places", "ProductNode", "Program",
    "Ranges", "StepNode", "Stride", "TensorType", "Types", "byte_encoding", "epilogue_nodes", "expected_values",
    "log_of", "lower", "own_name", "plan_for", "workload_of_op",
]  # fmt: skip

"""What users call, and for the service, what stands behind those fronts."""

from .elementwise import ELEMENTWISE_OPS, bind_elementwise, elementwise
from .graph import Graph, program_of
from .matmul import MatMul, product_of
from .product import Product
from .rope import Rope, bind_rope_with_weights, rope_with_weights
from .steps import LoneStep
from .tuning import checked_a_type, tune
from .workbench import DISTINCT_ROWS, MOST_MACS, Workbench, random_a

__all__ = ["DISTINCT_ROWS",
    "ELEMENTWISE_OPS", "MOST_MACS", "Graph", "LoneStep", "MatMul", "Product", "Rope", "Workbench", "bind_elementwise",
    "bind_rope_with_weights", "checked_a_type", "elementwise", "product_of", "program_of", "random_a",
    "rope_with_weights", "tune",
]  # fmt: skip

"""Which of a model's products become calls, and why the others do not."""

from dataclasses import dataclass

from onnx import NodeProto

from .calls import Call, Product, UnfitError
from .graph import Graph, label
from .products import is_product, read_product
from .stacks import calls_of
from .steps import fuse_steps


@dataclass(frozen=True)
class Left:
    node: str
    op: str
    reason: str

    @classmethod
    def of(cls, node: NodeProto, reason: str) -> "Left":
        return cls(label(node), node.op_type, reason)


def find_calls(main: Graph, *, any_accuracy_level: bool = False) -> tuple[list[Call], list[Left]]:
    calls: list[Call] = []
    left: list[Left] = []
    for graph in main.with_subgraphs():
        products: list[Product] = []
        for node in filter(is_product, graph.nodes):
            try:
                products.append(read_product(graph, node, any_accuracy_level))
            except UnfitError as error:
                left.append(Left.of(node, str(error)))
        taken: set[str] = set()
        for product in reversed(products):  # a node that reads two products goes to the later one
            fuse_steps(graph, product, taken)
        calls += calls_of(graph, products)
    return calls, left

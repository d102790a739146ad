"""Products of one A as one call, which prepares A once: a pair such as gate and up, or a stack such as Q, K and V.

A call's steps read no value of the model but RoPE's tables, from sources that were there before its first product. So
it never waits for its own results, and no operand can broadcast one of them and not another.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from .calls import BlockWeights, Call, Product
from .graph import Graph

MOST_STACKED = 4  # with a table for each, and A with its scale and zero point, that fits MOST_TENSORS in c/model.h


def calls_of(graph: Graph, products: Sequence[Product]) -> Iterator[Call]:
    places = {name: place for place, node in enumerate(graph.nodes) for name in node.output}
    alike: dict[object, list[Product]] = {}
    for product in products:
        alike.setdefault(_shared(product), []).append(product)
    for own in alike.values():
        yield from (Call(graph, group) for group in _groups(own, places))


def _shared(product: Product) -> object:
    weights = product.weights
    kind = weights.encoding if isinstance(weights, BlockWeights) else product.stage
    return product.a, weights.k, kind, product.least_rank


def _operands(product: Product) -> set[str]:
    return {step.operand for step in product.steps if isinstance(step.operand, str) and not step.makers}


def _groups(products: list[Product], places: Mapping[str, int]) -> Iterator[tuple[Product, ...]]:
    start = places[products[0].nodes[0].output[0]]

    def has_tables_ready(product: Product) -> bool:
        makers = (maker for step in product.steps for maker in step.makers)
        return all(places.get(name, -1) < start for maker in makers for name in maker.input)

    free = {product.result: product for product in products if has_tables_ready(product) and not _operands(product)}
    for product in [each for each in products if each.result not in free]:
        operand, *others = _operands(product) or [""]
        if (
            not others
            and operand in free
            and free[operand].weights.n == product.weights.n
            and has_tables_ready(product)
        ):
            yield free.pop(operand), product
        else:
            yield (product,)
    waiting = iter(free.values())
    while stack := tuple(itertools.islice(waiting, MOST_STACKED)):
        yield stack

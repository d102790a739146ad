"""What takes the place of a model's nodes: calls, each of one A and one or more products."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from onnx import NodeProto

from gemm.spec import Encoding

from .graph import Graph


class UnfitError(Exception):
    """Says why a product is left to ONNX Runtime."""


@dataclass(frozen=True)
class Activations:
    """A. Text names a value of the model. The kernel quantizes a float32 A itself."""

    name: str
    dtype: str = "float32"
    scale: float | str | None = None
    zero_point: int | str | None = None


@dataclass(frozen=True, eq=False)
class ByteWeights:
    values: np.ndarray  # int8 or uint8, [K, N]
    zero_points: np.ndarray  # int32, [N]
    scales: np.ndarray | None = None  # float32, [N]; None if the sums themselves are wanted
    bias: np.ndarray | None = None  # int32, [N]

    @property
    def k(self) -> int:
        return self.values.shape[0]

    @property
    def n(self) -> int:
        return self.values.shape[1]

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def __str__(self) -> str:
        return self.values.dtype.name


@dataclass(frozen=True, eq=False)
class BlockWeights:
    """As MatMulNBits has them."""

    k: int
    n: int
    block_size: int
    encoding: Encoding
    arrays: Mapping[str, np.ndarray]  # b, scales and perhaps zero_points

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    def __str__(self) -> str:
        return f"int{self.encoding.bits} in blocks of {self.block_size}"


@dataclass(frozen=True, eq=False)
class Step:
    """One of the engine's steps. Its operand is a number, a constant for each column, or the name of a value."""

    op: str
    operand: float | np.ndarray | str | None = None
    side: str = "rhs"
    head_dim: int = 0  # of RoPE, whose operand is a table of cosines and sines
    makers: tuple[NodeProto, ...] = ()  # new nodes that make the operand


@dataclass(frozen=True)
class Quantization:
    """Of C."""

    scale: float
    zero_point: int
    dtype: str


@dataclass(eq=False)
class Product:
    a: Activations
    weights: ByteWeights | BlockWeights
    nodes: list[NodeProto]  # that it does the work of: the product's own, and then those up to its result
    steps: list[Step] = field(default_factory=list)
    quantization: Quantization | None = None
    least_rank: int = 1  # a constant with more axes than A gives the result as many

    @property
    def result(self) -> str:
        return self.nodes[-1].output[0]

    @property
    def dtype(self) -> str:
        if self.quantization:
            return self.quantization.dtype
        return "int32" if isinstance(self.weights, ByteWeights) and self.weights.scales is None else "float32"

    @property
    def fused(self) -> str:
        """Such as `addf+gelu`."""
        return "+".join([step.op for step in self.steps] + ["quantize"] * bool(self.quantization))

    @property
    def stage(self) -> str:
        """The kernel's. Steps work on floats, and a quantization after them is one more step."""
        if self.dtype == "int32":
            return "accumulate"
        return "requantize" if self.quantization and not self.steps else "dequantize"


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    width: int  # of its last axis; 0 if it is one value


@dataclass(frozen=True, eq=False)
class Call:
    graph: Graph
    products: tuple[Product, ...]

    @property
    def a(self) -> Activations:
        return self.products[0].a

    @property
    def inputs(self) -> list[Tensor]:
        a, made = self.a, {product.result for product in self.products}
        tensors = [Tensor(a.name, a.dtype, self.products[0].weights.k)]
        tensors += [Tensor(a.scale, "float32", 0)] if isinstance(a.scale, str) else []
        tensors += [Tensor(a.zero_point, a.dtype, 0)] if isinstance(a.zero_point, str) else []
        operands = (
            Tensor(step.operand, "float32", step.head_dim or product.weights.n)
            for product in self.products
            for step in product.steps
            if isinstance(step.operand, str) and step.operand not in made
        )
        return [*tensors, *dict.fromkeys(operands)]

    @property
    def outputs(self) -> list[Tensor]:
        return list(dict.fromkeys(map(self.destination, self.products)))

    def destination(self, product: Product) -> Tensor:
        """The result of a pair's first product, if only the second reads it, is kept where the second's will be."""
        first, *others = self.products
        if product is first and len(others) == 1 and others[0].dtype == "float32":
            readers = {reader.output[0] for reader in self.graph.readers(first.result)}
            fused = {node.output[0] for node in others[0].nodes}
            if readers and readers <= fused and first.result not in self.graph.outputs:
                product = others[0]
        return Tensor(product.result, product.dtype, product.weights.n)

    @property
    def makers(self) -> list[NodeProto]:
        nodes = (node for product in self.products for step in product.steps for node in step.makers)
        return list({node.output[0]: node for node in nodes}.values())

    @property
    def rows(self) -> int | None:
        """In the sample run."""
        form = self.graph.seen.get(self.a.name)
        return int(np.prod(form.shape[:-1])) if form and form.shape else None  # type: ignore[arg-type]

"""POST /v1/pack."""

from typing import Literal

from pydantic import Field

from gemm.spec import GGUF_ENCODINGS, GGUF_FORMATS, Encoding, Problem

from ..errors import blaming, refusal
from .base import Body, Label, Positive, examples
from .plan import TileSpec
from .quant import Quant
from .run import b_sizes
from .stored import StoredWeights
from .tensor import FloatTensor, Int8Tensor, Int32Tensor


class PackRequest(Body):
    """Weights to pack once and run many times."""

    model_config = examples(
        {"b": [[1, -1], [2, 0], [3, 1]], "bias": [10, -10], "quant": {"a_scale": 0.5, "b_scale": [0.5, 0.25]}},
        {
            "b": {"dtype": "uint8", "shape": [3, 2], "data": [1, 255, 2, 0, 3, 1]},
            "quant": {"a_zero_point": 128, "b_zero_point": 3},
            "layout": "arm_gemm",
            "tile": {"out_height": 4, "out_width": 16, "k_unroll": 4},
        },
        {"b": {"dtype": "uint8", "shape": [1, 18], "data": [0, 60, *range(16)]}, "encoding": "Q4_0"},
    )

    b: Int8Tensor = Field(
        description="[K, N] or [multi, K, N]. With `encoding`: a GGUF tensor's uint8 [N, bytes in a row], "
        "MatMulNBits' uint8 [N, blocks, bytes in a block], or floats [K, N] to quantize to nbits4-32z or the like."
    )
    encoding: str | None = Field(default=None, max_length=40, description="Such as Q4_K or nbits4-32")
    scales: FloatTensor | None = Field(default=None, description="Of MatMulNBits")
    zero_points: FloatTensor | None = Field(default=None, description="Of MatMulNBits")
    k: Positive | None = Field(default=None, description="Of MatMulNBits, if its last block is not full")
    bias: Int32Tensor | None = Field(default=None, description="[N] or [multi, N]; as {dtype, ...} also float32")
    quant: Quant | None = None
    layout: Literal["native", "arm_gemm"] = Field(
        default="native", description="arm_gemm also returns that library's buffer"
    )
    tile: TileSpec | None = Field(default=None, description="Of the arm_gemm buffer; 4 × 16 × 4 unless given")
    label: Label | None = None

    @property
    def grouped_encoding(self) -> Encoding | None:
        with blaming("encoding"):
            return named if self.encoding and (named := Encoding.named(self.encoding)).is_grouped else None

    def problem(self) -> Problem:
        """The sizes of B. It refuses the fields that such weights do not have."""
        encoding, b = self.grouped_encoding, self.b
        is_nbits = encoding is not None and encoding.dtype not in GGUF_ENCODINGS
        has_blocks = is_nbits and b.dtype.kind != "f"
        for field in ("scales", "zero_points", "k"):
            if getattr(self, field) is not None and not has_blocks:
                raise refusal(field, "is for the bytes of MatMulNBits, with an encoding such as nbits4-32")
        if encoding is None:
            if self.encoding and Encoding.named(self.encoding).name != b.dtype.name:
                raise refusal("encoding", f"is {self.encoding}, but b was sent as {b.dtype}")
            return Problem(m=1, **b_sizes(b))
        if self.quant is not None:
            raise refusal("quant", f"cannot be used with {encoding.name} weights, which hold their own scales")
        if self.layout != "native":
            raise refusal("layout", f"must be native for {encoding.name} weights: arm_gemm has only bytes")
        if has_blocks:
            if b.ndim != 3 or not b.size:
                raise refusal("b", f"must be [N, blocks, bytes in a block] for {encoding.name}, not {list(b.shape)}")
            if self.scales is None:
                raise refusal("scales", f"required for {encoding.name} weights")
            return Problem(1, len(b), self.k or b[0].size * 8 // encoding.bits)
        if is_nbits:
            if b.ndim != 2 or not b.size:
                raise refusal("b", f"must be [K, N] to be quantized, not {list(b.shape)}")
            return Problem(1, b.shape[1], len(b))
        block_bytes = GGUF_FORMATS[encoding.dtype].nbytes
        if b.dtype.name != "uint8" or b.ndim != 2 or not b.size or b.shape[1] % block_bytes:
            form = f"uint8 [N, a multiple of {block_bytes}]"
            raise refusal("b", f"must be {form} for {encoding.name} weights, not {b.dtype} {list(b.shape)}")
        return Problem(1, len(b), b.shape[1] // block_bytes * encoding.group)


class PackReply(StoredWeights):
    """`layout` and `packed_bytes` are those of the stored weights, which `/v1/run` takes by `id`."""

    pack_s: float
    tile: TileSpec | None = Field(default=None, description="Of `packed`")
    packed: Int8Tensor | None = Field(
        default=None, exclude_if=lambda packed: packed is None, description="arm_gemm's buffer"
    )

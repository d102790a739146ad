"""POST /v1/pack."""

from typing import Literal

from pydantic import Field

from .base import Body, Label, examples
from .plan import TileSpec
from .quant import Quant
from .stored import StoredWeights
from .tensor import Int8Tensor, Int32Tensor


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
    )

    b: Int8Tensor = Field(description="[K, N] or [multi, K, N]")
    bias: Int32Tensor | None = Field(default=None, description="[N] or [multi, N]")
    quant: Quant | None = None
    layout: Literal["native", "arm_gemm"] = Field(
        default="native", description="arm_gemm also returns that library's buffer"
    )
    tile: TileSpec | None = Field(default=None, description="Of the arm_gemm buffer; 4 × 16 × 4 unless given")
    label: Label | None = None


class PackReply(StoredWeights):
    """`layout` and `packed_bytes` are those of the stored weights, which `/v1/run` takes by `id`."""

    pack_s: float
    tile: TileSpec | None = Field(default=None, description="Of `packed`")
    packed: Int8Tensor | None = Field(
        default=None, exclude_if=lambda packed: packed is None, description="arm_gemm's buffer"
    )

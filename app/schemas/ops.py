"""POST /v1/rope and POST /v1/elementwise."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from gemm.ops import ELEMENTWISE_OPS
from gemm.steps import OPS

from ..errors import refusal
from . import tensor
from .base import Body, Positive, Reply, examples
from .host import Host
from .tensor import FloatTensor, Int32Tensor

Shape = Annotated[list[Positive], Field(min_length=1, max_length=tensor.MAX_RANK)]


class RopeRequest(Body):
    """`x`, or a `shape` of random data; with ggml's parameters, or `hf_config`, or `weights`."""

    model_config = examples(
        {"x": [[[[100, 0, 0, 0]]]], "positions": [1], "mode": "normal"},
        {"shape": [1, 128, 12, 64], "hf_config": {"head_dim": 64, "rope_theta": 500000}},
    )

    x: FloatTensor | None = Field(None, description="[batch, tokens, heads, head_dim], float32 or float16")
    shape: Shape | None = None
    dtype: Literal["float32", "float16"] | None = Field(None, description="Of a random x; float32 unless given")
    positions: Int32Tensor | None = Field(None, description="[tokens], or [4, tokens] with sections; else 0, 1, ...")
    weights: FloatTensor | None = Field(None, description="[max_tokens, head_dim]: a token's cosines, then its sines")
    hf_config: dict[str, Any] | None = Field(None, description="A Hugging Face config.json")
    mode: Literal["normal", "neox", "mrope", "imrope", "vision"] | None = Field(None, description="neox unless given")
    n_dims: int | None = Field(None, description="Channels that are rotated; head_dim unless given")
    freq_base: float | None = Field(None, description="10000 unless given")
    freq_scale: float | None = None
    ext_factor: float | None = None
    attn_factor: float | None = None
    beta_fast: float | None = None
    beta_slow: float | None = None
    n_ctx_orig: int | None = None
    freq_factors: FloatTensor | None = None
    sections: list[int] | None = Field(None, max_length=4)
    threads: Positive | None = Field(None, description="The most to use; all usable cores unless given")

    def out_shape(self) -> tuple[int, ...]:
        if self.x is None:
            if self.shape is None:
                raise refusal("x", "send x, or a shape to run on random data")
            return tuple(self.shape)
        if self.shape or self.dtype:
            raise refusal("shape" if self.shape else "dtype", "is for random data, and cannot come with x")
        return self.x.shape


class ElementwiseRequest(Body):
    """Operands, or a `shape` of random data for those left out. A bare list has the type that the op takes."""

    model_config = examples(
        {"op": "divsi", "lhs": [[7, -7], [9, 1]], "rhs": [2, 0]},
        {"op": "quantize", "lhs": [0.25, 0.75, 100], "scale": 0.5},
        {"op": "silu", "shape": [128, 3072]},
    )

    op: Literal[ELEMENTWISE_OPS]  # type: ignore[valid-type]
    lhs: FloatTensor | float | None = None
    rhs: FloatTensor | float | None = None
    scale: FloatTensor | float | None = Field(None, description="quantize and dequantize")
    zero_point: Int32Tensor | int | None = Field(None, description="quantize and dequantize; 0 unless given")
    dtype: Literal["int8", "uint8", "float16", "float32"] | None = Field(None, description="quantize and cast")
    shape: Shape | None = None
    threads: Positive | None = Field(None, description="The most to use; all usable cores unless given")

    @field_validator("lhs", "rhs", "scale", "zero_point", mode="before")
    @classmethod
    def _as_array(cls, value: object, info: ValidationInfo) -> np.ndarray | None:
        if value is None or "op" not in info.data:
            return None
        op = info.data["op"]
        if not info.field_name or info.field_name not in OPS[op].operands:
            raise ValueError(f"{op} takes none")
        dtype = "int32" if (op, info.field_name) == ("dequantize", "lhs") else OPS[op].operands[info.field_name][0]
        if isinstance(value, int | float):
            return tensor.decode([value], dtype).reshape(())
        return tensor.decode(value, dtype)

    def operands(self) -> dict[str, np.ndarray]:
        return {name: value for name in OPS[self.op].operands if (value := getattr(self, name)) is not None}

    def out_shape(self) -> tuple[int, ...]:
        if self.lhs is None:
            if self.shape is None:
                raise refusal("lhs", "send lhs, or a shape to run on random data")
            return tuple(self.shape)
        if self.shape:
            raise refusal("shape", "is for random data, and cannot come with lhs")
        shape: tuple[int, ...] = ()
        for name, array in self.operands().items():
            try:
                shape = np.broadcast_shapes(shape, array.shape)
            except ValueError:
                raise refusal(
                    name, f"has shape {list(array.shape)}, which does not broadcast with {list(shape)}"
                ) from None
        return shape


class OpTimings(Reply):
    compile_s: float = Field(description="To compile and check the kernel, or to load it from the cache")
    median_s: float = Field(description="Of one call, with the arrays as warm as their size allows")
    low_s: float = Field(description="With high_s, the median's 95% interval")
    high_s: float
    samples: int


class OpReply(Reply):
    kernel: str = Field(description="The instruction set and the op")
    shape: list[int]
    dtype: str = Field(description="Of the result")
    threads: int
    timings: OpTimings
    bytes_per_s: float = Field(description="The operands' and the result's bytes ÷ median_s")
    verified: bool = Field(description="Every value was compared with the reference, and is within the op's error")
    host: Host = Field(description="The machine that was timed")
    out: FloatTensor | None = Field(None, exclude_if=lambda out: out is None, description="When data was sent")

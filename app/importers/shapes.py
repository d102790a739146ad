"""A matrix product of a model, as /v1/shapes gives it and /v1/tune takes it back."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gemm.spec import GGUF_ENCODINGS, Encoding, Problem

MAX_SIZE = 2**31 - 1
MAX_COUNT = 10**12
MAX_SHAPES = 10_000
MAX_NAMES = 1000  # kept for one shape
MAX_TEXT = 200  # characters kept of a name
MAX_ORDERED_CALLS = 20_000
INTEGER_TYPES = ("int8", "uint8")

Size = Annotated[int, Field(ge=1, le=MAX_SIZE, strict=True)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
QuantKeyword = Literal[
    "a_scale", "a_zero_point", "b_scale", "b_zero_point", "c_scale", "c_zero_point", "rounding"
]  # fmt: skip


class Blocks(BaseModel):
    """Integer weights with a scale for each block of K."""

    model_config = ConfigDict(extra="forbid")

    bits: int = Field(ge=1, le=8, strict=True)
    size: Size
    zero_points: bool | Literal["float"] = Field(False, description="Whether each block has its own, integer or float")


class Shape(BaseModel):
    """`count` calls of C[batch, m, n] = A[batch, m, k] × B[b_matrices, k, n]."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    batch: Size = 1
    m: Size
    n: Size
    k: Size
    count: int = Field(1, ge=1, le=MAX_COUNT, strict=True)
    b_matrices: Size = Field(1, description="How many different B the batch uses")
    names: list[Text] = Field([], max_length=MAX_NAMES)
    phase: Text = Field("", description="Shapes of one phase make one pass through the model")
    types: dict[Literal["a", "b", "c"], Text] = Field({}, description="As the file has them")
    quant: dict[QuantKeyword, int | float | Text] | None = Field(
        None, description="Each is a number, or one of per_tensor, per_column, per_call and per_row"
    )
    blocks: Blocks | None = Field(None, description="How B is quantized, where an ONNX model has it in blocks")
    bias: bool = Field(False, description="An int32 bias; a float one is a step of the epilogue")
    epilogue: list[dict[str, Any]] = Field([], max_length=32)
    assumed: list[Annotated[str, Field(max_length=2 * MAX_TEXT)]] = Field(
        [], max_length=8, description="What the file does not tell, and was taken for granted; a sentence each"
    )
    order: list[int] | None = Field(None, max_length=MAX_ORDERED_CALLS, description="Each call's place in its pass")
    logged_s: float | None = Field(None, description="The time of all calls, where a log gives it")
    share: float | None = Field(None, description="Of all multiply-adds in the file")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.batch % self.b_matrices:
            raise ValueError(f"b_matrices ({self.b_matrices}) must divide batch ({self.batch})")
        if self.order is not None and len(self.order) != self.count:
            self.order = None  # the count was edited, so the places no longer hold
        return self

    @property
    def problem(self) -> Problem:
        return Problem(self.m, self.n, self.k, self.batch // self.b_matrices, self.b_matrices)

    @property
    def encoding(self) -> Encoding | None:
        """Of weights with group scales, if the kernels can take them as they are."""
        if self.b_matrices > 1:
            return None
        if gguf := GGUF_ENCODINGS.get(self.types.get("b", "").upper()):
            return None if self.k % gguf.group else gguf
        if (blocks := self.blocks) and blocks.bits in (4, 8) and blocks.size >= 16 and blocks.size.bit_count() == 1:
            scale_dtype = "float16" if self.types.get("a") == "float16" else "float32"  # MatMulNBits has A's type
            zero_points = {False: "none", True: "group", "float": "float"}[blocks.zero_points]
            return Encoding.nbits(blocks.bits, blocks.size, zero_points, scale_dtype)
        return None

    @property
    def nearest_encoding(self) -> Encoding | None:
        """Its own; or, where a log names several types such as "q4_k or q6_k", the first that the kernels can take."""
        named = self.types.get("b", "").split(" or ")
        each = (self.model_copy(update={"types": self.types | {"b": name}}).encoding for name in named)
        return next(filter(None, each), None)

    @property
    def macs(self) -> int:
        return self.count * self.batch * self.m * self.n * self.k


def stood_in_for(shapes: list[Shape], encodings: list[Encoding] | None = None) -> dict[str, str]:
    """For each type that takes the place of others, those others. Each shape is taken in its nearest, unless told."""
    encodings = encodings or [shape.nearest_encoding or Encoding() for shape in shapes]
    others: dict[str, set[str]] = {}
    for shape, taken in zip(shapes, encodings, strict=True):
        own = shape.encoding
        named = shape.types.get("b", own.dtype if own else "int8")
        if not (own.dtype == taken.dtype if own else named in INTEGER_TYPES and not taken.is_grouped):
            others.setdefault(taken.dtype, set()).add(named)
    return {dtype: ", ".join(sorted(others[dtype])[:12]) for dtype in sorted(others)}


def stand_in_notes(shapes: list[Shape], encodings: list[Encoding] | None = None) -> list[str]:
    """What to tell a user whose weights are timed in another type."""
    return [
        f"Weights in {others} are timed as {dtype}: the timings are not those of the file's own type."
        for dtype, others in stood_in_for(shapes, encodings).items()
    ]


def assumptions(shapes: list[Shape]) -> list[str]:
    """The lines that every report of these shapes carries."""
    return [f"Assumed: {sentence}" for sentence in dict.fromkeys(each for shape in shapes for each in shape.assumed)]


def export_warnings(shapes: list[Shape], encodings: list[Encoding]) -> list[str]:
    """How a bundle that takes these shapes' weights in these encodings differs from their model."""
    return assumptions(shapes) + [
        f"The kernels take {dtype} weights where the model's are in {others}. Those must be quantized to "
        f"{dtype} before they are packed, which changes their size and the results."
        for dtype, others in stood_in_for(shapes, encodings).items()
    ]

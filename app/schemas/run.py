"""POST /v1/run."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gemm.spec import Encoding, Problem
from gemm.steps import parse_epilogue

from .. import limits, memory
from ..errors import blaming, refusal
from ..settings import Settings
from .base import Body, Label, Positive, Reply, examples
from .epilogue import Steps
from .host import Caches, Host
from .plan import DescribedPlan, PlanOverrides
from .problem import Sizes, Target
from .quant import Quant
from .tensor import Int8Tensor, Int32Tensor

ByteType = Literal["int8", "uint8"]
AType = Literal["int8", "uint8", "float32", "float16"]
Warmth = Literal["warm", "cold"]
Seconds = Annotated[float, Field(ge=1e-12, le=1e9, strict=True)]


class WorkloadRequest(Body):
    """What is timed, apart from its sizes."""

    quant: Quant | None = Field(default=None, description="Without it, random weights get per-column scales and a bias")
    epilogue: Steps | None = None
    a_dtype: AType | None = Field(
        default=None,
        description="Of a random A: int8, or uint8 if its zero point needs that. A float A is quantized in the call.",
    )
    b_dtype: ByteType | None = Field(default=None, description="Of a random B, likewise")
    encoding: str | None = Field(
        default=None, max_length=40, description="Of a random B with group scales, such as Q4_K or nbits4-32z"
    )
    threads: Positive | None = Field(default=None, description="The most to use; all usable cores unless given")
    cold: bool = Field(
        default=False, description="Rotate copies of the weights, so that each call finds them out of cache"
    )
    label: Label | None = None

    @property
    def byte_type(self) -> str | None:
        """Of a random B, if either field names one."""
        name = self.encoding and Encoding.named(self.encoding).name
        if name in ("int8", "uint8") and self.b_dtype not in (None, name):
            raise refusal("encoding", f"is {name}, but b_dtype is {self.b_dtype}")
        return self.b_dtype or name

    @property
    def named_encoding(self) -> Encoding:
        with blaming("encoding"):
            return Encoding.named(self.encoding or "int8")

    @property
    def widest_a_dtype(self) -> str | None:
        """For counting memory."""
        return self.a_dtype or (self.encoding and "float32")


class RunRequest(WorkloadRequest, Target):
    """A problem, run on random data; or `a` with `b` or `weights`."""

    model_config = examples(
        {"m": 128, "n": 768, "k": 768, "batch": 2, "l1_bytes": "64 KiB", "l2_bytes": "1 MiB"},
        {
            "a": [[1, 2, 3], [4, 5, 6]],
            "b": [[1, -1], [2, 0], [3, 1]],
            "bias": [10, -10],
            "quant": {"a_scale": 0.5, "b_scale": [0.5, 0.25], "c_scale": 0.25, "rounding": "onnx"},
        },
        {"m": 1, "n": 512, "k": 512, "plan": {"n_block": 64}, "threads": 1},
    )

    m: Positive | None = None
    n: Positive | None = None
    k: Positive | None = None
    batch: Positive | None = None
    multi: Positive | None = None
    a: Int8Tensor | None = Field(default=None, description="[M, K], [batch, M, K] or [multi, batch, M, K]")
    b: Int8Tensor | None = Field(default=None, description="[K, N] or [multi, K, N]")
    weights: str | None = Field(
        default=None, max_length=100, description="An id from /v1/pack, with its bias and quant"
    )
    bias: Int32Tensor | None = Field(default=None, description="[N] or [multi, N]; as {dtype, ...} also float32")
    plan: PlanOverrides | None = None
    budget_s: float = Field(
        default=0.25,
        gt=0,
        le=10,
        description="Seconds of timing; more give a narrower interval. Noise can add up to 2.",
    )

    @property
    def has_tensors(self) -> bool:
        return any(given is not None for given in (self.a, self.b, self.bias, self.weights))

    def problem(self, weights_shape: tuple[int, ...] | None = None) -> Problem:
        """The sizes, from the fields and the tensors, which must agree."""
        if self.b is not None and self.weights is not None:
            raise refusal("weights", "send b or weights, not both")
        if self.a is not None and self.b is None and self.weights is None:
            raise refusal("b", "a needs b, or the id of packed weights")
        if self.encoding is not None and self.has_tensors:
            raise refusal("encoding", "is for random data, and tensors were sent")
        for field, tensor, dtype in (("a", self.a, self.a_dtype), ("b", self.b, self.b_dtype)):
            if tensor is not None and dtype not in (None, tensor.dtype.name):
                raise refusal(f"{field}_dtype", f"is for random data, and {field} was sent as {tensor.dtype}")
        stated = {name: (size, name) for name in Sizes.model_fields if (size := getattr(self, name))}
        if self.b is not None:
            _merge(stated, "b", b_sizes(self.b))
        if weights_shape is not None:
            _merge(stated, "weights", dict(zip(("multi", "k", "n"), weights_shape, strict=True)))
        if self.a is not None:
            _merge(stated, "a", {"batch": 1, "multi": 1} | _sizes("a", self.a, ("multi", "batch", "m", "k")))
        for name in "mnk":
            if name not in stated:
                raise refusal(name, "required, unless the tensors give it")
        return Problem(**{name: size for name, (size, _) in stated.items()})

    def check(self, settings: Settings, problem: Problem, other_bytes: int = 0, stored: str | None = None) -> None:
        """`stored` is the type of the weights that `weights` names."""
        plan, encoding = self.plan or PlanOverrides(), Encoding.named(stored) if stored else self.named_encoding
        random_a = "float32" if encoding.is_grouped else self.widest_a_dtype
        limits.check_product(
            settings,
            problem,
            max(self.threads or 1, plan.threads or 1),
            self.cold,
            steps=parse_epilogue(self.epilogue),
            a_dtype=random_a if self.a is None else self.a.dtype.name,
            encoding=encoding,
            m_block=problem.rows if self.plan or self.names_target else None,
            other_bytes=other_bytes + memory.of_yardstick(problem, self.cold),
        )


def b_sizes(b: np.ndarray) -> dict[str, int]:
    return {"multi": 1} | _sizes("b", b, ("multi", "k", "n"))


def _sizes(field: str, array: np.ndarray, names: tuple[str, ...]) -> dict[str, int]:
    if not 2 <= array.ndim <= len(names) or not array.size:
        forms = " or ".join(f"[{', '.join(names[start:])}]" for start in reversed(range(len(names) - 1)))
        raise refusal(field, f"must be {forms} with no empty dimension, not {list(array.shape)}")
    return dict(zip(names[-array.ndim :], array.shape, strict=True))


def _merge(stated: dict[str, tuple[int, str]], field: str, sizes: dict[str, int]) -> None:
    for name, size in sizes.items():
        known, source = stated.setdefault(name, (size, field))
        if known != size:
            raise refusal(field, f"has {name} = {size}, but {source} gives {name} = {known}")


class Computed(Reply):
    """What was computed."""

    a_dtype: str
    b_dtype: str
    c_dtype: str
    stage: Literal["accumulate", "dequantize", "requantize"]
    quant: dict[str, Any] = Field(description='The keywords used; "per_column" stands for a list')
    bias: bool
    epilogue: str = Field(description="Such as rope(64)+mulf")


class Timings(Reply):
    pack_s: float = Field(description="To pack B, or to load stored weights")
    compile_s: float = Field(description="To plan, and to compile and check the kernel or load it from the cache")
    median_s: float = Field(description="Of one call")
    low_s: float = Field(description="With high_s, the median's 95% interval; under 6 samples, only their range")
    high_s: float
    samples: int
    weights: Warmth = Field(description="Whether a call found the weights in cache")


class YardstickTiming(Reply):
    """Fixed work that was timed in turns with a product. /v1/compare divides the product's time by it."""

    name: str = Field(max_length=200, description="Equal for yardsticks that do the same work")
    median_s: Seconds = Field(description="The product's median ÷ the median ratio of the two in a turn")
    low_s: Seconds = Field(description="With high_s, from that ratio's interval")
    high_s: Seconds


class PlannedFor(Caches):
    cpu: str | None = Field(description="The preset, if one was named")


class RunReply(Reply):
    id: str | None = Field(default=None, description="In /v1/runs")
    problem: Sizes
    workload: Computed
    plan: DescribedPlan
    timings: Timings
    gops: float = Field(description="2 × multiply-accumulates ÷ median_s ÷ 10⁹")
    verified: bool = Field(description="Every value of C was compared with the reference, and is equal")
    host: Host = Field(description="The machine that was timed")
    planned_for: PlannedFor | None = Field(description="The caches that the plan is for, if they are not the host's")
    notes: list[str]
    yardstick: YardstickTiming
    c: Int8Tensor | None = Field(default=None, exclude_if=lambda c: c is None, description="When `a` was sent")

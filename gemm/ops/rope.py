"""Rotary position embeddings on their own."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from gemm.spec.errors import BadTypeError, BadValueError
from gemm.spec.rope import Rotation
from gemm.spec.rope_config import read_hf_config
from gemm.steps import OPS, Step, operand_array

from .steps import OUT, BoundLoop, LoneStep, require_array

_WITH_WEIGHTS = LoneStep(Step("rope_with_weights", ("x", "weights"), OUT))


class Rope:
    """RoPE from positions, by ggml's parameters. x is [batch, tokens, heads, head_dim], float32 or float16."""

    def __init__(
        self,
        *,
        mode: str = "neox",
        n_dims: int | None = None,
        freq_base: float = 10000.0,
        freq_scale: float = 1.0,
        ext_factor: float = 0.0,
        attn_factor: float = 1.0,
        beta_fast: float = 32.0,
        beta_slow: float = 1.0,
        n_ctx_orig: int = 0,
        freq_factors: Sequence[float] | np.ndarray | None = None,
        sections: Sequence[int] | None = None,
        threads: int | None = None,
    ) -> None:
        lists: dict[str, Any] = {"freq_factors": freq_factors, "sections": sections}  # Rotation makes tuples of them
        rotation = Rotation(
            mode=mode, n_dims=n_dims, freq_base=freq_base, freq_scale=freq_scale, ext_factor=ext_factor,
            attn_factor=attn_factor, beta_fast=beta_fast, beta_slow=beta_slow, n_ctx_orig=n_ctx_orig, **lists,
        )  # fmt: skip
        self._use(rotation, None)
        self._threads = threads

    @classmethod
    def from_hf_config(cls, config: Mapping[str, Any], *, threads: int | None = None) -> Self:
        """From the contents of a Hugging Face `config.json`."""
        op = cls(threads=threads)
        op._use(*read_hf_config(config))
        return op

    def __call__(self, x: np.ndarray, positions: Any, out: np.ndarray | None = None) -> np.ndarray:
        """`positions` is [tokens] or [batch, tokens], behind an axis of 4 in the modes with sections."""
        return self._step(self._inputs(x, positions), out, self._threads)

    def bind(self, x: np.ndarray, positions: Any, out: np.ndarray) -> BoundLoop:
        """Check once. Each call of the result reads the current x and positions, and fills `out`, which may be x."""
        return self._step.bind(self._inputs(x, positions), out, self._threads)

    def _use(self, rotation: Rotation, head_dim: int | None) -> None:
        self._step = LoneStep(Step("rope", ("x", "positions"), OUT, rotation=rotation))
        self._head_dim = head_dim

    def _inputs(self, x: np.ndarray, positions: Any) -> dict[str, np.ndarray]:
        _check_x(x)
        if self._head_dim and x.shape[-1] != self._head_dim:
            raise BadValueError(
                "x", f"has heads of {x.shape[-1]} channels, but the config's head_dim is {self._head_dim}"
            )
        return {"x": x, "positions": operand_array("positions", positions, OPS["rope"].operands["positions"])}


def rope_with_weights(
    x: np.ndarray, weights: np.ndarray, out: np.ndarray | None = None, *, threads: int | None = None
) -> np.ndarray:
    """RoPE from a table. Row t of `weights` holds token t's cosines, then its sines; pairs are NeoX's."""
    _check_x(x)
    return _WITH_WEIGHTS({"x": x, "weights": weights}, out, threads)


class BoundRopeWithWeights:
    """Each call reads the current x and weights, and fills `out`."""

    def __init__(self, x: np.ndarray, weights: np.ndarray, out: np.ndarray, threads: int | None) -> None:
        self._weights, self._threads = weights, threads
        self.rebind(x, out)

    def __call__(self) -> None:
        self._run()

    def rebind(self, x: np.ndarray, out: np.ndarray) -> None:
        """Use other arrays from now on. Another batch, token or head count needs no compiling."""
        _check_x(x)
        self._run = _WITH_WEIGHTS.bind({"x": x, "weights": self._weights}, out, self._threads)


def bind_rope_with_weights(
    x: np.ndarray, weights: np.ndarray, out: np.ndarray, *, threads: int | None = None
) -> BoundRopeWithWeights:
    """Check once, for many runs."""
    return BoundRopeWithWeights(x, weights, out, threads)


def _check_x(x: np.ndarray) -> None:
    require_array("x", x)
    if x.dtype.char not in "fe":
        raise BadTypeError("x", f"must be float32 or float16, not {x.dtype}")
    if x.ndim < 3:
        raise BadValueError(
            "x", f"must be [batch, tokens, heads, head_dim] or [tokens, heads, head_dim]: {list(x.shape)}"
        )

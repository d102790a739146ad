"""The parameters of a rotary position embedding, and the frequencies that follow from them."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .checks import INT32_RANGE, integer, real, reals
from .errors import BadTypeError, BadValueError

MODES = ("normal", "neox", "mrope", "imrope", "vision")
SECTIONED_MODES = MODES[2:]
SECTIONS = 4
MAX_HEAD_DIM = 4096  # generated code keeps one head's sines and cosines on the stack
MAX_FREQUENCY = 1e6  # radians per position; far above this a float64 no longer holds the angle
_COUNTED = np.arange(4096, dtype=np.int32)  # a slice is made in a third of the time
_COUNTED.flags.writeable = False


def pair_factors(field: str, given: Any) -> tuple[float, ...]:
    factors = reals(field, given)
    if factors.ndim != 1 or len(factors) > MAX_HEAD_DIM:
        raise BadTypeError(field, "must be a list with one number for each pair of channels")
    return tuple(factors.tolist())


@dataclass(frozen=True)
class Frequencies:
    """Pair i turns by `radians[i]` for each step of position, and is scaled by `magnitude`."""

    radians: np.ndarray
    magnitude: float
    section: np.ndarray  # which row of the positions each pair reads


@dataclass(frozen=True)
class LongContext:
    """What changes in a call whose largest position + 1 is above `length`."""

    length: int
    freq_factors: tuple[float, ...] | None = None  # LongRoPE: these replace the usual ones
    base_growth: float | None = None  # dynamic NTK: the base grows with the length, at this rate


@dataclass(frozen=True, kw_only=True)
class Rotation:
    """RoPE by ggml's parameters. `n_dims=None` rotates the whole head."""

    mode: str = "neox"
    n_dims: int | None = None
    freq_base: float = 10000.0
    freq_scale: float = 1.0
    ext_factor: float = 0.0
    attn_factor: float = 1.0
    beta_fast: float = 32.0
    beta_slow: float = 1.0
    n_ctx_orig: int = 0
    freq_factors: tuple[float, ...] | None = None
    sections: tuple[int, ...] | None = None
    long_context: LongContext | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.mode, str) or self.mode not in MODES:
            raise BadValueError("mode", f"must be one of {', '.join(MODES)}, not {self.mode!r}")
        checked: dict[str, Any] = {
            name: real(name, getattr(self, name), positive=name not in ("ext_factor", "attn_factor"))
            for name in ("freq_base", "freq_scale", "ext_factor", "attn_factor", "beta_fast", "beta_slow")
        }
        checked["n_ctx_orig"] = integer("n_ctx_orig", self.n_ctx_orig, 0, INT32_RANGE[1])
        checked["sections"] = self._checked_sections()
        if self.n_dims is not None:
            checked["n_dims"] = integer("n_dims", self.n_dims, 2, MAX_HEAD_DIM)
            if checked["n_dims"] % 2:
                raise BadValueError("n_dims", f"must be even, not {self.n_dims}")
        if self.freq_factors is not None:
            checked["freq_factors"] = pair_factors("freq_factors", self.freq_factors)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.ext_factor and (self.n_ctx_orig == 0 or self.freq_base == 1):
            raise BadValueError("ext_factor", "(YaRN) needs a positive n_ctx_orig and a freq_base other than 1")

    def _checked_sections(self) -> tuple[int, ...] | None:
        if self.mode not in SECTIONED_MODES:
            if self.sections is not None:
                raise BadValueError("sections", f"belong to the modes {', '.join(SECTIONED_MODES)}, not to {self.mode}")
            return None
        given = self.sections.tolist() if isinstance(self.sections, np.ndarray) else self.sections
        if not isinstance(given, list | tuple) or len(given) != SECTIONS:
            raise BadValueError("sections", f"must be {SECTIONS} counts of pairs in mode {self.mode}")
        sections = tuple(integer("sections", count, 0, MAX_HEAD_DIM) for count in given)
        if not any(sections[:3]):
            raise BadValueError("sections", "must have a positive count among the first three")
        return sections

    def pairs(self, head_dim: int) -> int:
        """How many pairs turn in a head of this size. Raises if the parameters do not fit it."""
        integer("head_dim", head_dim, 2, MAX_HEAD_DIM)
        if self.mode == "vision":
            if head_dim % 4 or self.n_dims not in (None, head_dim // 2):
                raise BadValueError("n_dims", f"must be even and half of head_dim ({head_dim}) in mode vision")
            pairs = head_dim // 2
        else:
            n_dims = self.n_dims or head_dim
            if n_dims % 2 or n_dims > head_dim:
                raise BadValueError("n_dims", f"must be even and at most head_dim ({head_dim}), not {n_dims}")
            pairs = n_dims // 2
        if self.sections and sum(self.sections) > head_dim:
            raise BadValueError("sections", f"add up to {sum(self.sections)}, more than head_dim ({head_dim})")
        if self.freq_factors is not None and len(self.freq_factors) != pairs:
            raise BadValueError(
                "freq_factors", f"must hold {pairs} values, one for each pair, not {len(self.freq_factors)}"
            )
        return pairs

    def counted_positions(self, tokens: int) -> np.ndarray:
        """0, 1, ... in the shape that this mode takes."""
        counted = _COUNTED[:tokens] if tokens <= len(_COUNTED) else np.arange(tokens, dtype=np.int32)
        return np.broadcast_to(counted, (SECTIONS, tokens)) if self.sections else counted

    def at_length(self, length: int) -> "Rotation":
        """The fixed parameters for a call whose largest position is `length` − 1."""
        long = self.long_context
        if long is None or length <= long.length:
            return self
        if long.base_growth is None:
            return dataclasses.replace(self, freq_factors=long.freq_factors, long_context=None)
        assert self.n_dims is not None
        stretch = long.base_growth * (length / long.length - 1) + 1
        base = self.freq_base * stretch ** (self.n_dims / (self.n_dims - 2))
        return dataclasses.replace(self, freq_base=base, long_context=None)

    def frequencies(self, head_dim: int) -> Frequencies:
        pairs = self.pairs(head_dim)
        n_dims = pairs if self.mode == "vision" else 2 * pairs
        section, place = self._sections_of(pairs)
        ramp, magnitude = np.zeros(pairs), self.attn_factor
        with np.errstate(all="ignore"):
            if self.ext_factor:
                ramp = self.ext_factor * self.yarn_ramp(n_dims, pairs)
                magnitude *= 1 - 0.1 * math.log(self.freq_scale)
            radians = self.freq_base ** (-2.0 * place / n_dims) / np.asarray(self.freq_factors or 1.0)
            radians *= self.freq_scale * (1 - ramp) + ramp
        if not (np.abs(radians) <= MAX_FREQUENCY).all():
            raise BadValueError(
                "freq_base", f"with freq_scale and freq_factors gives over {MAX_FREQUENCY:g} radians per position"
            )
        if abs(magnitude) > 1e30:
            raise BadValueError("attn_factor", f"is too large: {self.attn_factor}")
        return Frequencies(radians, magnitude, section)

    def yarn_ramp(self, n_dims: int, pairs: int, *, truncate: bool = True) -> np.ndarray:
        """1 for the fast pairs, which keep their frequency; 0 for the slow ones, which are interpolated."""
        low, high = (
            n_dims * (math.log(self.n_ctx_orig / (2 * math.pi)) - math.log(turns)) / (2 * math.log(self.freq_base))
            for turns in (self.beta_fast, self.beta_slow)
        )
        if truncate:
            low, high = np.floor(low), np.ceil(high)
        low, high = max(0, low), min(n_dims - 1, high)
        return 1 - np.clip((np.arange(pairs) - low) / max(0.001, high - low), 0, 1)

    def _sections_of(self, pairs: int) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, its row of the positions and its place in the series of frequencies."""
        pair = np.arange(pairs)
        if self.sections is None:
            return np.zeros(pairs, np.intp), pair
        counts = np.array(self.sections)
        within = pair % counts.sum()
        if self.mode == "imrope":
            return np.where(within < 3 * counts[within % 3], within % 3, 3), pair
        ends = counts.cumsum()
        section = np.searchsorted(ends, within, side="right")
        return section, within - (ends - counts)[section] if self.mode == "vision" else pair


ROPE_KEYWORDS = tuple(field.name for field in dataclasses.fields(Rotation) if field.name != "long_context")

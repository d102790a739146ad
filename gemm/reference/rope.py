"""What RoPE computes. x is [..., tokens, heads, head_dim]."""

import numpy as np

from gemm.spec.rope import Rotation


def rope(x: np.ndarray, positions: np.ndarray, rotation: Rotation) -> np.ndarray:
    """`positions` is [..., tokens], behind an axis of 4 in the modes with sections. Computed in float64."""
    positions = np.asarray(positions, np.float64)
    frequencies = rotation.at_length(int(positions.max(initial=-1)) + 1).frequencies(x.shape[-1])
    by_pair = np.moveaxis(positions[frequencies.section], 0, -1) if rotation.sections else positions[..., None]
    angles = by_pair * frequencies.radians
    cos, sin = frequencies.magnitude * np.cos(angles), frequencies.magnitude * np.sin(angles)
    return _rotate(x, cos, sin, adjacent=rotation.mode == "normal")


def rope_with_weights(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Row t of `weights` holds token t's cosines, then its sines. Computed in float32."""
    cos, sin = np.split(weights[: x.shape[-3]].astype(np.float32), 2, axis=-1)
    return _rotate(x, cos, sin, adjacent=False)


def _rotate(x: np.ndarray, cos: np.ndarray, sin: np.ndarray, *, adjacent: bool) -> np.ndarray:
    pairs = cos.shape[-1]
    first = np.s_[..., 0 : 2 * pairs : 2] if adjacent else np.s_[..., :pairs]
    second = np.s_[..., 1 : 2 * pairs : 2] if adjacent else np.s_[..., pairs : 2 * pairs]
    cos, sin = cos[..., None, :], sin[..., None, :]
    result = np.array(x)
    with np.errstate(all="ignore"):
        a, b = x[first].astype(cos.dtype), x[second].astype(cos.dtype)
        result[first], result[second] = a * cos - b * sin, a * sin + b * cos
    return result

"""What RoPE computes. x is [..., tokens, heads, head_dim]."""

from collections.abc import Iterator

import numpy as np

from gemm.spec.rope import Rotation

from .pieces import Index, pieces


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


def rotated_pieces(x: np.ndarray, turns: np.ndarray, rotation: Rotation | None) -> Iterator[tuple[Index, np.ndarray]]:
    """`rope` with `turns` as positions, or without a rotation `rope_with_weights`, some heads at a time."""
    if rotation is None:
        by_token = turns[: x.shape[-3]]
    else:
        rotation = rotation.at_length(int(turns.max(initial=-1)) + 1)  # the whole call's length counts, not a piece's
        by_token = np.moveaxis(turns, 0, -1) if rotation.sections else turns[..., None]
    by_token = np.broadcast_to(by_token, (*x.shape[:-2], by_token.shape[-1]))
    for index in pieces(x.shape, whole_axes=1):
        own = by_token[index[:-2]]
        if rotation is None:
            yield index, rope_with_weights(x[index], own[(0,) * (own.ndim - 2)])
        else:
            yield index, rope(x[index], np.moveaxis(own, -1, 0) if rotation.sections else own[..., 0], rotation)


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

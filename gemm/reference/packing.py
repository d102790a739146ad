"""Packed B: panels of `width` columns, each holding `depth` consecutive values of K together."""

import numpy as np


def to_panels(b: np.ndarray, width: int, depth: int, k_step: int) -> np.ndarray:
    """[multi, K, N] as [multi, panels, groups, width, depth], padded with zeros."""
    multi, k, n = b.shape
    padded = np.pad(b, ((0, 0), (0, -k % k_step), (0, -n % width)))
    groups = padded.reshape(multi, padded.shape[1] // depth, depth, padded.shape[2] // width, width)
    return np.ascontiguousarray(groups.transpose(0, 3, 1, 4, 2))


def from_panels(panels: np.ndarray, k: int, n: int) -> np.ndarray:
    multi, count, groups, width, depth = panels.shape
    return panels.transpose(0, 2, 4, 1, 3).reshape(multi, groups * depth, count * width)[:, :k, :n].copy()


def cross_sums(b: np.ndarray) -> np.ndarray:
    """For each column, Σ b[k]·b[k+2] + b[k+1]·b[k+3] over k = 0, 4, 8…, wrapped to int32."""
    multi, k, n = b.shape
    fours = np.pad(b, ((0, 0), (0, -k % 4), (0, 0))).astype(np.int64).reshape(multi, -1, 4, n)
    return (fours[:, :, :2] * fours[:, :, 2:]).sum(axis=(1, 2)).astype(np.int32)

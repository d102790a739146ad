"""Grouped weights and activations, for comparing kernels with the reference."""

import dataclasses

import numpy as np

import gemm
from gemm import reference
from gemm.pack import sources
from gemm.spec import Encoding
from gemm.spec.encoding import GGUF_ENCODINGS
from gemm.spec.formats import GGUF_FORMATS
from tests.engine.cases import guard_pages
from tests.support import guarded

NBITS = ("nbits4-16z", "nbits4-32z", "nbits4-256", "nbits4-64fh", "nbits8-32", "nbits8-128z", "nbits8-16f")
WIDER_A = ("Q4_0:a64", "Q5_1:arow", "Q4_K:a256", "Q6_K:a128", "nbits8-256z:a512", "nbits4-128f:a64")
NAMES = (*GGUF_ENCODINGS, *NBITS, *WIDER_A)
_END_BYTES = np.array([0x00, 0xFF, 0x80, 0x7F], np.uint8)


def source_of(name, k, n, rng):
    """Random bytes. The first columns hold only end codes, multipliers and zero points, in every pairing."""
    source = sources.random(Encoding.named(name), k, n, rng)
    ends = min(n, 16)
    b = source.arrays["b"]
    scales = b.copy()
    b[:ends] = _END_BYTES[np.arange(ends) % 4].reshape(-1, *[1] * (b.ndim - 1))
    if form := GGUF_FORMATS.get(source.encoding.dtype):
        for at in form.halves.values():
            b.reshape(-1, form.nbytes)[:, at : at + 2] = scales.reshape(-1, form.nbytes)[:, at : at + 2]
    if source.encoding.zero_points == "group":
        source.arrays["zero_points"][:ends] = _END_BYTES[np.arange(ends) // 4, None]
    return source


def behind_guard_pages(source, at_end=True):
    arrays = {name: guarded(array, at_end) for name, array in source.arrays.items()}
    with guard_pages(at_end):
        return gemm.GroupedWeights.from_source(dataclasses.replace(source, arrays=arrays))


def hard_rows(rng, m, k, dtype=np.float32):
    """Rows at the end codes, of zeros, with a NaN, tiny, huge and with a silent half, among normal ones."""
    a, limits = rng.standard_normal((m, k)), np.finfo(dtype)
    factors = [0, limits.smallest_normal / 64, limits.max / 8, np.arange(k) > k // 2]
    for row, kind in enumerate(rng.permutation(max(m, 9))[:m]):
        if kind < 2:
            a[row] = (-3, 3)[kind]
        elif kind < 6:
            a[row] *= factors[kind - 2]
        elif kind == 6:
            a[row, rng.integers(k)] = rng.choice([np.nan, np.inf])
    return a.astype(dtype)


def assert_matches_reference(a, source, bias=None, *, plan=None, threads=1, at_end=True):
    expected = reference.grouped_matmul(a, source.values(), bias)
    weights = behind_guard_pages(source, at_end)
    with guard_pages(at_end):
        op = gemm.MatMul(weights, bias=bias, threads=threads, plan=plan)
        got = op(guarded(a, at_end), guarded(np.full_like(expected, 77), at_end))
    np.testing.assert_array_equal(got, expected, strict=True)
    return op

"""Running the generated packer of grouped weights, and reading its layout back."""

import functools
from dataclasses import replace

import numpy as np

from gemm.codegen.grouped import GroupedPackSpec
from gemm.cpu import Cpu, host
from gemm.isa import best
from gemm.isa.grouped.layout import QUAD, WIDTH, GroupedLayout, quad_bits
from gemm.plan.values import ceil_div
from gemm.reference.formats import decode
from gemm.reference.grouped import GroupedValues
from gemm.runtime import Argument, Code, Invocation, WrongResultError, buffers, load
from gemm.spec.encoding import A_GROUP, Encoding
from gemm.spec.errors import BadValueError

from . import sources
from .sources import Source

_BYTES_PER_THREAD = 1 << 18


def pack_spec(encoding: Encoding, cpu: Cpu) -> GroupedPackSpec:
    encoding = replace(encoding, a_group=A_GROUP)
    return GroupedPackSpec(best(cpu, encoding).target, encoding)


def pack_arguments(source: Source, panels: np.ndarray, not_finite: np.ndarray) -> tuple[dict[str, Argument], int]:
    """The packer's arguments, and its number of work items."""
    sizes = {"k": source.k, "n": source.n, "block_size": source.block_size}
    return {**source.arrays, **sizes, "panels": panels, "not_finite": not_finite}, ceil_div(source.n, WIDTH)


def pack(source: Source) -> np.ndarray:
    """The packed bytes."""
    spec = pack_spec(source.encoding, host())
    threads = min(host().cores, ceil_div(source.arrays["b"].size, _BYTES_PER_THREAD))
    return _run(load(spec, functools.partial(_check, spec.encoding)), source, threads)


def unpack(data: np.ndarray, encoding: Encoding, k: int, first: int, count: int) -> GroupedValues:
    """`count` columns from `first` on, which starts a panel."""
    groups = ceil_div(k, encoding.group)
    panels = data.view(GroupedLayout.of(encoding).block).reshape(-1, groups)
    panels = panels[first // WIDTH : ceil_div(first + count, WIDTH)]
    lines = panels["lines"].transpose(0, 3, 1, 4, 2)  # [panel, column, group, byte of a quad, line]
    quads = decode(lines, functools.partial(quad_bits, encoding.bits), encoding.group // QUAD)
    codes = quads.swapaxes(3, 4).reshape(-1, groups, encoding.group).view(np.int8)
    parts = {name: panels[name].transpose(0, 3, 1, 2).reshape(len(codes), groups, -1) for name in encoding.parts}
    return GroupedValues(encoding, codes, parts).columns(slice(count))


def _run(code: Code, source: Source, threads: int) -> np.ndarray:
    data = buffers.allocate_weights(GroupedLayout.of(source.encoding).packed_bytes(1, source.k, source.n))
    not_finite = np.zeros(1, np.int32)
    Invocation(code, *pack_arguments(source, data, not_finite), threads)()
    if not_finite[0]:
        raise _refusal(source, data)
    return data


def _refusal(source: Source, data: np.ndarray) -> BadValueError:
    encoding = source.encoding
    blocks = data.view(GroupedLayout.of(encoding).block).reshape(-1, ceil_div(source.k, encoding.group))
    name = next(name for name in encoding.parts if not np.isfinite(blocks[name]).all())
    at = np.unravel_index(np.isfinite(blocks[name]).argmin(), blocks[name].shape)
    where = f"{blocks[name][at]} in row {at[0] * WIDTH + at[3]} of N, at k = {at[1] * encoding.group}"
    if name in source.arrays:
        return BadValueError(name, f"must be finite, not {where}")
    return BadValueError("data", f"must hold finite scales, not {where}: is it {encoding.dtype}?")


def _check(encoding: Encoding, code: Code) -> None:
    source = sources.random(encoding, 3 * encoding.group, WIDTH + 5, np.random.default_rng(0))
    got, expected = unpack(_run(code, source, 1), encoding, source.k, 0, source.n), source.values()
    pairs = [(got.codes, expected.codes), *((got.parts[name], expected.parts[name]) for name in encoding.parts)]
    if not all(np.array_equal(*pair) for pair in pairs):
        raise WrongResultError(f"the packer for {encoding.name} disagrees with the reference")

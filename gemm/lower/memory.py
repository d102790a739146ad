"""Where values are kept: in registers within a group, in reused buffers between groups, or in the caller's arrays."""

import collections
from collections.abc import Collection, Sequence

from .fusion import Group
from .tensors import Types


def share_buffers(groups: Sequence[Group], types: Types, outputs: Collection[str]) -> tuple[dict[str, int], list[int]]:
    """A buffer for each value that a later group reads, free again after its last reader; and each buffer's bytes."""
    buffer_of: dict[str, int] = {}
    sizes: list[int] = []
    free: list[int] = []
    last_reader = {name: group for group in groups for name in group.reads}
    for group in groups:
        for name in group.results:
            if name in last_reader and name not in outputs:
                buffer_of[name] = _take(sizes, free, types[name].nbytes)
        free += (buffer_of[name] for name in group.reads if name in buffer_of and last_reader[name] is group)
    return buffer_of, sizes


def _take(sizes: list[int], free: list[int], nbytes: int) -> int:
    """The free buffer that is nearest in size, grown if need be."""
    if not free:
        sizes.append(nbytes)
        return len(sizes) - 1
    free.remove(index := min(free, key=lambda index: abs(sizes[index] - nbytes)))
    sizes[index] = max(sizes[index], nbytes)
    return index


def in_place_pairs(groups: Sequence[Group], outputs: Collection[str]) -> frozenset[tuple[str, str]]:
    """An output may be an input that only its own chain reads, and element by element."""
    branches = [branch for group in groups for branch in group.branches]
    readers = collections.Counter(name for branch in branches for name in branch.reads)
    pairs = set()
    for branch in branches:
        whole = {*(branch.product.operands.values() if branch.product else ()), *(step.table for step in branch.steps)}
        inputs = [name for name in branch.reads if readers[name] == 1 and name not in whole]
        pairs |= {(result, name) for result in branch.results if result in outputs for name in inputs}
    return frozenset(pairs)

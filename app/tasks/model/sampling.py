"""Which of a model's calls a timed pass holds, and in what order."""

import math
from collections.abc import Mapping, Sequence

from ... import memory
from .outline import Entry

SAMPLE_WEIGHT_BYTES = 256 << 20
MOST_BYTES = 1 << 30
MOST_CALLS = 2000
UNSAMPLED_S = 0.1  # a pass this short is timed whole, whatever the budget


def sample(entries: Sequence[Entry], seconds: float, most_bytes: int) -> dict[int, int]:
    """How many calls of each shape to time, by index, heaviest first.

    A model that is too large or too slow gives up the same part of each shape's calls, but stays larger than the
    caches if memory allows. If that is not enough, the lightest shapes are left out.
    """
    total_s = sum(entry.pass_s for entry in entries)
    weight_bytes = sum(entry.shape.count * entry.workload.weight_bytes for entry in entries)
    # Beside the calls come first the making of each shape's weights, and then the probe of the bandwidth.
    passing_bytes = max(memory.of_sweep(), *(memory.of_making(entry.workload) for entry in entries))
    room = min(MOST_BYTES, most_bytes - passing_bytes)
    part = min(1, max(seconds, UNSAMPLED_S) / total_s, SAMPLE_WEIGHT_BYTES / weight_bytes)
    part = max(part, min(1, memory.of_sweep() / weight_bytes)) if entries[0].cold else part
    part = min(part, MOST_CALLS / sum(entry.shape.count for entry in entries))
    if (whole_bytes := sum(held_bytes(entry, entry.shape.count) for entry in entries)) > room:
        part = min(part, max(room - sum(held_bytes(entry, 1) for entry in entries), 0) / whole_bytes)
    calls: dict[int, int] = {}
    used_bytes, used_s, most_s = 0, 0.0, 2 * max(seconds, 1, part * total_s)
    for entry in sorted(entries, key=lambda entry: -entry.pass_s):
        count = max(math.ceil(entry.shape.count * part), 1)
        needed_bytes, needed_s = held_bytes(entry, count), count * entry.predicted_s
        if not calls or (used_bytes + needed_bytes <= room and used_s + needed_s <= most_s):
            calls[entry.index] = count
            used_bytes, used_s = used_bytes + needed_bytes, used_s + needed_s
    return calls


def held_bytes(entry: Entry, calls: int) -> int:
    return memory.of_timed_calls(entry.workload, entry.form.steps, calls)


def call_order(entries: Sequence[Entry], calls: Mapping[int, int]) -> list[int]:
    """The file's order if it gave one. Otherwise each shape's calls are spread evenly, which is how layers repeat."""
    known = all(entry.shape.order for entry in entries)
    places = [
        (entry.shape.order[call] if known and entry.shape.order else (call + 1) / calls[entry.index], entry.index)
        for entry in entries
        for call in range(calls.get(entry.index, 0))
    ]
    return [index for _, index in sorted(places)]

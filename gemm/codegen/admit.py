"""The checks on an unbound call's addresses and values, which in Python would cost more than a small product.

`admit(rules, objects, slots, scratch)` reads NumPy's array objects in place, and writes their addresses into an
invocation's slots. If all is surely well it returns 1, and with a `scratch` first runs the invocation. On 0 the caller
checks again in Python, which has the last word and the messages.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gemm.ir import I32, I64, PTR, VOID, Function, Module, Target, Value

from .pool import INVOCATION_HEADER

# `rules` holds, for each of these lists, the offset of its first word and of its end. An entry has these words.
RULES = {
    "addresses": ("slot", "place"),
    "given": ("place", "itemsize"),
    "limits": ("place", "itemsize", "low", "high"),  # of contiguous values, read as integers of 4 or 8 bytes
    "written": ("place", "itemsize"),
    "in_place": ("place", "other"),
}
# NumPy's stable ABI: the fields after an array's object header, and two of its flags.
_DATA, _RANK, _SHAPE, _STRIDES, _FLAGS = 0, 8, 16, 24, 48
_CONTIGUOUS, _WRITEABLE = 0x1, 0x400


@dataclass(frozen=True)
class AdmitSpec:
    target: Target
    header_bytes: int = object.__basicsize__
    items_at: int = tuple.__basicsize__

    def build(self) -> Module:
        module = Module(self.target)
        f = module.function("admit", [PTR, PTR, PTR, I64], I64, public=True)
        rules, objects, slots, scratch = f.parameters

        def array(place: Value) -> Value:
            return (objects + (place * 8 + self.items_at)).load(PTR) + self.header_bytes

        with _each(rules, "addresses") as (slot, place):
            (slots + slot * 8).store((array(place) + _DATA).load(I64))
        with _each(rules, "limits") as (place, *limit):
            _require_limits(array(place), *limit)
        with _each(rules, "written") as (place, itemsize):
            _require(f, _has_flag(array(place), _WRITEABLE))
            start, end, _ = _reach(array(place), itemsize)
            with _each(rules, "given") as (other, other_itemsize):
                other_start, other_end, _ = _reach(array(other), other_itemsize)
                with f.when(other.ne(place) & (start < other_end) & (other_start < end)):
                    _require(f, start.eq(other_start) & _is_listed(rules, place, other))
        with f.when(scratch.ne(0)):
            function, items = (slots + 8 * INVOCATION_HEADER.index(name) for name in ("function", "items"))
            memory, zero = f.emit(PTR, f"inttoptr {scratch} to ptr"), f.integer(0)
            f.call(VOID, function.load(PTR), slots + 8 * len(INVOCATION_HEADER), memory, zero, items.load(I64), zero)
        f.leave(f.integer(1))
        return module


@contextmanager
def _each(rules: Value, name: str) -> Iterator[list[Value]]:
    first, end = ((rules + 8 * (2 * list(RULES).index(name) + word)).load(I64) for word in (0, 1))
    with rules.f.loop(first, end, len(RULES[name])) as entry:
        yield [(rules + (entry.index + word) * 8).load(I64) for word in range(len(RULES[name]))]


def _require(f: Function, condition: Value) -> None:
    with f.when(~condition):
        f.leave(f.integer(0))


def _has_flag(array: Value, flag: int) -> Value:
    return ((array + _FLAGS).load(I32) & flag).ne(0)


def _reach(array: Value, itemsize: Value) -> list[Value]:
    """The addresses of its lowest byte and of the one after its highest, and how many values it has."""
    f, data = array.f, (array + _DATA).load(I64)
    shape, strides = (array + _SHAPE).load(PTR), (array + _STRIDES).load(PTR)
    with f.loop(0, (array + _RANK).load(I32).to(I64), carry=[data, data + itemsize, f.integer(1)]) as axis:
        size, (start, end, count) = (shape + axis.index * 8).load(I64), axis.carried
        span = (size - 1) * (strides + axis.index * 8).load(I64)
        axis.carry(start + span.min(0), end + span.max(0), count * size)
    return axis.results


def _require_limits(array: Value, itemsize: Value, low: Value, high: Value) -> None:
    f, data = array.f, (array + _DATA).load(PTR)
    _require(f, _has_flag(array, _CONTIGUOUS))
    count = _reach(array, itemsize)[2]
    for kind in (I32, I64):
        with f.when(itemsize.eq(kind.nbytes)), f.loop(0, count) as each:
            value = (data + each.index * kind.nbytes).load(kind).to(I64)
            _require(f, (low <= value) & (value <= high))


def _is_listed(rules: Value, place: Value, other: Value) -> Value:
    found = rules.f.stack(8)
    found.store(rules.f.integer(0))
    with _each(rules, "in_place") as (listed, listed_other), rules.f.when(listed.eq(place) & listed_other.eq(other)):
        found.store(rules.f.integer(1))
    return found.load(I64).ne(0)

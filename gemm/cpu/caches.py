"""Cache sizes: as people write them, and from the best source that knows them."""

import dataclasses
import operator
import re
from dataclasses import dataclass
from fractions import Fraction

from gemm.spec.errors import BadTypeError, BadValueError

from .description import Cpu

MAX_CACHE_BYTES = 1 << 40
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) ?(?:([kmg])(?:i?b)?|b|bytes)?", re.ASCII | re.IGNORECASE)
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


@dataclass(frozen=True)
class Caches:
    """What one source says. A size of 0 is unknown, except that L3 may be absent: there, None is unknown."""

    source: str
    l1_bytes: int = 0
    l2_bytes: int = 0
    l3_bytes: int | None = None
    l2_sharers: int = 1


# Small enough for nearly every CPU: a block that is too small costs far less than one that is too large.
_DEFAULT = Caches("default", 32 << 10, 256 << 10, 0)


def best_known(*sources: Caches) -> Caches:
    """Each level from the first source that knows it, labelled with all that were used."""
    ranked = (*sources, _DEFAULT)
    l1 = next(caches for caches in ranked if caches.l1_bytes)
    l2 = next(caches for caches in ranked if caches.l2_bytes)
    l3 = next(caches for caches in ranked if caches.l3_bytes is not None)
    used = (l1, l2, l3) if l3.l3_bytes else (l1, l2)
    label = "+".join(caches.source for caches in ranked if caches in used)
    return Caches(label, l1.l1_bytes, l2.l2_bytes, l3.l3_bytes, l2.l2_sharers)


def parse_size(size: int | str, field: str = "size") -> int:
    """Bytes, from a number or from text such as "64 KiB". K, KB and KiB all mean 1024, as they do for caches."""
    if isinstance(size, str):
        match = _SIZE.fullmatch(size.strip())
        if not match:
            raise BadValueError(field, f"must be a size such as 65536, '64 KiB' or '1.25 MiB', not {size[:40]!r}")
        exact = Fraction(match[1]) * _UNITS[(match[2] or "").lower()]
        if exact.denominator != 1 and (not match[2] or exact < 1):
            raise BadValueError(field, f"must be a whole number of bytes, not {size[:40]!r}")
        nbytes = int(exact)
    elif hasattr(size, "__index__") and not isinstance(size, bool):
        nbytes = operator.index(size)
    else:
        raise BadTypeError(field, f"must be an integer or text such as '64 KiB', not {type(size).__name__}")
    if not 0 <= nbytes <= MAX_CACHE_BYTES:
        raise BadValueError(field, "must be between 0 and 1024 GiB")
    return nbytes


def with_caches(
    cpu: Cpu, l1_bytes: int | str | None = None, l2_bytes: int | str | None = None, l3_bytes: int | str | None = None
) -> Cpu:
    """The same CPU with the caller's cache sizes. None or 0 keeps the CPU's own."""
    l1, l2, l3 = (
        0 if size is None else parse_size(size, field)
        for field, size in (("l1_bytes", l1_bytes), ("l2_bytes", l2_bytes), ("l3_bytes", l3_bytes))
    )
    if not (l1 or l2 or l3):
        return cpu
    return dataclasses.replace(
        cpu,
        l1_bytes=l1 or cpu.l1_bytes,
        l2_bytes=l2 or cpu.l2_bytes,
        l3_bytes=l3 or cpu.l3_bytes,
        cache_source="caller",
    )

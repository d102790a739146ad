"""A cap on this process's memory, for work whose needs cannot be worked out beforehand."""

import contextlib
import resource
import sys
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def memory_cap(more_bytes: int, most_bytes: int = sys.maxsize) -> Iterator[None]:
    """Allocations fail once the process has grown by `more_bytes`, or holds `most_bytes`. Only Linux enforces it."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux":
        held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        caps = [held + more_bytes, most_bytes, *{before[0]} - {resource.RLIM_INFINITY}]
        resource.setrlimit(resource.RLIMIT_DATA, (min(caps), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)

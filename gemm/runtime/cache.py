"""The code cache: the latest kernels in memory, and checked ones on disk.

A file is a SHA-256 of the rest, a line of JSON with the argument names, and an object file. Its name is a hash of
all that decides the code. Whatever is missing, damaged or cannot be written is compiled again.
"""

import contextlib
import hashlib
import json
import os
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

from gemm.codegen import GENERATOR_VERSION
from gemm.files import home, write_atomically
from gemm.ir import Spec

from .compiler import Code, lock, object_code

FORMAT_VERSION = 1
MOST_IN_MEMORY = 128
MOST_ON_DISK = 4096

_loaded: OrderedDict[Spec, Code] = OrderedDict()


class WrongResultError(RuntimeError):
    """Generated code disagreed with the reference."""


def load(spec: Spec, check: Callable[[Code], None] | None) -> Code:
    """The code for `spec`. New code is kept only once `check` has run it without raising `WrongResultError`."""
    with lock:
        if spec not in _loaded:
            _loaded[spec] = _from_disk(spec) or _compile(spec, check)
            if len(_loaded) > MOST_IN_MEMORY:
                _loaded.popitem(last=False)
        _loaded.move_to_end(spec)
        return _loaded[spec]


def path_of(spec: Spec) -> Path:
    key = hashlib.sha256(f"{GENERATOR_VERSION} {spec.target!r} {spec!r}".encode()).hexdigest()
    return home() / "code" / f"v{FORMAT_VERSION}" / f"{key[:32]}.code"


def _from_disk(spec: Spec) -> Code | None:
    path = path_of(spec)
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    if stored[:32] != _digest(path, stored[32:]):
        return None
    fields, _, object_bytes = stored[32:].partition(b"\n")
    return Code(spec.target, object_bytes, json.loads(fields))


def _compile(spec: Spec, check: Callable[[Code], None] | None) -> Code:
    module = spec.build()
    object_bytes = object_code(module)
    code = Code(spec.target, object_bytes, module.fields)
    if check:
        check(code)
    path, body = path_of(spec), json.dumps(module.fields).encode() + b"\n" + object_bytes
    with contextlib.suppress(OSError):
        write_atomically(path, [_digest(path, body), body], durable=False)
        _drop_oldest(path.parent)
    return code


def _digest(path: Path, body: bytes) -> bytes:
    """Covers the name too, so that a sound file in the wrong place is not run."""
    return hashlib.sha256(path.name.encode() + body).digest()


def _drop_oldest(folder: Path) -> None:
    if len(os.listdir(folder)) > MOST_ON_DISK:  # noqa: PTH208 (a Path for each would cost more than the listing)
        for path in sorted(folder.glob("*.code"), key=lambda path: path.stat().st_mtime)[: -MOST_ON_DISK // 2]:
            path.unlink()

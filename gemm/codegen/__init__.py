"""From a plan to LLVM IR."""

import hashlib
from pathlib import Path

import llvmlite


def _digest_of_generator() -> str:
    digest, root = hashlib.sha256(llvmlite.__version__.encode()), Path(__file__).parents[1]
    for part in ("ir", "isa", "codegen"):
        for path in sorted((root / part).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


# Taken from the source, so that no change can be served old code or an old winner.
GENERATOR_VERSION = _digest_of_generator()

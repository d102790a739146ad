"""From a plan to LLVM IR."""

import hashlib
from pathlib import Path

import llvmlite

# All of `gemm` that decides generated code. A test checks that the generator imports nothing else.
SOURCES = (
    "spec/**/*.py",
    "ir/*.py",
    "steps/*.py",
    "isa/**/*.py",
    "plan/scratch.py",
    "plan/values.py",
    "codegen/**/*.py",
    "runtime/compiler.py",
)


def _digest_of_generator() -> str:
    digest, root = hashlib.sha256(llvmlite.__version__.encode()), Path(__file__).parents[1]
    for part in SOURCES:
        for path in sorted(root.glob(part)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


# Taken from the source, so that no change can be served old code.
GENERATOR_VERSION = _digest_of_generator()

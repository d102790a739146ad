"""What a measurement belongs to."""

import hashlib
import json
from typing import Any

from gemm.codegen import GENERATOR_VERSION
from gemm.cpu import host
from gemm.isa import best


def this_machine() -> dict[str, Any]:
    cpu = host()
    return {
        "cpu": cpu.name,
        "arch": cpu.arch,
        "features": sorted(cpu.features),
        "isa": best(cpu).name,
        "l1_bytes": cpu.l1_bytes,
        "l2_bytes": cpu.l2_bytes,
        "l3_bytes": cpu.l3_bytes,
        "llvm_name": cpu.llvm_name,
        "vector_bits": cpu.vector_bits,
        "streaming_bits": cpu.streaming_bits,
        "in_order": cpu.in_order,
        "generator": GENERATOR_VERSION,
    }


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]

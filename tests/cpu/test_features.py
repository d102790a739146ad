import os
import re
import sys
from pathlib import Path

import pytest

from gemm.cpu import features, host

SAPPHIRE_RAPIDS = dict.fromkeys(
    ("avx2", "fma", "f16c", "avx512f", "avx512vl", "avx512dq", "avx512bw", "avx512vnni", "amx-tile", "amx-int8"), True
)
SVE2 = {"neon", "dotprod", "i8mm", "sve", "sve2", "svei8mm"}
# By the start of QEMU_CPU, as .ci/aarch64 sets it.
EMULATED = {
    "cortex-a53": ({"neon"}, "cortex-a53"),
    "neoverse-n1": ({"neon", "dotprod"}, "neoverse-n1"),
    "a64fx": ({"neon", "sve"}, "a64fx"),
    "max,pauth=off,sme=off": (SVE2, "generic"),
    "max,pauth=off,sme_fa64=off": (SVE2 | {"sme"}, "generic"),
}


def test_amx_needs_the_systems_permission():
    assert features.x86(SAPPHIRE_RAPIDS, "x", lambda: True).names == {"avx2", "avx512bw", "avx512vnni", "amx"}
    assert features.x86(SAPPHIRE_RAPIDS, "x", lambda: False).names == {"avx2", "avx512bw", "avx512vnni"}


def test_an_x86_feature_needs_every_flag_that_its_kernels_use():
    assert features.x86(SAPPHIRE_RAPIDS | {"avx512vl": False}, "x", pytest.fail).names == {"avx2"}
    assert features.x86(SAPPHIRE_RAPIDS | {"fma": False}, "x", pytest.fail).names == set()


def test_arm_features_and_lengths_of_graviton3():
    found = features.arm(0xDFFFFFFF, 0x1F201, {51: 32 | 1 << 17}.__getitem__)
    assert (found.names, found.vector_bits, found.streaming_bits) == (SVE2 - {"sve2"}, 256, 0)


def test_vectors_of_unknown_length_are_off():
    assert features.arm(2**64 - 1, 2**64 - 1, lambda request: -1).names == {"neon", "dotprod", "i8mm"}


def test_sme_does_not_imply_sve():
    found = features.arm(1 << 1, 1 << 9 | 1 << 23 | 1 << 26 | 1 << 37, {64: 64}.__getitem__)
    assert (found.names, found.vector_bits, found.streaming_bits) == ({"neon", "sme", "sme2"}, 0, 512)


def test_riscv_reads_the_vector_length_only_where_there_are_vectors():
    assert features.riscv(0x20112D, lambda: 32) == features.Features(frozenset({"rvv"}), 256)
    assert features.riscv(0x112D, pytest.fail) == features.Features()


def test_the_host_is_what_the_system_or_the_emulator_says():
    cpu, emulated = host(), os.environ.get("QEMU_CPU")
    if emulated and cpu.arch == "aarch64":
        expected = next((value for start, value in EMULATED.items() if emulated.startswith(start)), None)
        if not expected:
            pytest.skip(f"no expectation for {emulated}")
        assert (cpu.features - {"sme2"}, cpu.llvm_name) == expected
        lengths = {kind: 8 * int(size) for kind, size in re.findall(r"(s.e)-default-vector-length=(\d+)", emulated)}
        assert cpu.vector_bits == lengths.get("sve", 512 if emulated == "a64fx" else 0)
        assert cpu.streaming_bits == lengths.get("sme", 0)
    elif sys.platform == "linux":
        flags = Path("/proc/cpuinfo").read_text().split()
        named = {"avx2": "avx2", "avx512vnni": "avx512_vnni", "dotprod": "asimddp", "i8mm": "i8mm", "sve": "sve"}
        assert cpu.features & set(named) == {name for name, flag in named.items() if flag in flags}
        assert 1 <= cpu.cores <= len(os.sched_getaffinity(0))
    assert 0 < cpu.l1_bytes <= cpu.l2_bytes

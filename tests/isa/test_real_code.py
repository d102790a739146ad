"""Every kernel's real code, compiled for a preset and read, since most of it cannot run here."""

import dataclasses
import re
import shutil
import subprocess

import pytest

from bench.inner_loops import inner_loops, product_spec
from gemm.codegen.finish import OutputSpec
from gemm.codegen.matmul import MatMulSpec
from gemm.codegen.pack import PackSpec
from gemm.codegen.prepare import InputSpec
from gemm.cpu import preset
from gemm.isa import Kernel, best
from gemm.isa.catalog import MODULES
from gemm.runtime.compiler import assembly, object_code
from tests.isa.sets import forms, label
from tests.support import require

# By the longest start of a kernel's name.
INSTRUCTIONS = {
    "amx_tiles": "tdpbssd",
    "amx_vnni": "vpdpbusd .*zmm",
    "avx512_vnni": "vpdpbusd .*zmm",
    "avx_vnni": "vpdpbusd .*ymm",
    "avx512bw": "vpmaddwd .*zmm",
    "avx2": "vpmaddwd .*ymm",
    "sme_mopa": "smopa za",
    "sme_dot": r"sdot v.*\[\d\]",
    "sve_i8mm": "smmla z",
    "sve_i8mm_dot": "sdot z",
    "neon_i8mm": "smmla v",
    "neon_i8mm_dot": "sdot v",
    "sve": "sdot z",
    "neon_dot": r"sdot v.*\[\d\]",
    "neon_pairwise": "sadalp",
    "neon_widening": r"smlal2 .*\[\d\]",
    "neon_strassen": r"smlal2 .*\[\d\]",
    "rvv": "vwmacc",
    "hvx": "vrmpy",
}
# On x86 only vectors count: it has too few registers for the addresses of twelve rows.
STACK = {"x86_64": r"mm\d.*%rsp|%rsp.*mm\d", "aarch64": r"\bsp\b", "riscv64": r"\bsp\b", "hexagon": r"\br(29|30)\b"}
PREFETCH = {"x86_64": "prefetcht0", "aarch64": "pldl1keep", "hexagon": "dcfetch"}  # RISC-V V has no such hint
FORMS = forms()


def test_some_preset_has_each_instruction_set():
    assert {isa.name for _, isa in FORMS} == set(MODULES) - {"portable"}


def variants(kernel):
    """Reading A in place and prefetching both take more registers, so a method's tallest tile is tried with them."""
    yield product_spec(kernel)
    if kernel.out_height == max(height for height, _ in kernel.method.tiles) and not kernel.method.limits.forms_b:
        yield dataclasses.replace(product_spec(kernel, kernel.can_read_a_in_place), prefetch=1024)


@pytest.mark.parametrize(("cpu", "isa"), FORMS, ids=label)
def test_every_inner_loop_has_its_instruction_and_no_spills(cpu, isa):
    for kernel in isa.kernels:
        instruction = INSTRUCTIONS[max((start for start in INSTRUCTIONS if kernel.name.startswith(start)), key=len)]
        for spec in variants(kernel):
            loops = ("\n".join(loop) for loop in inner_loops(assembly(spec.build())))
            multiplying = [loop for loop in loops if re.search(instruction, loop)]
            assert len(multiplying) > len(kernel.tail_heights), f"{kernel.name} lacks {instruction}"
            for loop in multiplying:
                if cpu.arch in PREFETCH:
                    assert (PREFETCH[cpu.arch] in loop) == bool(spec.prefetch), kernel.name
                if isa.name != "avx2":  # its tiles are chosen by timing
                    assert not re.findall(f".*{STACK[cpu.arch]}.*", loop), f"{kernel.name} spills in {spec.a}"


def outside_symbols(spec, folder):
    (path := folder / "kernel.o").write_bytes(object_code(spec.build()))
    nm = require(shutil.which("llvm-nm-19") or shutil.which("llvm-nm"), "llvm-nm")
    listing = subprocess.run([nm, "--undefined-only", "-j", path], capture_output=True, text=True, check=True).stdout
    # Hexagon cannot divide. Its code is only ever linked, by a compiler that brings these.
    return [name for name in listing.split() if not re.fullmatch(r"__hexagon_u?(div|mod)[sd]i3", name)]


@pytest.mark.parametrize("isa", {isa.name: isa for _, isa in FORMS}.values(), ids=label)
def test_code_needs_no_outside_symbol(isa, tmp_path):
    kernel = Kernel(isa, isa.methods[0], *isa.methods[0].tiles[-1])
    product = MatMulSpec(kernel, InputSpec("uint8", k_tail=5, row_sums=True), (OutputSpec("gemmlowp", 3, "column"),))
    assert outside_symbols(product, tmp_path) == []
    assert outside_symbols(PackSpec(isa.target, isa.layout, transposed=False), tmp_path) == []


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "arm64-apple-darwin24"])
def test_sme_needs_no_sve_outside_streaming_mode(triple, tmp_path):
    isa = best(preset("apple-m4"))
    spec = product_spec(dataclasses.replace(isa, target=dataclasses.replace(isa.target, triple=triple)).kernels[0])
    before, inside, after = re.split(r"smstart\s+sm|smstop\s+sm", assembly(spec.build()))
    scalable = r"\b([zp]\d+|cnt[bhwd]|addvl|rdvl)\b"
    assert re.search(scalable, inside) and not re.search(scalable, before + after)
    assert not re.search(r"\bv\d+\.", inside), "NEON traps in streaming mode"
    assert all(re.search(rf"\bd{number}\b", after) for number in range(8, 16)), "the mode switch clears d8 to d15"
    assert outside_symbols(spec, tmp_path) == []


@pytest.mark.parametrize(("cpu", "isa"), [form for form in FORMS if form[1].methods[0].finishes_tiles], ids=label)
def test_a_tile_that_is_finished_in_its_registers_spills_nothing_in_its_loop(cpu, isa):
    spec = dataclasses.replace(product_spec(isa.kernels[0]), outputs=(OutputSpec("onnx", 0),), direct=True, whole=False)
    (loop,) = inner_loops(assembly(spec.build()), "out0.direct")
    assert not re.search(STACK[cpu.arch], "\n".join(loop))

"""The library from C, here and on emulated Arm CPUs, and our declarations against ONNX Runtime's own header.

.ci/onnxruntime installs the header and the AArch64 runtime.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest
from onnx import helper

from gemm.adapters.onnx import MODEL
from gemm.adapters.onnx.library import C_FOLDER, zig_target
from gemm.cpu import host, preset
from tests.support import require

from .conftest import optimized
from .models import PATTERNS, inputs, merged, run

INSTALLED = Path(os.environ.get("GEMMTUNE_ONNXRUNTIME", Path(__file__).parents[3] / ".cache/onnxruntime"))
ON_ARM = ("erf_gelu", "residual", "qlinear", "qkv", "nbits_gate_and_up")

SAME_AS_THE_HEADER = """
#include <stddef.h>
#include "onnxruntime_c_api.h"
#include "ort_tables.h"

#define MEMBER(table, place, result, name, parameters) \\
    _Static_assert(offsetof(table, name) == place * sizeof(void *), "the place of " #name); \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(((table *)0)->name), result (*) parameters), \\
                   "the type of " #name);
#define OF_API(...) MEMBER(OrtApi, __VA_ARGS__)
#define OF_BASE(...) MEMBER(OrtApiBase, __VA_ARGS__)
#define OF_OP(...) MEMBER(OrtCustomOp, __VA_ARGS__)
#define CONSTANT(name, value) _Static_assert(name == value, "the value of " #name);
#define COUNT(...) + 1

API_FUNCTIONS(OF_API) BASE_FUNCTIONS(OF_BASE) CUSTOM_OP_FUNCTIONS(OF_OP)
ERROR_CODES(CONSTANT) CHARACTERISTICS(CONSTANT) MEMORY_TYPES(CONSTANT) ELEMENT_TYPES(CONSTANT)
_Static_assert(offsetof(OrtCustomOp, GetMayInplace) == (1 CUSTOM_OP_FUNCTIONS(COUNT)) * sizeof(void *),
               "version 17 ends here");
_Static_assert(WANTED_API_VERSION <= ORT_API_VERSION, "the version");
"""


def compiled(source, output, cpu, *flags):
    require((INSTALLED / "complete").exists(), "what .ci/onnxruntime installs")
    command = [
        sys.executable,
        "-m",
        "ziglang",
        "cc",
        "-target",
        zig_target([cpu]),
        "-O2",
        "-s",
        f"-I{INSTALLED}/include",
    ]
    return subprocess.run([*command, *flags, source, "-o", output], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("", "", None),
        ("X(274,", "X(273,", "the place of KernelContext_ParallelFor"),
        ("const char *, int64_t *)", "const char *, int32_t *)", "the type of KernelInfoGetAttribute_int64"),
    ],
)
def test_the_declarations_are_those_of_the_real_header(tmp_path, right, wrong, fault):
    (tmp_path / "ort_tables.h").write_text((C_FOLDER / "ort_tables.h").read_text().replace(right, wrong))
    (tmp_path / "check.c").write_text(SAME_AS_THE_HEADER)
    done = compiled(tmp_path / "check.c", tmp_path / "check.o", host(), "-c")
    assert fault in done.stderr if fault else done.returncode == 0, done.stderr


def program_for(cpu, folder):
    done = compiled(Path(__file__).with_name("program.c"), folder / "program", cpu, "-ldl")
    assert done.returncode == 0, done.stderr
    return folder / "program"


def run_in_c(launcher, program, package, result, arrays):
    words = []
    for name in (each.name for each in result.model.graph.input):
        array = arrays[name]
        (program.parent / f"{name}.in").write_bytes(array.tobytes())
        words += [name, helper.np_dtype_to_tensor_dtype(array.dtype), array.ndim, *array.shape]
    runtime = next(package.glob("capi/libonnxruntime.*"))
    command = [*launcher, program, runtime, result.library, result.folder / MODEL, *words]
    return subprocess.run(list(map(str, command)), cwd=program.parent, capture_output=True, timeout=600)


def test_a_c_program_gets_what_python_does(every_pattern, tmp_path):
    done = run_in_c([], program_for(host(), tmp_path), Path(onnxruntime.__file__).parent, every_pattern, inputs())
    assert done.returncode == 0, done.stderr
    assert done.stdout == b"".join(array.tobytes() for array in run(every_pattern.session(), inputs()).values())


@pytest.fixture(scope="module")
def on_arm(tmp_path_factory):
    """Runs one library for three Gravitons on an emulated CPU."""
    require(shutil.which("qemu-aarch64"), "qemu-aarch64")
    folder, cpus = tmp_path_factory.mktemp("arm"), [preset(f"graviton{number}") for number in (2, 3, 4)]
    program = program_for(cpus[0], folder)
    result = optimized(merged({name: PATTERNS[name] for name in ON_ARM}), folder, cpus=cpus, threads=2)
    assert not result.report.left and all(each.relative < 1e-3 for each in result.report.differences)
    assert (result.report.time is None) == (host().arch != "aarch64")

    # qemu reads a file from here before the host's. ONNX Runtime crashes on a list of CPUs that are not Arm's.
    (folder / "root/proc").mkdir(parents=True)
    (folder / "root/lib").symlink_to(INSTALLED / "root/usr/lib")
    cores = (
        f"processor\t: {n}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd0c\n\n"
        for n in range(os.cpu_count())
    )
    (folder / "root/proc/cpuinfo").write_text("".join(cores))

    def on(qemu_cpu):
        launcher = ["qemu-aarch64", "-L", folder / "root", "-cpu", qemu_cpu]
        return run_in_c(launcher, program, INSTALLED / "aarch64/onnxruntime", result, inputs(3, 7))

    return on


@pytest.mark.parametrize(
    "qemu_cpu", ["neoverse-n1", *(f"max,pauth=off,sme=off,sve-default-vector-length={nbytes}" for nbytes in (16, 32))]
)
def test_each_arm_cpu_gives_the_bits_that_this_one_does(every_pattern, on_arm, qemu_cpu):
    here, done = run(every_pattern.session(), inputs(3, 7)), on_arm(qemu_cpu)
    assert done.returncode == 0, done.stderr
    outputs = [f"{name}/{output.name}" for name in ON_ARM for output in PATTERNS[name].model.graph.output]
    assert done.stdout == b"".join(here[name].tobytes() for name in outputs)


def test_a_cpu_that_the_library_lacks_gets_an_error(on_arm):
    done = on_arm("cortex-a53")
    assert done.returncode == 1
    assert b"no code for this CPU" in done.stderr and b"graviton2 needs dotprod" in done.stderr

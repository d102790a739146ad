"""A bundle as its user gets it: the example, the check of the CPU, names, and the folder."""

import dataclasses
import hashlib
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from gemm.cpu import host, preset
from gemm.export import WantedLoop, WantedProduct, make_bundle
from gemm.ops import Product
from gemm.plan import choose
from gemm.spec import Problem, stage_from_keywords
from gemm.steps import parse_epilogue
from tests.support import require

SMALL = [WantedProduct.of(Problem(5, 40, 33), threads=1)]
ROPE = parse_epilogue([{"op": "rope", "head_dim": 16}, {"op": "mulf", "rhs": 0.5}])
TIMES_GATE = [{"op": "mulf", "rhs": "out0"}]
DYNAMIC = {"head_dim": 16, "max_position_embeddings": 8, "rope_scaling": {"rope_type": "dynamic", "factor": 2.0}}


@pytest.mark.parametrize("name", ["native", "graviton3", "riscv", "hexagon"])
def test_the_example_checks_and_times_every_plan(name, target_named, tmp_path):
    target = target_named(name)
    products = [WantedProduct.of(Problem(m, 100, 70), threads=2) for m in (1, 40)]
    loops = [WantedLoop(parse_epilogue([{"op": "muli", "rhs": "y"}, {"op": "addi", "rhs": 7}]))]
    products.append(WantedProduct.of(Problem(9, 32, 64, 2, 2), {"b_scale": 1}, ROPE, "uint8"))
    loops.append(WantedLoop(parse_epilogue([{"op": "rope", "hf_config": DYNAMIC}]), "float16"))
    if name in ("native", "graviton3"):
        products += [WantedProduct.of(Problem(3, 20, 512), b_dtype=each) for each in ("Q4_K", "nbits4-32fh")]
        up = WantedProduct.of(Problem(30, 40, 64), epilogue=parse_epilogue(TIMES_GATE), b_dtype="nbits8-16z")
        silu = parse_epilogue([{"op": "silu"}])
        products.append(WantedProduct.of(Problem(30, 40, 64), epilogue=silu, b_dtype="nbits8-16z", stacked=(up,)))
    make_bundle("t", target.cpu, products, loops, "linux", scalar_floats=name == "hexagon").write(tmp_path)
    target.build(tmp_path, "-O2")
    ran = target.run(tmp_path, "--threads", "2")
    assert ran.returncode == 0, ran.stdout
    assert len(re.findall(rb"right +[\d.]+ us", ran.stdout)) == sum(1 + len(p.stacked) for p in products) + len(loops)


def test_the_example_notices_a_wrong_result(target_named, tmp_path):
    target, bundle = target_named("native"), make_bundle("t", host(), SMALL)
    source = bundle.files["t.c"].replace(b"layer->bias ? layer->bias[column] : 0) -", b"0) -")
    dataclasses.replace(bundle, files=bundle.files | {"t.c": source}).write(tmp_path)
    target.build(tmp_path)
    ran = target.run(tmp_path)
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (1, b"0 right, 1 wrong")


@pytest.mark.parametrize(
    ("made_for", "emulator", "lacks"),
    [
        ("neoverse-n1", "qemu-aarch64 -cpu cortex-a53", "dotprod"),
        ("a64fx", "qemu-aarch64 -cpu max,sve-default-vector-length=32", "SVE vectors of exactly 512 bits"),
        ("riscv", "qemu-riscv64 -cpu rv64,v=true,vlen=128,vext_spec=v1.0", "vectors of at least 256 bits"),
    ],
)
def test_the_example_names_what_a_cpu_lacks(made_for, emulator, lacks, target_named, tmp_path):
    target = target_named(made_for)
    make_bundle("t", target.cpu, SMALL).write(tmp_path)
    target.build(tmp_path, "-O0")
    ran = dataclasses.replace(target, emulator=emulator).run(tmp_path)
    assert (ran.returncode, ran.stdout.decode()) == (2, f"This CPU cannot run the bundle: it lacks {lacks}.\n")


@pytest.mark.parametrize(
    ("cpu", "system", "start", "features"),
    [
        ("apple-m2", None, b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01", {"dotprod"}),
        ("apple-m4", None, b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01", {"sme"}),
        ("cortex-a78", "android", b"\x7fELF", {"dotprod"}),
        ("sapphire-rapids", None, b"\x7fELF", {"amx"}),
    ],
)
def test_targets_that_cannot_run_here_compile(cpu, system, start, features):
    bundle = make_bundle("t", preset(cpu), [WantedProduct.of(Problem(64, 128, 128))], system=system)
    assert {content[: len(start)] for path, content in bundle.files.items() if path.endswith(".o")} == {start}
    assert features <= set(bundle.manifest["target"]["features"])


def test_names_stay_text(target_named, tmp_path):
    names = ['*/ #error ODD "\\\n', "$(ODD) `x` ../../odd", "{{ 7 * 191 }}", "名前", "int", "INT", "9" * 200]
    products = [dataclasses.replace(SMALL[0], names=(name,)) for name in names]
    steps = [{"op": "addf", "rhs": name, "name": f"{name}!"} for name in (*names[:5], "m", "x", "out")]
    cpu, target = dataclasses.replace(host(), name=names[0]), target_named("native")
    bundle = make_bundle("t", cpu, products, [WantedLoop(parse_epilogue(steps), name=names[1])], "linux")
    manifest = json.loads(bundle.files["manifest.json"])
    assert [kernel["names"] for kernel in manifest["kernels"]] == [[name] for name in (*names, names[1])]
    for path, content in bundle.files.items():
        assert re.fullmatch(r"(objects/)?\w+(\.\w+)?", path, re.ASCII)
        assert path == "manifest.json" or not re.search(rb"ODD[ )]|\.\./|191 }|1337\b", content) or path.endswith(".o")
    bundle.write(tmp_path)
    target.build(tmp_path, "-O0")
    assert target.run(tmp_path, "--no-timing").stdout.endswith(b"8 right, 0 wrong\n")
    compiler = require(shutil.which("c++"), "a C++ compiler")
    subprocess.run([compiler, "-fsyntax-only", "-Wall", "-Werror", "-xc++", tmp_path / "t.h"], check=True)


@pytest.mark.parametrize("name", ["", "9a", "a b", "../a", "a\n", "A", "example", "a" * 33, None])
def test_a_bundles_name_is_an_identifier(name):
    with pytest.raises(ValueError, match="name must be"):
        make_bundle(name, host(), SMALL)


def test_a_kernel_of_many_layers_is_named_without_their_numbers():
    product = dataclasses.replace(SMALL[0], names=("enc.2.layer.0.fc1", "enc.2.layer.11.fc1"))
    assert make_bundle("t", host(), [product]).manifest["kernels"][0]["name"] == "enc_2_layer_fc1"


def test_writing_replaces_an_earlier_bundle_and_nothing_else(tmp_path):
    first, second = make_bundle("one", host(), SMALL), make_bundle("two", host(), SMALL)
    assert first.zipped() == make_bundle("one", host(), SMALL).zipped()
    (tmp_path / "main.c").write_text("mine")
    first.write(tmp_path)
    second.write(tmp_path)
    found = {str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert found == second.files | {"main.c": b"mine"}
    assert second.manifest["sha256"]["two.h"] == hashlib.sha256(found["two.h"]).hexdigest()
    (tmp_path / "Makefile").write_text("edited")
    with pytest.raises(ValueError, match="Makefile is not as an export left it"):
        first.write(tmp_path)
    assert (tmp_path / "Makefile").read_text() == "edited"
    assert (tmp_path / "two.h").exists()


@pytest.mark.parametrize("b_dtype", ["int8", "uint8"])
@pytest.mark.parametrize(
    ("quant", "steps"),
    [
        ({}, None),
        ({"b_zero_point": 3, "a_scale": 1, "b_scale": 1}, None),
        ({"a_scale": 1, "b_scale": 1, "c_scale": 1, "rounding": "litert_reference"}, None),
        ({"a_scale": 1, "b_scale": 1, "c_scale": 1}, ROPE),
    ],
)
def test_a_wanted_product_has_the_workload_of_the_librarys_op(quant, steps, b_dtype):
    op = Product(np.zeros((4, 16), b_dtype), stage_from_keywords(**quant), threads=1, epilogue=steps)
    wanted = WantedProduct.of(Problem(3, 16, 4), quant, steps, b_dtype=b_dtype, threads=1, cold=True)
    assert wanted.workload == op.workload(3, 1, np.dtype(np.int8), cold=True)


def test_plans_are_chosen_for_the_true_workload():
    cpu, problem = preset("graviton3"), Problem(4, 2048, 2048)
    wanted = [
        WantedProduct.of(problem, names=(str(index),), **keywords)
        for index, keywords in enumerate([{}, {"cold": True}, {"a_dtype": "float16", "threads": 3}])
    ]
    kernels = make_bundle("t", cpu, wanted, example=False).manifest["kernels"]
    plans = [kernel["plans"][0]["plan"] for kernel in kernels]
    assert all(plan.items() <= choose(w.workload, cpu).to_dict().items() for plan, w in zip(plans, wanted, strict=True))
    assert plans[0] != plans[2]
    assert [kernel["plans"][0]["weights"] for kernel in kernels] == ["warm", "cold", "warm"]


def test_a_bundle_without_the_example_builds_its_library(target_named, tmp_path):
    make_bundle("t", host(), SMALL, example=False).write(tmp_path)
    target_named("native").build(tmp_path, "-O0")
    assert ((tmp_path / "libt.a").exists(), list(tmp_path.glob("example*"))) == (True, [])

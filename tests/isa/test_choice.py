"""Which instruction set and kernel serve."""

import dataclasses

import numpy as np
import pytest

import gemm
from gemm.cpu import host, preset, presets
from gemm.isa import available, best, catalog, find_kernel
from gemm.plan import choose
from gemm.plan.cost import estimate
from gemm.runtime import WrongResultError
from gemm.spec import Problem, Workload

PICKED = {
    "neon": "cortex-a53 cortex-a72 raspberry-pi-3 raspberry-pi-4",
    "neon_dot": "cortex-a55 cortex-a76 cortex-a78 cortex-x1 neoverse-n1 raspberry-pi-5 rk3588 graviton2 ampere-altra "
    "ampere-altra-max apple-m1 apple-efficiency ampereone apple-m2 apple-m3",  # the last three gain nothing by smmla
    "sve": "a64fx",
    "sve_i8mm": "cortex-a510 cortex-a520 cortex-x2 cortex-x3 cortex-x4 neoverse-n2 neoverse-v1 neoverse-v2 neoverse-v3 "
    "graviton3 graviton4 graviton5 cobalt-100 cobalt-200 grace axion",
    "sme": "apple-m4",
    "avx2": "zen3",
    "avx512bw": "skylake-server",
    "avx_vnni": "alder-lake",
    "avx512_vnni": "zen4 icelake",
    "amx": "sapphire-rapids",
    "rvv": "spacemit-k1",
    "hvx": "hexagon-v68",
}


def test_each_preset_gets_its_best_set():
    expected = {cpu: name for name, cpus in PICKED.items() for cpu in cpus.split()}
    assert {entry.cpu.name: best(entry.cpu).name for entry in presets()} == expected


def test_a_host_is_judged_by_its_kind_of_core():
    def as_host(name, **changes):
        return dataclasses.replace(preset(name), name="some host", macs_per_cycle=(), **changes)

    assert [isa.name for isa in available(as_host("apple-m2"))] == ["neon_dot", "neon", "neon_i8mm", "portable"]
    assert best(as_host("apple-m2", llvm_name="generic")).name == "neon_i8mm"
    assert best(as_host("cortex-x3", features=frozenset({"neon", "dotprod", "i8mm"}))).name == "neon_i8mm"
    assert best(as_host("graviton3")).macs_per_cycle == 128


@pytest.mark.parametrize("bits", [128, 256, 384, 512, 640, 1024, 2048])
def test_sve_serves_at_every_power_of_two_and_neon_at_other_lengths(bits):
    cpu = dataclasses.replace(preset("graviton3"), vector_bits=bits)
    assert best(cpu).name == ("neon_i8mm" if bits in (384, 640) else "sve_i8mm")
    assert all(kernel.out_width % isa.layout.width == 0 for isa in available(cpu) for kernel in isa.kernels)


@pytest.mark.parametrize(
    ("name", "one_row", "many_rows"),
    [
        ("cortex-a53", "neon_widening_", "neon_strassen_10x32"),
        ("cortex-a55", ("neon_dot_1x", "neon_dot_2x", "neon_dot_3x"), "neon_dot_split_4x16"),
        ("graviton2", "neon_dot_", "neon_dot_6x16"),
        ("graviton3", "sve_i8mm_dot_1x", ("sve_i8mm_12x16", "sve_i8mm_8x16")),
        ("graviton4", "sve_i8mm_dot_1x", "sve_i8mm_6x16"),
        ("apple-m4", "sme_dot_", "sme_mopa_32x32"),
    ],
)
def test_one_row_and_many_get_kernels_of_their_own(name, one_row, many_rows):
    assert choose(Workload(Problem(1, 2048, 2048), threads=1), preset(name)).kernel.startswith(one_row)
    assert choose(Workload(Problem(480, 2048, 2048), threads=1), preset(name)).kernel.startswith(many_rows)


@pytest.mark.parametrize("name", ["cortex-a53", "skylake-server"])
def test_strassens_method_is_kept_for_many_rows(name):
    few, many = (choose(Workload(Problem(m, 2048, 2048), threads=1), preset(name)).kernel for m in (20, 480))
    assert "strassen" in many and "strassen" not in few


@pytest.mark.parametrize("name", ["graviton3", "graviton4", "cobalt-100", "apple-m4"])
def test_one_row_is_predicted_no_slower_than_by_the_plain_dot_product(name):
    problem, cpu = Problem(1, 2048, 2048), preset(name)
    plans = (choose(Workload(problem, threads=1), cpu, overrides=given) for given in ({}, {"kernel": "neon_dot_1x64"}))
    own, plain = (estimate(Workload(problem), plan, cpu) for plan in plans)
    assert own < 1.05 * plain


@pytest.mark.parametrize("name", [name for name, module in catalog.MODULES.items() if module.NEEDS - host().features])
def test_forcing_a_set_that_the_host_lacks_is_an_error(name, monkeypatch):
    monkeypatch.setenv("GEMMTUNE_ISA", name)
    with pytest.raises(ValueError, match=f"GEMMTUNE_ISA is {name}, but this CPU lacks"):
        gemm.MatMul(np.ones((4, 4), np.int8), gemm.Accumulate())


def test_forcing_sve_at_a_length_it_cannot_use_is_an_error(monkeypatch):
    cpu = dataclasses.replace(preset("graviton3"), vector_bits=384)
    monkeypatch.setattr(catalog, "host", lambda: cpu)
    monkeypatch.setenv("GEMMTUNE_ISA", "sve")
    with pytest.raises(ValueError, match="384 bits"):
        best(cpu)


def test_forcing_an_unknown_set_lists_the_known_ones(monkeypatch):
    monkeypatch.setenv("GEMMTUNE_ISA", "neon2")
    with pytest.raises(ValueError, match=r"must be one of .*neon_dot"):
        best(host())


@pytest.fixture
def miscompiled(monkeypatch):
    """A host whose best instruction set has one kernel, which adds 1 to every sum at each step."""
    good = catalog.MODULES["portable"].describe(host())

    class OffByOne(type(good.methods[0])):
        def step(self, step, sums):
            return [total + 1 for total in super().step(step, sums)]

    method = OffByOne(**{**vars(good.methods[0]), "tiles": good.methods[0].tiles[:1]})
    bad = dataclasses.replace(good, name="broken", methods=(method,), layout=dataclasses.replace(good.layout, k_step=8))
    monkeypatch.setattr(catalog, "_supported", lambda cpu: (bad, good))
    yield bad.kernels[0]
    catalog.dropped.clear()


def test_a_wrong_kernel_is_dropped_with_a_warning_and_the_next_serves(miscompiled):
    a, op = np.full((5, 40), -128, np.int8), gemm.MatMul(np.full((40, 9), -128, np.int8), gemm.Accumulate())
    assert op.plan.kernel == miscompiled.name
    with pytest.warns(RuntimeWarning, match=f"{miscompiled.name} disagrees with the reference"):
        assert (op(a) == 40 * 128 * 128).all()
    assert op.plan.kernel.startswith("portable")
    with pytest.raises(ValueError, match="cannot run"):
        find_kernel(miscompiled.name, host())


def test_a_wrong_kernel_that_was_asked_for_is_an_error(miscompiled):
    op = gemm.MatMul(np.ones((40, 9), np.int8), gemm.Accumulate(), plan={"kernel": miscompiled.name})
    with pytest.warns(RuntimeWarning), pytest.raises(WrongResultError):
        op(np.ones((5, 40), np.int8))


def test_rows_that_are_one_tile_do_not_get_the_tail_of_a_taller_one():
    cpu = preset("neoverse-n1")
    assert 4 % find_kernel(choose(Workload(Problem(4, 1024, 1024), threads=1), cpu).kernel, cpu).out_height == 0

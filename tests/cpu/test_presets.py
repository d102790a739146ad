import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from gemm.cpu import Cpu, parse_size, preset, presets, with_caches


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("Graviton 3", "graviton3"),
        ("NEOVERSE_N1", "neoverse-n1"),
        (" Raspberry Pi 5 ", "raspberry-pi-5"),
        ("m2", "apple-m2"),
        ("Ice Lake", "icelake"),
    ],
)
def test_names_are_taken_as_people_write_them(typed, name):
    assert preset(typed).name == name


def test_a_chip_takes_its_core_from_the_design_and_its_caches_from_itself():
    core, chip = preset("neoverse-v2"), preset("graviton4")
    assert (chip.features, chip.llvm_name, chip.vector_bits) == (core.features, "neoverse-v2", 128)
    assert (core.l2_bytes, chip.l2_bytes, chip.cores) == (1 << 20, 2 << 20, 96)


def test_a_figure_stays_unverified_until_a_chip_gives_its_own():
    unverified = {entry.cpu.name: entry.unverified for entry in presets()}
    assert "l2_bytes" in unverified["neoverse-v2"]
    assert "l2_bytes" not in unverified["graviton4"]
    assert "vector_bits" in unverified["cobalt-100"]


@pytest.mark.parametrize(
    ("typed", "hint"),
    [("gravitron3", "mean graviton3"), ("apple", "apple-m1 or apple-m2"), ("", "Choose from"), ("z" * 10**5, "Choose")],
    ids=["typo", "family", "empty", "long"],
)
def test_an_unknown_name_suggests_near_ones(typed, hint):
    with pytest.raises(ValueError, match=f"^cpu: .*{hint}"):
        preset(typed)


def test_every_preset_is_consistent():
    fields = {field.name for field in dataclasses.fields(Cpu)}
    for entry in presets():
        cpu = entry.cpu
        assert all(preset(alias) is cpu for alias in (cpu.name, *entry.aliases))
        assert {feature for feature, _ in cpu.macs_per_cycle} == cpu.features - {"sve2", "sme2"}, cpu.name
        assert bool(cpu.vector_bits) == bool(cpu.features & {"sve", "rvv", "hvx"}), cpu.name
        assert bool(cpu.streaming_bits) == ("sme" in cpu.features), cpu.name
        assert cpu.l1_bytes < cpu.l2_bytes and cpu.l2_sharers <= cpu.cores, cpu.name
        assert 0 < cpu.core_memory_bytes_per_s <= cpu.memory_bytes_per_s, cpu.name
        assert entry.sources and set(entry.unverified) <= fields, cpu.name
    parts = [part for entry in presets() for part in entry.parts]
    assert len(parts) == len(set(parts))


def test_llvm_knows_every_presets_name():
    """LLVM only complains on its own standard error, so a child is asked."""
    script = """
from llvmlite import binding
from gemm.cpu import presets
binding.initialize_all_targets()
binding.initialize_all_asmprinters()
for arch, name in {(entry.cpu.arch, entry.cpu.llvm_name) for entry in presets()} | {("aarch64", "no-such-core")}:
    binding.Target.from_triple(f"{arch}-unknown-linux").create_target_machine(cpu=name)
"""
    complaints = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert {line.split("'")[1] for line in complaints.splitlines() if "recognized" in line} == {"no-such-core"}


@pytest.mark.parametrize(
    ("size", "nbytes"),
    [("64 KiB", 65536), ("2048K", 2 << 20), ("1.25mb", 1280 << 10), (" 512 B", 512), ("0", 0), (np.int32(7), 7)],
)
def test_sizes(size, nbytes):
    assert parse_size(size) == nbytes


@pytest.mark.parametrize(
    "size", ["", "KiB", "-1K", "1.5", "1e3", "nan", "0.0001K", "3 TB", "2000 GiB", "9" * 5000, -1, 1.5, True, []]
)
def test_a_bad_size_names_its_field(size):
    with pytest.raises((ValueError, TypeError), match=r"^l2_bytes must"):
        with_caches(preset("graviton3"), l2_bytes=size)


def test_the_callers_caches_replace_only_what_they_give():
    cpu = preset("graviton3")
    assert with_caches(cpu, 0, None, "0K") is cpu
    assert with_caches(cpu, l2_bytes="2 MiB") == dataclasses.replace(cpu, l2_bytes=2 << 20, cache_source="caller")

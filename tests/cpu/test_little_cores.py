"""Little cores are known by their part, whoever's name is on it."""

import pytest

from gemm.cpu.detect import on_linux
from gemm.cpu.features import Features


def detect(root, parts):
    entries = [
        f"processor\t: {cpu}\nCPU implementer\t: {a:#x}\nCPU part\t: {b:#05x}\n" for cpu, (a, b) in enumerate(parts)
    ]
    (root / "proc").mkdir()
    (root / "proc/cpuinfo").write_text("\n".join(entries))
    return on_linux(root, "aarch64", Features(frozenset({"neon"})), range(len(parts)))


@pytest.mark.parametrize(
    ("little", "big"),
    [
        ((0x51, 0x801), (0x51, 0x800)),
        ((0x51, 0x803), (0x51, 0x802)),
        ((0x51, 0x211), (0x51, 0x205)),
        ((0x41, 0xD04), (0x41, 0xD09)),
        ((0x41, 0xD05), (0x48, 0xD40)),
        ((0x41, 0xD8A), (0x41, 0xD8B)),
    ],
)
def test_little_cores_are_left_out(tmp_path, little, big):
    cpu = detect(tmp_path, [little] * 3 + [big] * 2)
    assert (cpu.cores, cpu.preferred_cpus) == (2, (3, 4))


def test_another_vendors_cortex_a53_is_one(tmp_path):
    cpu = detect(tmp_path, [(0x42, 0x100)] * 4)
    assert (cpu.name, cpu.in_order, cpu.cores, cpu.preferred_cpus) == ("cortex-a53", True, 4, ())

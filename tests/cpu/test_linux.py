"""Detection on /sys and /proc trees laid out as the kernel writes them."""

import pytest

from gemm.cpu.detect import on_linux
from gemm.cpu.features import Features

KIB, MIB = 1 << 10, 1 << 20
NEON = Features(frozenset({"neon", "dotprod"}))


class Machine:
    def __init__(self, root):
        self.root, self.cpus = root, []

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as out:
            out.write(f"{text}\n")

    def add(self, count, part=None, caches=(), l2_shared=None, files=None):
        """`caches` holds the text of each level's size file, or None where there is no such file."""
        for cpu in range(len(self.cpus), len(self.cpus) + count):
            self.cpus.append(cpu)
            folder = f"sys/devices/system/cpu/cpu{cpu}"
            arm = f"CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x1\nCPU part\t: {part or 0:#05x}"
            self.write("proc/cpuinfo", f"processor\t: {cpu}\n" + (arm if part else "model name\t: Some  x86") + "\n")
            entries = [(level, "Data" if level == 1 else "Unified", size) for level, size in enumerate(caches, 1)]
            for index, (level, kind, size) in enumerate([*entries, (1, "Instruction", "48K")] if caches else []):
                shared = l2_shared if level == 2 and l2_shared else cpu
                for name, text in {"level": level, "type": kind, "size": size, "shared_cpu_list": shared}.items():
                    if text is not None:
                        self.write(f"{folder}/cache/index{index}/{name}", text)
            for name, text in (files or {}).items():
                self.write(f"{folder}/{name}", text)

    def detect(self, arch="aarch64", allowed=None, features=NEON):
        return on_linux(self.root, arch, features, allowed or self.cpus)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def caches(cpu):
    return cpu.l1_bytes, cpu.l2_bytes, cpu.l3_bytes, cpu.cache_source


@pytest.mark.parametrize(
    ("part", "sizes", "expected"),
    [
        (0xD4F, ("64K", "2048K", "36864K"), (64 * KIB, 2 * MIB, 36 * MIB, "sysfs")),  # the table says 1 MiB
        (0xD08, ("32K", "1024K"), (32 * KIB, MIB, 0, "sysfs")),
        (0xD0B, ("64K", "256K"), (64 * KIB, 256 * KIB, 0, "sysfs")),
        (0xD0B, (), (64 * KIB, 512 * KIB, 2 * MIB, "preset")),
        (0xD0C, ("0K", "0K", "0K"), (64 * KIB, MIB, 32 * MIB, "preset")),
        (0xD0C, (None, None, None), (64 * KIB, MIB, 32 * MIB, "preset")),
        (0xD0C, ("64K", "512K", "0K"), (64 * KIB, 512 * KIB, 32 * MIB, "sysfs+preset")),
        (0xFFF, ("64K", "", "junk"), (64 * KIB, 256 * KIB, 0, "sysfs+default")),
        (0xFFF, (), (32 * KIB, 256 * KIB, 0, "default")),
    ],
)
def test_each_cache_comes_from_the_best_source_and_is_labelled(machine, part, sizes, expected):
    machine.add(2, part, sizes)
    assert caches(machine.detect()) == expected


def test_an_empty_tree_still_gives_a_usable_cpu(machine):
    cpu = machine.detect("riscv64", allowed=[0, 1, 2], features=Features())
    assert (cpu.name, cpu.cores, cpu.llvm_name) == ("riscv64", 3, "generic")
    assert caches(cpu) == (32 * KIB, 256 * KIB, 0, "default")


def test_the_part_names_the_schedule_but_adds_no_feature(machine):
    machine.add(4, 0xD46)
    cpu = machine.detect()
    assert (cpu.llvm_name, cpu.in_order, cpu.preferred_cpus) == ("cortex-a510", True, ())
    assert (cpu.features, cpu.vector_bits) == (NEON.names, 0)


def test_the_part_is_read_from_sysfs_without_proc(machine):
    machine.add(1, files={"regs/identification/midr_el1": "0x00000000411fd401"})
    assert machine.detect().name == "neoverse-v1"


def test_under_an_emulator_the_part_comes_from_the_processor(machine):
    machine.add(2)
    assert machine.detect().name == "aarch64"
    assert machine.detect(features=Features(midr=0x410FD034)).name == "cortex-a53"


def test_only_cores_in_use_share_an_l2(machine):
    machine.add(4, 0xD08, ("32K", "1024K"), l2_shared="0-3")
    assert [machine.detect(allowed=cpus).l2_sharers for cpus in ([0, 1, 2, 3], [1, 3], [2])] == [4, 2, 1]


def test_big_cores_and_their_caches_are_the_default(machine):
    machine.add(4, 0xD05, ("32K", "128K", "3072K"))
    machine.add(4, 0xD0B, ("64K", "512K", "3072K"))
    cpu = machine.detect()
    assert (cpu.preferred_cpus, cpu.cores, cpu.name, cpu.in_order) == ((4, 5, 6, 7), 4, "cortex-a76", False)
    assert caches(cpu) == (64 * KIB, 512 * KIB, 3 * MIB, "sysfs")

    little = machine.detect(allowed=[0, 1])
    assert (little.preferred_cpus, little.cores, little.in_order, little.l2_bytes) == ((), 2, True, 128 * KIB)


def test_middle_cores_count_as_big(machine):
    machine.add(4, 0xD05)
    machine.add(3, 0xD41)
    machine.add(1, 0xD44)
    cpu = machine.detect()
    assert (cpu.preferred_cpus, cpu.name) == ((4, 5, 6, 7), "cortex-a78")


@pytest.mark.parametrize(
    ("file", "slow", "fast", "preferred"),
    [
        ("cpu_capacity", 380, 1024, (2, 3)),
        ("cpu_capacity", 870, 1024, ()),
        ("cpufreq/cpuinfo_max_freq", 1416000, 2400000, (2, 3)),
        ("cpufreq/cpuinfo_max_freq", 2256000, 2400000, ()),
        ("cpufreq/cpuinfo_max_freq", 0, 2400000, ()),
    ],
)
def test_unknown_parts_are_told_apart_by_speed(machine, file, slow, fast, preferred):
    machine.add(2, 0xFF0, files={file: slow})
    machine.add(2, 0xFF1, files={file: fast})
    assert machine.detect().preferred_cpus == preferred


def test_hybrid_x86_prefers_its_performance_cores(machine):
    machine.add(2, caches=("48K", "1280K"), l2_shared="0-1")
    machine.add(4, caches=("32K", "2048K"), l2_shared="2-5")
    machine.write("sys/devices/cpu_core/cpus", "0-1")
    cpu = machine.detect("x86_64")
    assert (cpu.name, cpu.preferred_cpus, cpu.l1_bytes, cpu.l2_sharers) == ("Some x86", (0, 1), 48 * KIB, 2)


@pytest.mark.parametrize(
    ("limits", "cores"),
    [
        ({"": "250000 100000"}, 2),
        ({"": "max 100000"}, 64),
        ({"": "5000 100000"}, 1),
        ({"": "12800000 100000"}, 64),
        ({"": "100000 0"}, 64),
        ({"pod": "300000 100000", "pod/job": "max 100000"}, 3),
        ({"pod": "800000 100000", "pod/job": "400000 100000", "other": "100000 100000"}, 4),
    ],
)
def test_the_tightest_cgroup_v2_quota_caps_the_cores(machine, limits, cores):
    machine.write("proc/self/cgroup", "0::/pod/job")
    machine.write("proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw")
    for group, limit in limits.items():
        machine.write(f"sys/fs/cgroup/{group}/cpu.max", limit)
    assert machine.detect(allowed=range(64)).cores == cores


@pytest.mark.parametrize(
    ("mounted", "folder", "quota", "cores"),
    [("/", "docker/abc", 300000, 3), ("/", "docker", 200000, 2), ("/docker/abc", "", 400000, 4), ("/", "", -1, 64)],
)
def test_cgroup_v1_quota_is_found_wherever_it_is_mounted(machine, mounted, folder, quota, cores):
    machine.write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n0::/")
    machine.write("proc/self/mountinfo", rf"37 36 0:33 {mounted} /my\040groups rw - cgroup cgroup rw,cpu,cpuacct")
    machine.write(f"my groups/{folder}/cpu.cfs_quota_us", quota)
    machine.write(f"my groups/{folder}/cpu.cfs_period_us", 100000)
    assert machine.detect(allowed=range(64)).cores == cores

"""What /sys and /proc say about cores and caches. Any file may be missing, empty or zero."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from .caches import Caches, parse_size
from .catalog import Part, by_part

_CPUS = "sys/devices/system/cpu"
# A core is little below this share of the best. Middle cores, and turbo bins of one design, stay above it.
_LITTLE_BELOW = {"cpu_capacity": 0.5, "cpufreq/cpuinfo_max_freq": 0.8}
# Little cores that have no preset to say so. The parts are those of pytorch/cpuinfo, src/arm/uarch.c, and of lscpu.
_OTHER_LITTLE: dict[Part, str] = {
    (0x41, 0xD02): "Cortex-A34",
    (0x41, 0xD04): "Cortex-A35",
    (0x41, 0xD06): "Cortex-A65",
    (0x41, 0xD43): "Cortex-A65AE",
    (0x41, 0xD88): "Cortex-A520AE",
    (0x41, 0xD8A): "C1-Nano",
    (0x41, 0xD8F): "Cortex-A320",
    (0x51, 0x201): "Kryo Silver of Snapdragon 821",
    (0x51, 0x211): "Kryo Silver of Snapdragon 820",
}


def part_of(midr: int) -> Part:
    return midr >> 24 & 0xFF, midr >> 4 & 0xFFF


def model_name(root: Path) -> str:
    """An x86 CPU's name for itself. Only the first CPU's entry is read, since all of them can take long."""
    match = re.search(r"^model name\s*: *(.+)$", _read(root / "proc/cpuinfo", 1024), re.MULTILINE)
    return " ".join(match[1].split()) if match else ""


def arm_parts(root: Path, cpus: Sequence[int]) -> dict[int, Part]:
    """The part of each CPU that has one. Empty if the files describe another architecture."""
    listed = {}
    for entry in _read(root / "proc/cpuinfo").split("\n\n"):
        pattern = r"processor\s*: (\d+)$.*^CPU implementer\s*: (0x[0-9a-f]+)$.*^CPU part\s*: (0x[0-9a-f]+)$"
        if match := re.search(pattern, entry, re.MULTILINE | re.DOTALL):
            listed[int(match[1])] = int(match[2], 16), int(match[3], 16)
    for cpu in set(cpus) - set(listed):
        if midr := _number(root / _CPUS / f"cpu{cpu}/regs/identification/midr_el1"):
            listed[cpu] = part_of(midr)
    return {cpu: listed[cpu] for cpu in cpus if cpu in listed}


def big_cpus(root: Path, arch: str, cpus: Sequence[int], parts: dict[int, Part]) -> list[int]:
    """`cpus` without the little ones, which would hold the others back."""
    if arch == "x86_64":
        performance = _cpu_list(_read(root / "sys/devices/cpu_core/cpus"))
        return [cpu for cpu in cpus if cpu in performance] or list(cpus)
    cores = {part: by_part(part) for part in set(parts.values())}
    little = {part for part, core in cores.items() if (core.little if core else part in _OTHER_LITTLE)}
    if little and little != set(cores):
        return [cpu for cpu in cpus if parts.get(cpu) not in little]
    for file, share in _LITTLE_BELOW.items():
        if _number(root / _CPUS / f"cpu{cpus[0]}" / file):
            speeds = {cpu: _number(root / _CPUS / f"cpu{cpu}" / file) for cpu in cpus}
            least = share * max(speeds.values())
            return [cpu for cpu, speed in speeds.items() if not speed or speed >= least]
    return list(cpus)


def typical_cpu(cpus: Sequence[int], parts: dict[int, Part]) -> int:
    """One of the most numerous kind: a phone's single prime core does not speak for the rest."""
    counts = Counter(parts.get(cpu) for cpu in cpus)
    return max(cpus, key=lambda cpu: counts[parts.get(cpu)])


def caches(root: Path, cpu: int, in_use: Sequence[int]) -> Caches:
    sizes, l2_sharers = {}, 1
    for index in (root / _CPUS / f"cpu{cpu}/cache").glob("index*"):
        if _read(index / "type") == "Instruction":
            continue
        level = _number(index / "level")
        try:
            sizes[level] = parse_size(_read(index / "size"))
        except ValueError:
            sizes[level] = 0
        if level == 2:
            l2_sharers = len(_cpu_list(_read(index / "shared_cpu_list")).intersection(in_use)) or 1
    has_no_l3 = 3 not in sizes and sizes.get(2)
    return Caches("sysfs", sizes.get(1, 0), sizes.get(2, 0), 0 if has_no_l3 else sizes.get(3) or None, l2_sharers)


def quota(root: Path) -> int | None:
    """Whole CPUs that the tightest of this process's cgroups and their ancestors allows; None without a limit."""
    limits = []
    for folder in _cgroup_folders(root):
        words = _read(folder / "cpu.max").split() or [_read(folder / f"cpu.cfs_{x}_us") for x in ("quota", "period")]
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            limits.append(max(int(words[0]) // int(words[1]), 1))
    return min(limits, default=None)


def _cgroup_folders(root: Path) -> set[Path]:
    groups = {}
    for line in _read(root / "proc/self/cgroup").splitlines():
        if match := re.fullmatch(r"\d+:([^:]*):(.*)", line):
            if not match[1]:
                groups["cgroup2"] = PurePosixPath(match[2])
            elif "cpu" in match[1].split(","):
                groups["cgroup"] = PurePosixPath(match[2])
    folders = {root / "sys/fs/cgroup", root / "sys/fs/cgroup/cpu"}  # a container's own group, even with /proc hidden
    for line in _read(root / "proc/self/mountinfo").splitlines():
        match = re.fullmatch(r"(?:\S+ ){3}(\S+) /(\S*) .* - (cgroup2?) \S+ (\S+)", line)
        if not match or match[3] not in groups or (match[3] == "cgroup" and "cpu" not in match[4].split(",")):
            continue
        mounted, group, mount = _unescape(match[1]), groups[match[3]], root / _unescape(match[2])
        below = group.relative_to(mounted) if group.is_relative_to(mounted) else PurePosixPath()
        folders.update(mount / path for path in (below, *below.parents))
    return folders


def _unescape(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _cpu_list(text: str) -> set[int]:
    """{0, 1, 2, 8} from "0-2,8"."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)}


def _number(path: Path) -> int:
    try:
        return int(_read(path), 0)
    except ValueError:
        return 0


def _read(path: Path, limit: int = -1) -> str:
    try:
        with path.open("rb", buffering=0) as file:
            return file.read(limit).decode(errors="replace").strip()
    except OSError:
        return ""

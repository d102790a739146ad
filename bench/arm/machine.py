"""The emulated machine: an AArch64 Python under qemu, which takes itself for one core of a chosen kind."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from . import ggml_build

PROJECT = Path(__file__).resolve().parents[2]
INSTALLED = Path(os.environ.get("GEMMTUNE_SIMULATOR", PROJECT / ".cache/simulator"))

_PACKAGES = ("numpy", "llvmlite<0.51", "jinja2", "threadpoolctl", "onnx", "onnxruntime", "ai-edge-litert", "gguf")
_FEATURES = "fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp"
_WITH_SVE = "max,pauth=off,sme=off,sve-default-vector-length="


class Core(NamedTuple):
    qemu_name: str
    part: int
    features: str
    peak: int  # multiply-adds a cycle


CORES = {
    "neoverse-n1": Core("neoverse-n1", 0xD0C, _FEATURES, 32),
    "neoverse-v1": Core(_WITH_SVE + "32", 0xD40, _FEATURES + " sve svei8mm i8mm bf16", 128),
    "neoverse-v2": Core(_WITH_SVE + "16", 0xD4F, _FEATURES + " sve sve2 svei8mm i8mm bf16", 128),
}


@dataclass(frozen=True)
class Machine:
    core: str = "neoverse-n1"
    l1_bytes: int = 64 << 10
    l2_bytes: int = 1 << 20
    caches: bool = False  # whether they are simulated; they are reported to the guest either way
    more_l1_bytes: tuple[int, ...] = field(default=(), repr=False)  # also simulated, each with every size of L2
    more_l2_bytes: tuple[int, ...] = field(default=(), repr=False)

    @property
    def cache_sizes(self) -> tuple[list[int], list[int]]:
        """Of L1 and of L2, that are simulated."""
        if not self.caches:
            return [], []
        return [self.l1_bytes, *self.more_l1_bytes], [self.l2_bytes, *self.more_l2_bytes]

    def start(self, folder: Path, module: str, *arguments: str) -> subprocess.Popen[str]:
        """Run a module of this project, with its input and output piped. Its traces go into `folder`."""
        _install()
        self._write_system_root(folder / "root")
        (folder / "gemmtune").symlink_to(PROJECT / "app")
        plugin = folder / "trace.so"
        subprocess.run(
            ["gcc", "-O2", "-shared", "-fPIC", Path(__file__).with_name("trace.c"), "-o", plugin], check=True
        )
        sizes = [f"l{level}={nbytes}" for level, each in enumerate(self.cache_sizes, 1) for nbytes in each]
        options = ",".join([str(plugin), f"folder={folder}", *sizes])
        qemu = ["qemu-aarch64", "-L", str(folder / "root"), "-cpu", CORES[self.core].qemu_name, "-plugin", options]
        environment = {
            "PYTHONPATH": f"{PROJECT}{os.pathsep}{INSTALLED / 'site'}",
            "GEMMTUNE_HOME": str(folder),  # no stored winner may serve
            "LLAMA_CPP_PREFIX": str(ggml_build.folder_of(INSTALLED, self.core)),
            "OPENBLAS_NUM_THREADS": "1",
        }
        return subprocess.Popen(
            [*qemu, INSTALLED / "python/bin/python3.11", "-m", module, *arguments],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | environment, cwd=folder,
        )  # fmt: skip

    def _write_system_root(self, root: Path) -> None:
        """qemu reads a file from here before the host's, so every library detects this core."""
        core, cpus = CORES[self.core], "sys/devices/system/cpu/"
        files = {
            "proc/cpuinfo": f"processor\t: 0\nFeatures\t: {core.features}\nCPU implementer\t: 0x41\n"
            f"CPU architecture: 8\nCPU variant\t: 0x1\nCPU part\t: {core.part:#x}\nCPU revision\t: 1\n",
            cpus + "cpu0/regs/identification/midr_el1": f"{0x411F0001 | core.part << 4:#018x}",
        } | {cpus + name: "0" for name in ("possible", "present", "online")}
        caches = [(1, "Data", self.l1_bytes), (1, "Instruction", 64 << 10), (2, "Unified", self.l2_bytes)]
        for index, (level, kind, nbytes) in enumerate([*caches, (3, "Unified", 32 << 20)]):
            fields = {"level": level, "type": kind, "size": f"{nbytes >> 10}K", "shared_cpu_list": 0}
            files |= {f"{cpus}cpu0/cache/index{index}/{name}": str(value) for name, value in fields.items()}
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
        (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")


def _install() -> None:
    """An AArch64 Python with the peers and the engine's dependencies."""
    if (INSTALLED / "complete").exists():
        return
    conda = ["micromamba", "create", "-qy", "--platform", "linux-aarch64", "-c", "conda-forge", "python=3.11"]
    subprocess.run([*conda, "-p", INSTALLED / "python"], check=True)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--upgrade", "--only-binary=:all:", "--python-version=3.11"]
    platforms = [f"--platform=manylinux{name}_aarch64" for name in ("2014", *(f"_2_{n}" for n in range(17, 37)))]
    subprocess.run([*pip, *platforms, "--target", INSTALLED / "site", *_PACKAGES], check=True)
    (INSTALLED / "complete").touch()

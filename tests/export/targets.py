"""The CPUs whose bundles can run here, and how to build and start a program for each."""

import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from gemm.cpu import host, preset

CLANG, LLD = "clang-19", "ld.lld-19"  # an older lld cannot link Debian's C library for RISC-V
HEXAGON_LIBC = Path(__file__).with_name("hexagon")
STRICT = "-std=c11 -Wall -Wextra -Werror"


@dataclass(frozen=True)
class Target:
    preset: str | None = None
    emulator: str = ""

    @property
    def cpu(self):
        return preset(self.preset) if self.preset else host()

    @property
    def missing(self):
        """The programs and libraries that it needs and this machine lacks."""
        programs = ["make", *([CLANG, LLD, self.emulator.split()[0]] if self.emulator else ["cc"])]
        lacking = [name for name in programs if not shutil.which(name)]
        libc = Path(f"/usr/{self.cpu.arch}-linux-gnu/lib/libc.a")
        return lacking + [str(libc)] * (bool(self.emulator) and self.cpu.arch != "hexagon" and not libc.exists())

    def build(self, folder, optimize="-O1"):
        """With the bundle's own Makefile, which links whatever example.c holds."""
        variables = {"CFLAGS": f"{optimize} {STRICT}"}
        if self.emulator:
            variables["CC"] = f"{CLANG} --target={self.cpu.arch}-linux-gnu"
            variables["LDFLAGS"] = f"-static --ld-path={LLD}"
        if self.cpu.arch == "hexagon":
            (folder / "include").mkdir(exist_ok=True)
            for name in ("math", "stdio", "stdlib", "string", "time", "unistd"):
                (folder / "include" / f"{name}.h").write_text('#include "libc.h"\n')
            shutil.copytree(HEXAGON_LIBC, folder / "include", dirs_exist_ok=True)
            (folder / "include" / "libm.a").write_text("!<arch>\n")  # libc.c has its functions
            variables["CC"] = f"{CLANG} --target=hexagon-linux-musl -mv67 -ffreestanding -nostdlibinc -Iinclude"
            variables["LDFLAGS"] = "-static -nostdlib -fuse-ld=lld -Linclude include/libc.c"
        made = subprocess.run(["make", "-s", *map("=".join, variables.items())], cwd=folder, capture_output=True)
        assert made.returncode == 0, made.stderr.decode()[:3000]

    def run(self, folder, *words, data=b""):
        command = [*shlex.split(self.emulator), folder / "example", *words]
        return subprocess.run(command, input=data, capture_output=True, cwd=folder, timeout=600)


def _sve(bits):
    return f"qemu-aarch64 -cpu max,pauth=off,sme=off,sve-default-vector-length={bits // 8}"


TARGETS = {
    "native": Target(),
    "cortex-a53": Target("cortex-a53", "qemu-aarch64 -cpu cortex-a53"),
    "neoverse-n1": Target("neoverse-n1", "qemu-aarch64 -cpu neoverse-n1"),
    "graviton3": Target("graviton3", _sve(256)),
    "graviton4": Target("graviton4", _sve(128)),
    "a64fx": Target("a64fx", "qemu-aarch64 -cpu a64fx"),
    "riscv": Target("spacemit-k1", "qemu-riscv64 -cpu rv64,v=true,vlen=256,vext_spec=v1.0"),
    "hexagon": Target("hexagon-v68", "qemu-hexagon"),
}

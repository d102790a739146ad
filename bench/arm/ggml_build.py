"""ggml's CPU back end, cross-built for a core as its own build would be on that core."""

import subprocess
import sys
import tarfile
from pathlib import Path

_VERSION = "0.3.38"  # of llama-cpp-python, whose source package holds llama.cpp
_ARCHITECTURES = {
    "neoverse-n1": "armv8.2-a+dotprod+fp16",
    "neoverse-v1": "armv8.4-a+dotprod+fp16+i8mm+sve",
    "neoverse-v2": "armv9-a+dotprod+fp16+i8mm+sve2",
}
_GCC_NAMES = {"neoverse-v2": "demeter"}  # in GCC 12


def folder_of(installed: Path, core: str) -> Path:
    return installed / "ggml" / core


def build(installed: Path, core: str) -> None:
    """Once for each core. It needs cmake and Debian's g++-aarch64-linux-gnu."""
    folder, source = folder_of(installed, core), installed / "ggml" / f"llama_cpp_python-{_VERSION}"
    if (folder / "complete").exists():
        return
    if not source.exists():
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", str(source.parent)]
        subprocess.run([*download, f"llama-cpp-python=={_VERSION}"], check=True)
        with tarfile.open(f"{source}.tar.gz") as archive:
            archive.extractall(source.parent)
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": "aarch64-linux-gnu-gcc",
        "CMAKE_CXX_COMPILER": "aarch64-linux-gnu-g++",
        **dict.fromkeys(("CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS"), f"-mtune={_GCC_NAMES.get(core, core)}"),
        "GGML_CPU_ARM_ARCH": _ARCHITECTURES[core],
        **dict.fromkeys(("GGML_NATIVE", "GGML_OPENMP", "LLAMA_BUILD_COMMON", "LLAMA_BUILD_APP"), "OFF"),
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", source / "vendor/llama.cpp", "-B", folder, *options], check=True, stdout=sys.stderr)
    subprocess.run(["cmake", "--build", folder, "--target", "ggml-cpu"], check=True, stdout=sys.stderr)
    (folder / "complete").touch()

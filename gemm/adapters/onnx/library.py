"""One shared library from the bundles, the stored arrays and the C in c/, linked by Zig for any target."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import jinja2

from gemm.cpu import Cpu, presets
from gemm.export import Bundle, usual_system
from gemm.spec.errors import BadValueError

from .calls import Call, Tensor
from .kernels import Members, Op, call_members, weights_members
from .rewrite import DOMAIN
from .stored import Store

C_FOLDER = Path(__file__).with_name("c")
# glibc 2.17 is older than any that ONNX Runtime is built for.
_ZIG_TARGETS = {
    ("x86_64", "linux"): "x86_64-linux-gnu.2.17",
    ("aarch64", "linux"): "aarch64-linux-gnu.2.17",
    ("riscv64", "linux"): "riscv64-linux-gnu.2.27",
    ("x86_64", "macos"): "x86_64-macos.11.0",
    ("aarch64", "macos"): "aarch64-macos.11.0",
}
_FLAGS = ("-shared", "-fPIC", "-std=gnu23", "-O2", "-s", "-ffp-contract=off", "-fvisibility=hidden")
_EXPORTS = "{ global: RegisterCustomOps; local: *; };\n"


def zig_target(cpus: Sequence[Cpu]) -> str:
    (arch, system), *others = platforms = dict.fromkeys((cpu.arch, usual_system(cpu)) for cpu in cpus)
    if others:
        named = " and ".join(f"{arch} {system}" for arch, system in platforms)
        raise BadValueError.at("cpu", f"one library cannot serve {named}: optimize once for each")
    if (arch, system) not in _ZIG_TARGETS:
        raise BadValueError.at("cpu", f"no library can be built for {arch} {system}")
    return _ZIG_TARGETS[arch, system]


def link(store: Store, bundles: Mapping[Cpu, Bundle], kernels: Sequence[int], target: str, path: Path) -> None:
    """`kernels` says which of each bundle's kernels serves each of the store's ops."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".linking-") as name:
        folder = Path(name)
        shutil.copytree(C_FOLDER, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        folder.chmod(0o700)  # it was given the mode of an installed folder, which may be read-only
        (folder / "model.c").write_text(_model_source(store, store.write(folder / "stored.bin"), bundles, kernels))
        (folder / "exports").write_text(_EXPORTS)
        sources = ["stored.S", *sorted(file.name for file in folder.glob("*.c"))]
        for bundle in bundles.values():
            bundle.write(folder / (stem := bundle.manifest["name"]))
            sources += [
                f"{stem}/{file}" for file in bundle.files if file.startswith((f"{stem}.c", f"{stem}_", "objects/"))
            ]
        exports = [] if "macos" in target else ["-Wl,--version-script=exports"]
        command = [
            sys.executable,
            "-m",
            "ziglang",
            "cc",
            "-target",
            target,
            *_FLAGS,
            *exports,
            *sources,
            "-o",
            path.name,
        ]
        # Zig's own cache keeps its C library between runs. The objects, which hold the weights, must not pile up there.
        environment = os.environ | {"ZIG_LOCAL_CACHE_DIR": str(folder.resolve() / "cache")}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"the library could not be linked: {done.stderr[-2000:]}")
        (folder / path.name).replace(path)


def _model_source(store: Store, packing_bytes: int, bundles: Mapping[Cpu, Bundle], kernels: Sequence[int]) -> str:
    template = jinja2.Template(
        (C_FOLDER / "model.c.jinja").read_text(), undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    by_demand = sorted(
        bundles, key=lambda cpu: (len(bundles[cpu].manifest["target"]["features"]), len(cpu.features)), reverse=True
    )
    return template.render(
        domain=DOMAIN,
        packing_bytes=packing_bytes,
        ops=[_op_facts(op) for op in store.ops],
        calls=store.calls,
        bundles=[_bundle_facts(cpu, bundles[cpu], kernels) for cpu in by_demand],
    )


def _bundle_facts(cpu: Cpu, bundle: Bundle, kernels: Sequence[int]) -> dict[str, Any]:
    name = bundle.manifest["name"]
    # A chip's preset has the part numbers only through its core's, which has the same name in LLVM.
    cores = [entry for entry in presets() if entry.cpu.llvm_name == cpu.llvm_name]
    return {
        "name": name,
        "cpu": re.sub(r"[^\w .-]", "_", cpu.name, flags=re.ASCII),
        "parts": [implementer << 12 | part for entry in cores for implementer, part in entry.parts],
        "kernels": [f"{name}_{bundle.manifest['kernels'][index]['name']}" for index in kernels],
    }


def _op_facts(op: Op) -> dict[str, Any]:
    call, stored = op.calls[0], count()
    return {
        "name": op.name,
        "least_rank": max(product.least_rank for product in call.products),
        "inputs": call.inputs,
        "outputs": call.outputs,
        "weights": _expressions(call, weights_members(call), stored),
        "call": _expressions(call, call_members(call), stored),
    }


def _expressions(call: Call, members: Members, stored: Iterator[int]) -> dict[str, str]:
    """C for each member. `stored` numbers the arrays as the store does."""
    expressions = {}
    for name, value in members.items():
        if not isinstance(value, Tensor):
            pointer, is_number = f"STORED({next(stored)})", not value.ndim
        elif value in call.inputs:
            pointer, is_number = f"job->inputs[{call.inputs.index(value)}]", not value.width
        else:
            pointer, is_number = f"job->outputs[{call.outputs.index(value)}]", False
        c_type = "float" if value.dtype == "float32" else f"{value.dtype}_t"
        expressions[name] = f"*(const {c_type} *){pointer}" if is_number else pointer
    return expressions

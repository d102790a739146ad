"""From what is wanted to a bundle's files."""

import functools
import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from gemm.codegen import GENERATOR_VERSION
from gemm.cpu import Cpu
from gemm.plan.values import round_up
from gemm.runtime.buffers import ALIGNMENT
from gemm.spec.errors import BadValueError, InputError

from .hexagon import QFLOAT_WARNING
from .loop import LoopKernel
from .names import identifier, require_bundle_name, shared_identifier, unused
from .objects import Objects
from .product import ProductKernel
from .target import triple, usual_system
from .wanted import WantedLoop, WantedProduct

FORMAT = 1
MANIFEST = "manifest.json"
_C_TYPES = {"float32": "float", "float16": "uint16_t"}


@dataclass(frozen=True)
class Bundle:
    manifest: dict[str, Any]
    files: dict[str, bytes]  # by path, the manifest among them

    def zipped(self) -> bytes:
        """In one folder, named after the bundle. Equal bundles give equal bytes."""
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for path, content in self.files.items():
                entry = zipfile.ZipInfo(f"{self.manifest['name']}/{path}")
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    def count_plans(self, basis: str) -> int:
        """`basis` is measured or predicted."""
        return sum(plan["basis"] == basis for kernel in self.manifest["kernels"] for plan in kernel.get("plans", ()))

    def write(self, folder: Path) -> None:
        """Replaces an earlier bundle's files, and refuses to replace any that someone else wrote or changed."""
        earlier = _unchanged_files(folder)
        if foreign := [path for path in self.files if (folder / path).exists() and path not in earlier]:
            raise BadValueError(
                str(folder / foreign[0]), "is not as an export left it, and would be lost: use another folder"
            )
        for path in earlier - self.files.keys():
            (folder / path).unlink()
        for path, content in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)


def _unchanged_files(folder: Path) -> set[str]:
    try:
        digests = json.loads((folder / MANIFEST).read_bytes())["sha256"].items()
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return set()
    present = {
        str(path.relative_to(folder)) for path in (*folder.glob("*"), *folder.glob("objects/*")) if path.is_file()
    }
    return {MANIFEST} | {
        path for path, digest in digests if path in present and _sha256((folder / path).read_bytes()) == digest
    }


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def make_bundle(
    name: str,
    cpu: Cpu,
    products: Sequence[WantedProduct] = (),
    loops: Sequence[WantedLoop] = (),
    system: str | None = None,
    progress: Callable[[float], object] = lambda share: None,
    warnings: Sequence[str] = (),
    example: bool = True,
    scalar_floats: bool = False,
) -> Bundle:
    """Compiles for `cpu`, and runs nothing. `name` starts every C name, and names the files.

    `warnings` go into the manifest: they say how the products differ from the model that they came from.
    Without the `example`, the reference computes nothing, which saves most of the time for large weights.
    `scalar_floats` is for Hexagon, whose vector floats are not IEEE's.
    """
    require_bundle_name(name)
    if not (products or loops):
        raise BadValueError.saying("products", "there is nothing to export: give products or loops")
    if scalar_floats and cpu.arch != "hexagon":
        raise BadValueError("scalar_floats", f"is for Hexagon: the vector floats of {cpu.arch} are exact")
    system = system or usual_system(cpu)
    objects = Objects(name, triple(cpu, system), cpu, scalar_floats)
    taken: set[str] = set()
    makers: list[tuple[type[ProductKernel | LoopKernel], str, Any]] = [
        *((ProductKernel, _product_name(group[0]), group) for group in _grouped(products)),
        *((LoopKernel, identifier(loop.name) or identifier(str(loop.steps)) or "loop", loop) for loop in loops),
    ]
    kernels: list[ProductKernel | LoopKernel] = []
    examples = {}
    for kind, stem, wanted in makers:
        progress(len(kernels) / len(makers))
        try:
            kernels.append(kernel := kind(unused(stem, taken), wanted, cpu, objects))
        except InputError as error:
            raise BadValueError.saying(error.field, f"{stem}: {error}") from error
        if example and isinstance(kernel, ProductKernel):
            sizes = [choice.m for choice in kernel.choices]
            examples[kernel.name] = [output.sample.expected(sizes) for output in kernel.outputs]

    scratch_bytes = round_up(max(1, *(kernel.scratch_bytes for kernel in kernels)), ALIGNMENT)
    target: dict[str, Any] = {"cpu": cpu.name, "arch": cpu.arch, "system": system, "features": sorted(objects.needs)}
    target |= {
        "vector_bits": cpu.vector_bits if objects.needs & {"sve", "rvv", "hvx"} else 0,
        "streaming_bits": cpu.streaming_bits if "sme" in objects.needs else 0,
    }
    chains = [
        each for kernel in kernels for each in (kernel.outputs if isinstance(kernel, ProductKernel) else [kernel])
    ]
    context = {
        "name": name, "NAME": name.upper(), "target": target, "kernels": kernels, "examples": examples,
        "has_example": example, "tables": [chain.tables for chain in chains if chain.tables],
        "objects": list(objects.by_spec.values()), "alignment": ALIGNMENT, "scratch_bytes": scratch_bytes,
    }  # fmt: skip
    sources = {f"{name}.h": "header.h", f"{name}.c": "source.c", f"{name}_cpu.c": "cpu.c"}
    sources |= {path: path for path in ("example.c", "example.h") * example + ("Makefile",)}
    files = {path: _templates().get_template(f"{t}.jinja").render(context).encode() for path, t in sources.items()}
    files |= {code.path: code.code for code in objects.by_spec.values()}
    manifest = {
        "format": FORMAT, "name": name, "generator": GENERATOR_VERSION, "target": target,
        "scratch_bytes": scratch_bytes, "kernels": [kernel.describe() for kernel in kernels],
        "warnings": [*warnings, *[QFLOAT_WARNING] * ("qfloat" in objects.needs)],
        "sha256": {path: _sha256(content) for path, content in files.items()},
    }  # fmt: skip
    return Bundle(manifest, files | {MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n"})


def _grouped(products: Sequence[WantedProduct]) -> list[list[WantedProduct]]:
    groups: dict[tuple[object, ...], list[WantedProduct]] = {}
    for each in products:
        groups.setdefault((each.names[:1], each.key), []).append(each)
    return list(groups.values())


def _product_name(wanted: WantedProduct) -> str:
    widths = "_".join(str(each.workload.problem.n) for each in (wanted, *wanted.stacked))
    return shared_identifier(wanted.names) or f"n{widths}_k{wanted.workload.problem.k}"


def _literal(value: Any) -> str:
    """A number in C, to the bit."""
    number = np.asarray(value).item()
    if not isinstance(number, float):
        return str(int(number))
    if not np.isfinite(number):
        return "NAN" if np.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"
    return repr(number)


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "c_type": lambda dtype: _C_TYPES.get(dtype, f"{dtype}_t"),
        "identifier": identifier,
        "literal": _literal,
    }
    return environment

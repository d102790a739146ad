"""Rewrite an ONNX model onto a library of custom ops: a file of the command line's, or one that was sent."""

import dataclasses
import importlib.util
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import Any

from ..errors import refusal
from ..memory_cap import memory_cap
from ..schemas.optimize import OptimizeOptions, OptimizeResult
from ..store.models import RESULT, SENT, model_folder
from .control import Control, Result

_PACKAGES = ("onnx", "onnxruntime", "ziglang")
_SILENT_MACS = 6 * 10**10  # five minutes, for loading or linking a large model


class _CancelledError(Exception):
    pass


def optimize_file(payload: dict[str, Any], control: Control) -> Result:
    """`model`, `output` and `inputs` are paths. A cancelled task's result is empty."""
    if missing := [name for name in _PACKAGES if not importlib.util.find_spec(name)]:
        raise refusal("model", f"optimizing it needs {' and '.join(missing)}: install gemmtune's extra `onnx`")
    from gemm.adapters import onnx

    def progress(share: float, activity: str) -> None:
        if control.report(share, {"activity": activity}):
            raise _CancelledError

    given = OptimizeOptions.model_validate(payload["options"])
    inputs = onnx.read_inputs(payload["inputs"]) if payload["inputs"] else None
    options = onnx.Options(given.cpus(), given.lengths(), inputs, **given.model_dump(exclude={"cpu", "dim"}))
    control.expect(_SILENT_MACS)
    try:
        report = onnx.optimize(payload["model"], payload["output"], options, progress)
    except _CancelledError:
        return {}
    return OptimizeResult.model_validate(dataclasses.asdict(report)).model_dump()


def optimize(payload: dict[str, Any], control: Control) -> Result:
    folder = model_folder(payload["folder"])
    work = folder / "work"
    shutil.rmtree(work, ignore_errors=True)  # of an interrupted attempt
    (work / "in").mkdir(parents=True)
    try:
        paths = _unpacked(folder / SENT, work / "in", payload["most_bytes"]) | {"output": work / "out"}
        with memory_cap(payload["most_bytes"]):  # a small model can ask ONNX Runtime for a tensor of any size
            result = optimize_file(payload | paths, control)
        if result:
            with zipfile.ZipFile(folder / RESULT, "w") as archive:
                for name in result["files"]:
                    archive.write(work / "out" / name, name)
        return result
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _unpacked(sent: Path, folder: Path, most_bytes: int) -> dict[str, Path | None]:
    """The model lies alone in `folder` with what was sent, so its external data can name no other file."""
    with sent.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if not is_zip:
        (folder / "model.onnx").hardlink_to(sent)
        return {"model": folder / "model.onnx", "inputs": None}
    try:
        with zipfile.ZipFile(sent) as archive:
            if sum(member.file_size for member in archive.infolist()) > most_bytes:
                raise refusal("body", f"unfolds to over {most_bytes:,} bytes (GEMMTUNE_MAX_MEMORY_BYTES)", 413)
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotADirectoryError, FileExistsError) as error:
        raise refusal("body", f"is a zip that cannot be read: {error}") from None
    files = [
        path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("._")
    ]  # macOS adds these
    models = [path for path in files if path.suffix.lower() == ".onnx"]
    if len(models) != 1:
        raise refusal("body", f"is a zip with {len(models)} .onnx files, where it must have one")
    return {"model": models[0], "inputs": next((path for path in files if path.name.lower() == "inputs.npz"), None)}

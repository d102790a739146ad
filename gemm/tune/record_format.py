"""The form of a record. Records come from other machines, so each is checked whole before any use."""

import re
import sys
from dataclasses import dataclass
from typing import Any

from gemm.spec.errors import BadValueError
from gemm.tune.space import PARAMETERS

FORMAT = 1
MAX_TEXT = 4096

Record = dict[str, Any]


@dataclass(frozen=True)
class OrNone:
    form: Any


@dataclass(frozen=True)
class ByName:
    form: Any


PLAN = PARAMETERS | {"source": str, "warnings": [str]}
TIMED = {"plan": PLAN, "median_s": float, "low_s": float, "high_s": float, "samples": int}
MACHINE = {
    "cpu": str, "arch": str, "features": [str], "isa": str, "l1_bytes": int, "l2_bytes": int, "l3_bytes": int,
    "llvm_name": re.compile(r"[\w.+-]{1,64}", re.ASCII), "vector_bits": int, "streaming_bits": int, "in_order": bool,
    "generator": str,
}  # fmt: skip
RECORD = {
    "format": int,
    "created": re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+00:00"),
    "applied_to": OrNone(MACHINE),
    "verdict": str,
    "problem": dict.fromkeys(("m", "n", "k", "batch", "multi"), int),
    "workload": str,
    "a_dtype": OrNone(str),  # with encoding, absent from the records of the first release
    "encoding": OrNone(str),
    "threads": int,
    "weights": re.compile("warm|cold"),
    "machine": MACHINE,
    "budget_s": float,
    "elapsed_s": float,
    "cancelled": bool,
    "improved": bool,
    "conclusive": bool,
    "gops": float,
    "best": TIMED,
    "ties": [TIMED],
    "baselines": ByName(TIMED | {"speedup": dict.fromkeys(("median", "low", "high"), float), "significant": bool}),
    "baselines_note": str,
    "gain": OrNone(dict.fromkeys(("threads", "tile", "blocks"), float)),
    "noise": {"spread": float, "level": str},
    "roofline": OrNone({"share": float, "bound_s": float, "limit": str}),
    "trials": [
        {
            "plan": PLAN,
            "status": re.compile("winner|finalist|slower|wrong|failed|skipped"),
            "reason": str,
            "median_s": OrNone(float),
            "samples": int,
            "predicted_s": float,
            "compile_s": float,
        }
    ],
}


def checked(record: object, path: str = "record") -> Record:
    """A copy with the known fields alone, or a ValueError that names the first bad one."""
    if isinstance(record, dict) and record.get("format", FORMAT) != FORMAT:
        raise BadValueError(f"{path}.format", f"must be {FORMAT}; another version of gemmtune may have written it")
    copy = _conform(record, RECORD, path)
    if min(copy["threads"], *copy["problem"].values()) < 1:
        raise BadValueError(f"{path}.threads", f"and the sizes in {path}.problem must be at least 1")
    return copy


def _conform(value: Any, form: Any, path: str) -> Any:
    if isinstance(form, OrNone):
        return None if value is None else _conform(value, form.form, path)
    if isinstance(form, dict | ByName):
        if not isinstance(value, dict):
            raise BadValueError(path, "must be an object")
        forms = form if isinstance(form, dict) else {_conform(name, str, path): form.form for name in value}
        return {name: _conform(value.get(name), inner, f"{path}.{name}") for name, inner in forms.items()}
    if isinstance(form, list):
        if not isinstance(value, list):
            raise BadValueError(path, "must be a list")
        return [_conform(item, form[0], f"{path}[{index}]") for index, item in enumerate(value)]
    if isinstance(form, re.Pattern):
        right, wanted = isinstance(value, str) and bool(form.fullmatch(value)), f"text of the form {form.pattern}"
    elif form is str:
        right = isinstance(value, str) and len(value) <= MAX_TEXT and not re.search("[\0\ud800-\udfff]", value)
        wanted = f"text of at most {MAX_TEXT} characters"
    elif form is bool:
        right, wanted = isinstance(value, bool), "true or false"
    elif form is int:
        right, wanted = type(value) is int and 0 <= value < 2**48, "a whole number, not negative"
    else:
        right = type(value) in (int, float) and 0 <= value < sys.float_info.max / 1e3  # T4 takes milliseconds
        wanted = "a finite number, not negative"
    if not right:
        raise BadValueError(path, f"must be {wanted}")
    return value

"""The products that a request names, with the winners that came with them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gemm.cpu import is_same_cpu
from gemm.export import WantedProduct
from gemm.spec import BadValueError, Encoding, Problem
from gemm.steps import parse_epilogue
from gemm.tune import digest
from gemm.tune import records as library
from gemm.tune.record_format import FORMAT, Record, checked

from .. import records
from ..errors import ServiceError, blaming, from_validation, refusal
from ..importers import Shape, export_warnings
from ..schemas import run
from ..schemas.epilogue import Step, Steps
from ..schemas.export import ExportRequest
from ..schemas.model_tuning import ModelTuneResult, TunedShape
from ..schemas.shape_workload import ShapeWorkload
from ..store.jobs import UNFINISHED
from .winners import Winner

_STEPS: TypeAdapter[list[Step]] = TypeAdapter(Steps)
_SCALES = {"accumulate": {}, "dequantize": {"b_scale": "per_column"}, "requantize": {"c_scale": "per_tensor"}}
_WORKLOAD_NAME = re.compile(rf"(?:(.+)\+)?({'|'.join(_SCALES)})(?:\((\w+)\))?( b_zero_point)?")
_NOTES = {
    "shared": "the plan is the winner of a like shape",
    "model": "the job kept the cost model's plan",
    "failed": "the job could not run this shape",
}


@dataclass(frozen=True)
class Entry:
    wanted: WantedProduct
    winner: Winner | None = None


@dataclass(frozen=True)
class Source:
    entries: Sequence[Entry]
    machine: Mapping[str, Any] | None = None  # that tuned them
    threads: int = 1  # that it had
    warnings: Sequence[str] = ()


def is_tuning(document: object) -> bool:
    """Whether it is meant as a job, a job's result, a record or an export of records."""
    marks = ({"state", "result"}, {"format", "records"}, {"machine", "best"}, {"machine", "shapes"}, {"machines"})
    return isinstance(document, dict) and any(keys <= document.keys() for keys in marks)


def read_source(request: ExportRequest, job: Mapping[str, Any] | None) -> Source:
    if problem := request.problem():
        if request.quant:
            request.quant.stage_for(problem)
        with blaming("body"):
            return Source([Entry(_wanted(request, problem))])
    if request.shapes:
        entries = _of_shapes(request, request.shapes)
        return Source(entries, warnings=_warnings(request.shapes, entries))
    if request.records:
        with blaming("records"):
            return _of_records(request, [_stored(id) for id in dict.fromkeys(request.records)])
    if (tuning := job or request.tuning) is None:
        return Source([])
    if job and job["state"] in UNFINISHED:
        raise refusal("job", f"is {job['state']}: wait until it has ended", 409)
    field = "job" if job else "tuning"
    with blaming(field):
        try:
            return _of_tuning(request, tuning)
        except ValidationError as error:
            raise refusal(field, str(from_validation(error.errors()))) from None
        except _NoWinnerError as error:
            raise refusal(field, "the job ended without a winner", 409 if job else 422) from error


class _NoWinnerError(Exception):
    pass


def _stored(id: str) -> Record:
    try:
        return records.get(id)
    except ServiceError:
        raise refusal("records", f"{id!r} is not among the stored records", 404) from None


def _wanted(request: ExportRequest, problem: Problem, **own: Any) -> WantedProduct:
    """What the request says comes before the source's own keywords."""
    given: dict[str, Any] = {"epilogue": request.epilogue, "a_dtype": request.a_dtype}
    given |= {"b_dtype": request.encoding or request.b_dtype, "quant": request.quant and request.quant.keywords()}
    given = {name: value for name, value in given.items() if value is not None}
    if Encoding.named((own | given).get("b_dtype") or "int8").is_grouped:
        own = own | {"quant": None, "a_dtype": "float16" if own.get("a_dtype") == "float16" else None}
    keywords = own | given
    keywords["epilogue"] = parse_epilogue(keywords.get("epilogue"))
    return WantedProduct.of(problem, threads=request.threads, cold=bool(request.cold), **keywords)


def _of_shape(request: ExportRequest, shape: Shape, workload: ShapeWorkload, **more: Any) -> WantedProduct:
    keywords = workload.model_dump(include={"a_dtype", "b_dtype", "quant"})
    return _wanted(request, shape.problem, epilogue=workload.steps, names=tuple(shape.names), **keywords | more)


def _of_shapes(request: ExportRequest, shapes: list[Shape]) -> list[Entry]:
    """Each computes what a job with the same `quant`, `epilogue` and types would time."""
    quant = request.quant.keywords() if request.quant else None
    b_dtype = request.encoding or request.b_dtype
    entries = []
    for index, shape in enumerate(shapes):
        with blaming(f"shapes.{index}"):
            own = ShapeWorkload.of(shape, quant, request.epilogue, request.a_dtype, b_dtype)
            entries.append(Entry(_of_shape(request, shape, own)))
    return entries


def _warnings(shapes: list[Shape], entries: list[Entry]) -> list[str]:
    return export_warnings(shapes, [entry.wanted.workload.encoding for entry in entries])


def _of_record(request: ExportRequest, record: Record, **own: Any) -> Entry:
    """A record names its steps, and does not hold their operands."""
    types = {"a_dtype": record["a_dtype"], "b_dtype": record["encoding"]}
    quant, steps = _quant_of(record["workload"], request.b_dtype or record["encoding"])
    if steps and request.epilogue is None and not own.get("epilogue"):
        raise BadValueError.saying(
            "source", f"a winner was tuned with the steps {steps}: give them as epilogue, or export its job"
        )
    return Entry(_wanted(request, Problem(**record["problem"]), **types | {"quant": quant} | own), Winner.of(record))


def _quant_of(name: str, b_dtype: str | None) -> tuple[dict[str, Any], str]:
    """A `quant` for the workload that a record has this name for, and the names of its steps."""
    if not (match := _WORKLOAD_NAME.fullmatch(name)):
        raise BadValueError("workload", f"{name!r} is not one that this version knows")
    steps, stage, rounding, has_zero_point = match.groups()
    quant = {"rounding": rounding, "b_zero_point": "per_tensor" if has_zero_point else 128 * (b_dtype == "uint8")}
    return quant | _SCALES[stage], steps or ""


def _of_records(request: ExportRequest, found: list[Record]) -> Source:
    """Of several machines' records, `cpu` chooses."""
    if not found:
        raise BadValueError.saying("source", "it holds no record")
    machines = {digest(record["machine"] | {"generator": ""}): record["machine"] for record in found}
    if len(machines) > 1:
        cpu = request.target_cpu()
        found = [record for record in found if request.cpu is not None and is_same_cpu(record["machine"], cpu)]
        if not found:
            raise BadValueError.saying("source", _several_machines(machine["cpu"] for machine in machines.values()))
    found = sorted(found, key=lambda record: record["created"])  # of two for one product, the later one stays
    entries = [_of_record(request, record) for record in found]
    return Source(entries, found[0]["machine"], max(record["threads"] for record in found))


def _several_machines(names: Iterable[str]) -> str:
    return f"the winners are of several machines ({', '.join(sorted(names))}): give the cpu of one"


def _of_tuning(request: ExportRequest, document: Mapping[str, Any]) -> Source:
    if not is_tuning(document):
        raise BadValueError.saying("source", "must be a tuning job, its result, or an export of records")
    if "state" not in document:
        return _of_result(request, document, None)
    asked, result = document.get("request"), document["result"]
    if not is_tuning(result):
        raise _NoWinnerError
    return _of_result(request, result, asked.get("epilogue") if isinstance(asked, dict) else None)


def _of_result(request: ExportRequest, result: Mapping[str, Any], epilogue: object) -> Source:
    if "machines" in result:
        return _of_fleet(request, result["machines"], epilogue)
    if "records" in result:
        if result["format"] != FORMAT or not isinstance(result["records"], list):
            raise BadValueError.saying("source", f"format must be {FORMAT}, and records a list")
        return _of_records(request, [checked(each, f"records[{i}]") for i, each in enumerate(result["records"])])
    if "shapes" in result:
        tuned = ModelTuneResult.model_validate(result)
        entries = [_of_tuned(request, tuned, each) for each in tuned.shapes]
        warnings = _warnings([each.shape for each in tuned.shapes], entries)
        return Source(entries, vars(tuned.machine), tuned.threads, warnings)
    record, own = _as_record(result), {"epilogue": _STEPS.validate_python(epilogue or [])}
    if "timed" in result:
        own |= run.Computed.model_validate(result["timed"]).model_dump(include={"a_dtype", "b_dtype", "quant"})
    return Source([_of_record(request, record, **own)], record["machine"], record["threads"])


def _of_fleet(request: ExportRequest, results: object, epilogue: object) -> Source:
    """A job that ran on every kind of worker has a result for each, and `cpu` chooses."""
    listed = results if isinstance(results, list) else []
    sources = [_of_result(request, each, epilogue) for each in listed if is_tuning(each) and "machine" in each]
    if not sources:
        raise _NoWinnerError
    if len(sources) == 1:
        return sources[0]
    cpu = request.target_cpu()
    for source in sources:
        if request.cpu is not None and source.machine and is_same_cpu(source.machine, cpu):
            return source
    raise BadValueError.saying(
        "source", _several_machines(source.machine["cpu"] for source in sources if source.machine)
    )


def _as_record(result: Mapping[str, Any]) -> Record:
    return checked({"format": FORMAT, "created": library.now()} | dict(result) | {"trials": []}, "result")


def _of_tuned(request: ExportRequest, job: ModelTuneResult, tuned: TunedShape) -> Entry:
    wanted = _of_shape(request, tuned.shape, tuned.workload, note=_NOTES.get(tuned.status, ""))
    if tuned.status == "tuned" and tuned.tuning:
        return Entry(wanted, Winner.of(_as_record(tuned.tuning.model_dump())))
    if not tuned.plan:
        return Entry(wanted)
    key = library.key_of(wanted.workload)._replace(encoding=tuned.workload.b_dtype, threads=job.threads)
    return Entry(wanted, Winner(vars(job.machine), key, vars(tuned.plan)))

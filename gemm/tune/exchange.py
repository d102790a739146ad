"""Records as JSON, CSV and Kernel Tuner's T4. Each export also takes the dict form of a result."""

import csv
import io
import itertools
import json
from collections.abc import Iterable

from gemm.spec.errors import BadValueError
from gemm.tune import records
from gemm.tune.record_format import FORMAT, Record, checked
from gemm.tune.space import PARAMETERS

MAX_IMPORT_BYTES = 64 << 20
SIZES = ("m", "n", "k", "batch", "multi")
TRIAL_COLUMNS = ("status", "reason", "median_s", "samples", "predicted_s", "compile_s")
# T4 has no word for a candidate that was never run; "constraints" is the nearest.
T4_INVALIDITY = {"wrong": "correctness", "failed": "compile", "skipped": "constraints"}


def to_json(chosen: Iterable[Record]) -> str:
    return json.dumps({"format": FORMAT, "records": [records.from_result(record) for record in chosen]}, indent=1)


def import_json(text: str | bytes) -> list[Record]:
    """Store what `to_json` wrote, or one record. Nothing is stored unless all of it is sound."""
    if len(text) > MAX_IMPORT_BYTES:
        raise BadValueError("records", f"must take at most {MAX_IMPORT_BYTES >> 20} MiB")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadValueError("records", f"must be JSON: {error}") from None
    if isinstance(document, dict) and "records" in document:
        if document.get("format") != FORMAT:
            raise BadValueError(
                "format", f"must be {FORMAT}; another version of gemmtune may have written these records"
            )
        document = document["records"]
    listed = [document] if isinstance(document, dict) else document
    if not isinstance(listed, list):
        raise BadValueError("records", "must be a list")
    sound = [checked(record, f"records[{index}]") for index, record in enumerate(listed)]
    return [records.keep_newer(record) for record in sound]


def _as_text(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula."""
    if isinstance(value, str) and (value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r", "\n")):
        return "'" + value
    return value


def csv_text(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in itertools.chain([header], rows))
    return text.getvalue()


def to_csv(chosen: Iterable[Record]) -> str:
    """One row for each trial."""
    header = [*SIZES, "workload", "max_threads", "weights", "cpu", "generator", *PARAMETERS, *TRIAL_COLUMNS]
    rows = []
    for record in chosen:
        shared = [record["problem"][size] for size in SIZES]
        shared += [record["workload"], record["threads"], record["weights"]]
        shared += [record["machine"]["cpu"], record["machine"]["generator"]]
        for trial in record["trials"]:
            own = [trial["plan"][name] for name in PARAMETERS] + [trial[name] for name in TRIAL_COLUMNS]
            rows.append(shared + own)
    return csv_text(header, rows)


def to_t4(record: Record) -> str:
    """T4 has no field for the shape, so a file holds one record."""
    results = []
    for trial in record["trials"]:
        timed = trial["median_s"] is not None
        compile_ms = 1e3 * trial["compile_s"]
        results.append(
            {
                "configuration": {name: trial["plan"][name] for name in PARAMETERS},
                # The schema has the first name, and Kernel Tuner itself writes the second.
                "times": {"compilation_time": compile_ms, "compilation": compile_ms},
                "invalidity": T4_INVALIDITY.get(trial["status"], "correct"),
                "correctness": int(timed),
                "objectives": ["time"],
                "measurements": [{"name": "time", "value": 1e3 * trial["median_s"], "unit": "ms"}] if timed else [],
            }
        )
    metadata = {"timeunit": "milliseconds"} | {
        name: record[name] for name in ("problem", "workload", "threads", "weights", "machine")
    }
    return json.dumps({"schema_version": "1.0.0", "metadata": metadata, "results": results}, indent=1)

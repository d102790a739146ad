"""A fleet's job as stored parts, each for one worker, and how their results make the job's.

A job has one part for each kind of worker that it asks for. Where a many-shape job finds like workers, the search is
first dealt out among them in shares, and that last part only times whole passes with their winners.
"""

from dataclasses import dataclass

from ..store.database import Database, Row, new_id, to_json
from ..store.jobs import IS_UNFINISHED, LOCAL
from .broker import Report, Ticket
from .kinds import means_all

SEARCH_WEIGHT = 0.7  # of a spread job's progress


@dataclass(frozen=True)
class Part:
    id: str
    job_id: str
    kind: str
    share: int
    shares: int
    lease: str | None
    attempts: int
    progress: float
    ended: bool
    error: str | None

    @property
    def is_last(self) -> bool:
        return self.share == self.shares

    @property
    def weight(self) -> float:
        if self.is_last:
            return 1 - SEARCH_WEIGHT if self.shares else 1
        return SEARCH_WEIGHT / self.shares


def due(parts: list[Part]) -> list[Part]:
    """Those of a job that a worker should have now."""
    searching = {part.kind for part in parts if not part.is_last and not part.ended}
    failed = failures(parts)
    return [p for p in parts if not (p.ended or p.kind in failed or (p.is_last and p.kind in searching))]


def failures(parts: list[Part]) -> dict[str, str]:
    return {part.kind: part.error for part in parts if part.error}


def progress(parts: list[Part]) -> float:
    return min(1.0, sum(part.weight * part.progress for part in parts) / sum(part.is_last for part in parts))


class Parts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open_jobs(self) -> list[Row]:
        """Oldest first."""
        columns = "id, kind, queue, state, cancel_requested"
        return self._database.rows(
            f"SELECT {columns} FROM jobs WHERE {IS_UNFINISHED} AND queue != ? ORDER BY seq", LOCAL
        )

    def of(self, job_id: str) -> list[Part]:
        query = f"SELECT {', '.join(Part.__annotations__)} FROM parts WHERE job_id = ? ORDER BY kind, share"
        return [Part(**row) for row in self._database.rows(query, job_id)]

    def create(self, job: Row, workers: dict[str, int]) -> None:
        """`workers` counts the live ones of each kind."""
        shapes = len(self._request(job["id"]).get("shapes") or ())
        with self._database.transaction():
            if self.of(job["id"]):
                return
            for kind in job["queue"].split():
                ways = min(workers.get(kind, 0), shapes)
                shares = ways if ways > 1 else 0
                for share in range(shares + 1):
                    row = {"id": new_id(), "job_id": job["id"], "kind": kind, "share": share, "shares": shares}
                    self._database.insert("parts", row)

    def ticket(self, job: Row, part: Part) -> Ticket:
        request = {name: value for name, value in self._request(job["id"]).items() if name != "cpu"}
        step: Row = {}
        if not part.is_last:
            step["share"] = [part.share, part.shares]
        elif part.shares:
            shares = self._results(part.job_id, "kind = ? AND share < shares", part.kind)
            step["searched"] = [row["result"] for row in shares if "found" in row["result"]]  # else it was cut off
        previous = next((row["result"] for row in self._results(part.job_id, "id = ?", part.id)), None)
        return Ticket(part=part.id, job=part.job_id, task=job["kind"], request=request, step=step, previous=previous)

    def begin(self, part: Part, lease: str) -> None:
        """Count an attempt, if its lease is new. A job has had as many as the part that had the most."""
        attempts = part.attempts + (lease != part.lease)
        self._database.execute("UPDATE parts SET lease = ?, attempts = ? WHERE id = ?", lease, attempts, part.id)
        most = "SELECT max(attempts) FROM parts WHERE job_id = jobs.id"
        self._database.execute(f"UPDATE jobs SET attempts = ({most}) WHERE id = ? AND {IS_UNFINISHED}", part.job_id)

    def store(self, part: Part, report: Report, ended: bool = False) -> None:
        changes = "progress = ?, ended = ?, error = ?, result = coalesce(?, result)"
        values = (report.progress, ended, report.error, to_json(report.result), part.id)
        self._database.execute(f"UPDATE parts SET {changes} WHERE id = ? AND NOT ended", *values)

    def result(self, job_id: str, parts: list[Part]) -> Row | None:
        """Of the job, or the best so far."""
        rows, failed = self._results(job_id, "(share = shares OR NOT ended)"), failures(parts)
        results = list({row["kind"]: row["result"] for row in rows if row["kind"] not in failed}.values())
        if not means_all(self._request(job_id)["cpu"]):
            return results[0] if results else None
        listed = [{"kind": kind, "error": error} for kind, error in failed.items()]
        return {"kind": "machines", "machines": results, "failures": listed}

    def forget_ended(self) -> None:
        """An ended job holds all that its parts held."""
        self._database.execute(f"DELETE FROM parts WHERE job_id NOT IN (SELECT id FROM jobs WHERE {IS_UNFINISHED})")

    def _request(self, job_id: str) -> Row:
        return self._database.get("jobs", job_id, "request")["request"]

    def _results(self, job_id: str, test: str, *values: object) -> list[Row]:
        query = f"SELECT kind, result FROM parts WHERE job_id = ? AND result NOT NULL AND {test} ORDER BY kind, share"
        return self._database.rows(query, job_id, *values)

"""Jobs and their trials. A job is on disk before it is accepted, and its outcome is stored exactly once."""

import shutil

from .. import limits
from ..errors import refusal
from ..settings import Settings
from .database import AMONG, Database, Row, new_id, now, to_json
from .models import folders_of_jobs
from .runs import add_winners, types_of

LOCAL = "local"
STATES = ("queued", "running", "done", "failed", "cancelled")
UNFINISHED = ("queued", "running")
IS_UNFINISHED = f"state IN {UNFINISHED}"


class Jobs:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database

    def add(self, kind: str, request: Row, label: str | None = None, queue: str = LOCAL) -> str:
        """`kind` names the task, and `request` is its payload. This machine runs only the queue "local"."""
        id = new_id()
        with self._database.transaction():
            waiting = self._database.value(f"SELECT count(*) FROM jobs WHERE {IS_UNFINISHED}")
            limits.check(self._settings, "max_queue", "unfinished jobs", waiting + 1, 429)
            row = {"id": id, "kind": kind, "queue": queue, "label": label, "created_at": now(), "request": request}
            self._database.insert("jobs", row | _listed_facts(request))
        return id

    def get(self, id: str, trials: bool = True) -> Row:
        job = self._database.get("jobs", id)
        if trials and job["state"] not in UNFINISHED and "trials" in (job["result"] or ()):
            found = self._database.rows("SELECT trial FROM trials WHERE job_id = ? ORDER BY position", id)
            job["result"]["trials"] = [row["trial"] for row in found] or job["result"]["trials"]
        return job

    def claim(self) -> Row | None:
        """Start the oldest unfinished local job. The caller makes sure that nobody else is running it."""
        id = self._database.value(f"SELECT id FROM jobs WHERE {IS_UNFINISHED} AND queue = ? ORDER BY seq", LOCAL)
        return self.get(id) if id and self.start(id) else None

    def start(self, id: str) -> bool:
        return self._update(id, "state = 'running', attempts = attempts + 1, started_at = ?", now())

    def requeue(self, id: str) -> None:
        """Put back a job that was interrupted in good order, which does not count as an attempt."""
        self._update(id, "state = 'queued', attempts = attempts - 1")

    def requeue_remote(self) -> None:
        """Without a broker nobody follows the fleet's jobs. As queued ones, they can be cancelled or deleted."""
        self._database.execute("UPDATE jobs SET state = 'queued' WHERE state = 'running' AND queue != ?", LOCAL)

    def report(self, id: str, progress: float, result: Row | None) -> None:
        self._update(id, "progress = ?, result = coalesce(?, result)", progress, to_json(result))

    def finish(self, id: str, result: Row | None = None, error: str | None = None) -> bool:
        """End a job; with no `result` it keeps the last one reported. False, and no change, if it had ended."""
        with self._database.transaction():
            found = self._database.rows(f"SELECT * FROM jobs WHERE id = ? AND {IS_UNFINISHED}", id)
            if found:
                self._finish(found[0], result, error)
        return bool(found)

    def _finish(self, job: Row, result: Row | None, error: str | None) -> None:
        id = job["id"]
        state = "failed" if error else "cancelled" if job["cancel_requested"] else "done"
        if result is not None:
            if state == "done":
                add_winners(self._database, id, job["label"], result, job["request"])
            for position, trial in enumerate(result.get("trials") or ()):
                self._database.insert("trials", {"job_id": id, "position": position, "trial": trial})
            result = result | {"trials": []} if "trials" in result else result
        machine = ((result or job["result"] or {}).get("host") or {}).get("name")
        changes = "state = ?, error = ?, finished_at = ?, machine = ?, progress = ?, result = coalesce(?, result)"
        progress = 1.0 if state == "done" else job["progress"]
        self._update(id, changes, state, error, now(), machine, progress, to_json(result))

    def cancel(self, id: str) -> None:
        """A queued job ends at once, a running one after its present trial. One that has ended stays as it is."""
        with self._database.transaction():
            job = self._database.get("jobs", id)
            self._update(id, "cancel_requested = 1")
            if job["state"] == "queued":
                self._finish(job | {"cancel_requested": True}, None, None)

    def is_cancel_requested(self, id: str) -> bool:
        return bool(self._database.value("SELECT cancel_requested FROM jobs WHERE id = ?", id))

    def delete(self, *ids: str, with_runs: bool = False, dry_run: bool = False, field: str = "id") -> dict[str, int]:
        """All of them, or none if one is unknown or running. Gives how many jobs and runs went, or would go."""
        their_runs, listed = f"FROM runs WHERE job_id {AMONG}", to_json(ids if with_runs else [])
        with self._database.transaction():
            jobs = self._database.get_all("jobs", ids, "id, state", field)
            if running := [job["id"] for job in jobs if job["state"] == "running"]:
                which = f"job {running[0]}" if len(jobs) > 1 else "the job"
                raise refusal(field, f"{which} is running; cancel it first", 409)
            counts = {"jobs": len(jobs), "runs": self._database.value(f"SELECT count(*) {their_runs}", listed)}
            folders = folders_of_jobs(self._database)
            if not dry_run:
                self._database.execute(f"DELETE {their_runs}", listed)
                self._database.execute(f"DELETE FROM jobs WHERE id {AMONG}", to_json(ids))
        for id in () if dry_run else folders.keys() & ids:
            shutil.rmtree(folders[id], ignore_errors=True)
        return counts

    def count_by_state(self) -> dict[str, int]:
        rows = self._database.rows("SELECT state, count(*) AS jobs FROM jobs GROUP BY state")
        return dict.fromkeys(STATES, 0) | {row["state"]: row["jobs"] for row in rows}

    def _update(self, id: str, changes: str, *values: object) -> bool:
        return bool(self._database.execute(f"UPDATE jobs SET {changes} WHERE id = ? AND {IS_UNFINISHED}", *values, id))


def _listed_facts(request: Row) -> Row:
    """What tells a job from others, so that a list need not read its request."""
    facts = {name: request.get(name) for name in ("m", "n", "k", "model")}
    if facts["m"]:
        facts |= {name: request.get(name, 1) for name in ("batch", "multi")}
    if "shapes" in request:
        facts["shapes"] = len(request["shapes"])
    return facts | {"steps": "+".join(step["op"] for step in request.get("epilogue") or ()), "types": types_of(request)}

"""What the service and its workers say to each other. All of it is JSON.

Celery carries a `Ticket` to the queue of a kind of worker. The rest is in keys that expire by themselves:

    worker:ID       a worker's announcement, renewed while it lives
    order:PART      what the service wants: run, cancel (and report the best so far) or drop
    lease:PART      who runs the part, renewed likewise; it makes a second ticket harmless
    progress:PART   the last `Report`
    outcome:PART    the final one
"""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import BaseModel, Field, ValidationError

from ..errors import refusal
from ..schemas.fleet import FleetWorker

try:
    import celery
    import kombu.exceptions
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry
except ImportError as error:
    raise refusal("broker", "a fleet needs Celery: install gemmtune's extra `fleet`") from error

PREFIX = "gemmtune.1"  # the number is the version of these messages
TASK = f"{PREFIX}.run"
WORKERS = f"{PREFIX}:workers"
HEARTBEAT_S = 0.5
TIMEOUT_S = 3
KEEP_S = 7 * 24 * 3600  # how long an outcome waits for a service that is down
KEEP_DROP_S = 3600
UNREACHABLE = (redis.RedisError, kombu.exceptions.OperationalError, OSError)

Order = Literal["run", "cancel", "drop"]
Message = TypeVar("Message", bound=BaseModel)


class Ticket(BaseModel):
    part: str
    job: str
    task: Literal["tune", "tune_model"]
    request: dict[str, Any]
    step: dict[str, Any]  # of a spread job: which share to search, or what all shares found
    previous: dict[str, Any] | None


class Report(BaseModel):
    lease: str
    progress: float = Field(ge=0, le=1)
    result: dict[str, Any] | None = None
    error: str | None = None


@dataclass(frozen=True)
class News:
    """Of one part."""

    lease: str | None = None
    progress: Report | None = None
    outcome: Report | None = None


def queue_of(kind: str) -> str:
    return f"{PREFIX}.{kind}"


class Broker:
    """Any method may raise one of UNREACHABLE."""

    def __init__(self, url: str) -> None:
        url = _for_clients(url)
        self.address = urlsplit(url).netloc.rpartition("@")[2]  # fit for a log: it has no password
        timeouts: dict[str, Any] = {"socket_timeout": TIMEOUT_S, "socket_connect_timeout": TIMEOUT_S}
        self._redis: Any = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 1), **timeouts)
        self.celery = celery.Celery("gemmtune", set_as_current=False, fixups=[])
        self.celery.conf.update(
            broker_read_url=url,  # unlike broker_url, these two do not yield to another program's CELERY_BROKER_URL
            broker_write_url=url,
            broker_transport_options=timeouts | {"socket_keepalive": True, **_own_unacked_keys()},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            broker_channel_error_retry=True,
            accept_content=["json"],
            task_serializer="json",
            task_ignore_result=True,
            task_acks_late=True,  # with a prefetch of 1, a busy worker then takes no second ticket
            worker_prefetch_multiplier=1,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_remote_control=False,
        )

    # The service's side

    def workers(self) -> list[FleetWorker]:
        ids = sorted(id.decode() for id in self._redis.smembers(WORKERS))
        texts = self._redis.mget([_key("worker", id) for id in ids]) if ids else []
        if gone := [id for id, text in zip(ids, texts, strict=True) if text is None]:
            self._redis.srem(WORKERS, *gone)
        return [worker for text in texts if (worker := _read(FleetWorker, text))]

    def exchange(self, orders: dict[str, Order]) -> dict[str, News]:
        """Give each part its order, and get its news."""
        pipeline = self._redis.pipeline(transaction=False)
        for part, order in orders.items():
            pipeline.set(_key("order", part), order, ex=KEEP_S)
            pipeline.mget([_key(name, part) for name in ("lease", "progress", "outcome")])
        return {
            part: News(lease and lease.decode(), _read(Report, progress), _read(Report, outcome))
            for part, (lease, progress, outcome) in zip(orders, pipeline.execute()[1::2], strict=True)
        }

    def send(self, kind: str, ticket: Ticket) -> None:
        with self.celery.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            self.celery.send_task(TASK, [ticket.model_dump_json()], queue=queue_of(kind), connection=connection)

    def drop(self, parts: Iterable[str]) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for part in parts:
            pipeline.set(_key("order", part), "drop", ex=KEEP_DROP_S)
            pipeline.delete(_key("progress", part), _key("outcome", part))
        pipeline.execute()

    # A worker's side

    def announce(self, worker: FleetWorker, valid_s: float) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.set(_key("worker", worker.id), worker.model_dump_json(), px=int(1000 * valid_s))
        pipeline.sadd(WORKERS, worker.id)
        pipeline.execute()

    def withdraw(self, worker: FleetWorker) -> None:
        self._redis.delete(_key("worker", worker.id))

    def hold(self, part: str, lease: str, valid_s: float) -> Order | None:
        """Take or renew the lease, and give the order: "drop" if another has the part, None if the broker forgot it."""
        key, valid_ms = _key("lease", part), int(1000 * valid_s)
        self._redis.set(key, lease, nx=True, px=valid_ms)
        holder, order, outcome = self._redis.mget(key, _key("order", part), _key("outcome", part))
        if holder not in (None, lease.encode()) or outcome:
            return "drop"
        self._redis.pexpire(key, valid_ms)
        return order and order.decode()

    def release(self, part: str, lease: str) -> None:
        if self._redis.get(_key("lease", part)) == lease.encode():
            self._redis.delete(_key("lease", part))

    def report(self, part: str, report: Report) -> None:
        self._redis.set(_key("progress", part), report.model_dump_json(), ex=KEEP_S)

    def deliver(self, part: str, outcome: Report) -> None:
        self._redis.set(_key("outcome", part), outcome.model_dump_json(), nx=True, ex=KEEP_S)


def _key(name: str, id: str) -> str:
    return f"{PREFIX}:{name}:{id}"


def _own_unacked_keys() -> dict[str, str]:
    """Apart from those of any other Celery program on the same server."""
    return {f"{name}_key": f"{PREFIX}:{name}" for name in ("unacked", "unacked_index", "unacked_mutex")}


def _read(form: type[Message], text: bytes | None) -> Message | None:
    """A damaged message counts as a lost one."""
    with contextlib.suppress(ValidationError):
        return form.model_validate_json(text) if text else None
    return None


def _for_clients(url: str) -> str:
    """The clients know Valkey as Redis. Over TLS, Celery checks no certificate unless it is told to."""
    parts = urlsplit(url)
    scheme = parts.scheme.replace("valkey", "redis")
    defaults = {"ssl_cert_reqs": "required"} if scheme == "rediss" else {}
    return parts._replace(scheme=scheme, query=urlencode(defaults | dict(parse_qsl(parts.query)))).geturl()

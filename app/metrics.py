"""What /metrics reports, besides prometheus-client's own figures for the process."""

from prometheus_client import Counter, Gauge, Histogram

REQUESTS = Counter("gemmtune_requests", "Requests answered", ["method", "route", "status"])
REQUEST_SECONDS = Histogram("gemmtune_request_seconds", "Time to answer a request", ["route"])
CALLS_WAITING = Gauge("gemmtune_calls_waiting", "Requests that wait for the worker or are in it")
JOBS = Gauge("gemmtune_jobs", "Stored jobs", ["state"])
WEIGHTS_BYTES = Gauge("gemmtune_weights_bytes", "Size of the stored weights")
WORKER_FAILURES = Counter("gemmtune_worker_failures", "Worker processes lost", ["reason"])

"""The service's settings. Each is a flag of `gemmtune serve` and a GEMMTUNE_ environment variable."""

import contextlib
import functools
import ipaddress
import os
import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from gemm.cpu import parse_size

MIB = 1 << 20
GIB = 1 << 30
RAM_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _size(value: object) -> object:
    return parse_size(value) if isinstance(value, str) else value


def _names(value: object) -> object:
    return [name.strip().lower() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def _broker_url(url: str) -> str:
    """No message quotes it, as it may hold a password."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        has_server = parts.scheme in ("redis", "rediss", "valkey", "valkeys") and parts.hostname and parts.port != 0
        if has_server and re.fullmatch(r"/?[0-9]*", parts.path):
            return url
    raise ValueError(
        "must be redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]; valkey:// is the same, rediss:// is TLS"
    )


BrokerUrl = Annotated[str, AfterValidator(_broker_url)]
Bytes = Annotated[int, BeforeValidator(_size), Field(gt=0)]
Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GEMMTUNE_", env_ignore_empty=True, frozen=True)

    host: str = Field(default="127.0.0.1", description="address to listen on; any but loopback needs a token")
    port: int = Field(default=8000, ge=0, le=65535, description="port to listen on")
    token: str | None = Field(
        default=None, pattern=r"^[!-~]+$", repr=False, description="bearer token that /v1 asks for"
    )
    allowed_hosts: Annotated[list[str], NoDecode, BeforeValidator(_names)] = Field(
        default=[], description="host names, comma-separated, under which a proxy serves this service"
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="debug, info, warning or error"
    )
    hang_timeout_s: Seconds = Field(
        default=60, description="silence after which a worker is killed; large products get more"
    )
    read_timeout_s: Seconds = Field(default=60, description="time that reading one file of shapes may take")
    drain_s: Seconds = Field(default=8, description="time that work in progress gets after SIGTERM")
    broker: BrokerUrl | None = Field(default=None, repr=False, description="URL of the fleet's Redis or Valkey server")
    worker_timeout_s: Seconds = Field(
        default=15, ge=2, le=3600, description="silence after which a fleet's worker is lost"
    )

    max_dimension: Count = Field(default=1 << 24, description="largest m, n, k, batch or multi")
    max_threads: Count = Field(default=256, description="most threads for one request")
    max_memory_bytes: Bytes = Field(
        default=min(8 * GIB, RAM_BYTES * 3 // 4), description="memory that one run or job may need"
    )
    max_macs: Count = Field(default=1 << 42, description="multiply-accumulates in one product")
    max_budget_s: Seconds = Field(default=3600, description="longest tuning budget")
    max_shapes: Count = Field(default=4096, description="most shapes in one job")
    max_bundle_plans: Count = Field(default=512, description="most shapes and loops in one bundle")
    max_graph_nodes: Count = Field(default=1024, description="most nodes in one graph")
    max_body_bytes: Bytes = Field(default=GIB, description="largest request body")
    max_json_bytes: Bytes = Field(default=128 * MIB, description="largest JSON body")
    max_json_values: Count = Field(default=1 << 23, description="most values in a JSON body")
    max_queue: Count = Field(default=64, description="most unfinished jobs, and most requests waiting for the worker")
    max_weights: Count = Field(default=4096, description="most stored weights")
    max_weights_bytes: Bytes = Field(default=16 * GIB, description="total size of stored weights")
    max_models_bytes: Bytes = Field(default=16 * GIB, description="total size of the files of optimizing jobs")


@functools.lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

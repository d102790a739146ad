"""gemmtune worker"""

import argparse
import logging
import signal

from .. import logs
from ..errors import refusal
from .flags import add_settings, settings_from

SETTINGS = (
    "broker", "worker_timeout_s", "log_level", "hang_timeout_s", "drain_s",
    "max_dimension", "max_threads", "max_memory_bytes", "max_macs", "max_budget_s", "max_shapes",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, SETTINGS)


def main(args: argparse.Namespace) -> None:
    settings = settings_from(args)
    if settings.broker is None:
        raise refusal("broker", "give its URL with --broker or GEMMTUNE_BROKER, such as redis://127.0.0.1:6379")
    # Here, so that --help works without the extra.
    from ..fleet.broker import Broker
    from ..fleet.worker import Member

    logs.configure(settings.log_level)
    if settings.log_level != "debug":
        for library in ("celery", "kombu"):
            logging.getLogger(library).setLevel(logging.WARNING)
    member = Member(settings, Broker(settings.broker))
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: member.drain())
    member.serve()

"""Settings as flags."""

import argparse
from collections.abc import Iterable

from ..settings import Settings


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        field = Settings.model_fields[name]
        default = "" if field.default in (None, []) else f" (default: {field.default})"
        parser.add_argument(
            f"--{name.replace('_', '-')}", metavar=name.split("_")[-1].upper(), help=f"{field.description}{default}"
        )
    parser.epilog = "Each flag is also an environment variable: --max-threads is GEMMTUNE_MAX_THREADS."


def settings_from(args: argparse.Namespace) -> Settings:
    return Settings(
        **{name: value for name in Settings.model_fields if (value := getattr(args, name, None)) is not None}
    )

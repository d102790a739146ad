"""One JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

LOGGER = logging.getLogger("gemmtune")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)


def log(event: str, level: int = logging.INFO, *, error: BaseException | None = None, **fields: object) -> None:
    if LOGGER.isEnabledFor(level):  # unlike LOGGER.log, this does not search the stack for its caller
        exc_info = (type(error), error, error.__traceback__) if error else None
        LOGGER.handle(LOGGER.makeRecord(LOGGER.name, level, "", 0, event, (), exc_info, extra={"fields": fields}))

"""What goes wrong, in a form that can cross a process boundary and become a problem document."""

import contextlib
import errno
import re
import sqlite3
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from gemm.spec import InputError

MOST_LISTED = 20
LONGEST_MESSAGE = 600  # a message may quote what was sent
NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class ServiceError(Exception):
    """An HTTP status, a sentence for the user, and `{"field", "message"}` for each field at fault."""

    def __init__(self, status: int, detail: str, errors: list[dict[str, str]] | None = None, **members: object) -> None:
        super().__init__(status, detail, errors)
        self.status, self.detail, self.errors = status, detail, errors or []
        self.members = members  # further members of the problem document

    def __str__(self) -> str:
        return self.detail


def refusal(field: str, message: str, status: int = 422, **members: object) -> ServiceError:
    return _refusal_of([(field, message)], status, **members)


def _refusal_of(faults: list[tuple[str, str]], status: int = 422, **members: object) -> ServiceError:
    errors = [{"field": field[:100], "message": message[:LONGEST_MESSAGE]} for field, message in faults[:MOST_LISTED]]
    detail = "; ".join(f"{error['field']}: {error['message']}" for error in errors)
    return ServiceError(status, detail, errors, **members)


def from_input(error: InputError, field: str | None = None) -> ServiceError:
    """The engine's refusal, at a field of the request. `part` keeps its own field, if that is a part of this one."""
    field = field or error.field
    is_same = error.node is None and error.field in (field, field.rpartition(".")[2])
    refused = refusal(field, error.reason if is_same else str(error))
    if not is_same:
        refused.errors[0]["part"] = error.field[:100]
    return refused


def from_validation(faults: Iterable[Mapping[str, Any]], skip: int = 0) -> ServiceError:
    """Pydantic's faults as one refusal. `skip` drops leading parts of each location, such as FastAPI's "body"."""
    return _refusal_of([(_field(fault["loc"][skip:]), _message(fault)) for fault in faults])


def _field(location: Iterable[object]) -> str:
    """A union tags its forms as "<name>", which is no part of the request."""
    return ".".join(part for part in map(str, location) if not re.fullmatch(r"<\w+>", part)) or "body"


def _message(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "extra_forbidden":
        return "unknown field"
    if isinstance(cause := fault.get("ctx", {}).get("error"), InputError) and cause.field == fault["loc"][-1]:
        return cause.reason
    return str(cause or fault["msg"])


@contextlib.contextmanager
def blaming(field: str, inner: Container[str] = ()) -> Iterator[None]:
    """Lay a refusal of input at a field, or at the one of its `inner` ones that it names."""
    try:
        yield
    except InputError as error:
        raise from_input(error, f"{field}.{error.argument}" if error.argument in inner else field) from error


@contextlib.contextmanager
def blaming_named(paths: Mapping[str, str]) -> Iterator[None]:
    """`paths` says where each of the engine's arguments is in the request."""
    try:
        yield
    except InputError as error:
        raise from_input(error, paths.get(error.argument)) from error


def from_exception(error: Exception) -> ServiceError:
    """Whatever is not known here is our own fault."""
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, ValidationError):
        return from_validation(error.errors())
    if isinstance(error, InputError):
        return ServiceError(422, str(error)[:LONGEST_MESSAGE], from_input(error).errors)
    if isinstance(error, MemoryError):
        return ServiceError(413, "this machine has too little free memory for the request")
    if _is_out_of_space(error):
        return ServiceError(507, "the disk that holds GEMMTUNE_HOME is full or cannot be written; nothing was stored")
    return ServiceError(500, f"unexpected {type(error).__name__}; the service's log has the details")


def _is_out_of_space(error: Exception) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
    return isinstance(error, OSError) and error.errno in NO_SPACE

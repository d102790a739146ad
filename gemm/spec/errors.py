"""Refusals of what a caller gave. Any other exception from the engine is a fault of ours."""

import contextlib
import re
from collections.abc import Iterator
from typing import Self


class InputError(Exception):
    """`field` is the argument at fault, such as `epilogue[0].rhs`, and `reason` is the words that follow its name."""

    def __init__(self, field: str, reason: str, sentence: str = "") -> None:
        super().__init__(sentence or f"{field} {reason}")
        self.field, self.reason = field, reason
        self.node: str | None = None  # of a graph, if the field is one of its own

    @classmethod
    def saying(cls, field: str, sentence: str) -> Self:
        """For a sentence that does not start with the field's name."""
        return cls(field, sentence, sentence)

    @classmethod
    def at(cls, field: str, reason: str) -> Self:
        """For a reason that stands by itself, after the field and a colon."""
        return cls(field, reason, f"{field}: {reason}")

    @property
    def argument(self) -> str:
        """The field without its parts: `epilogue` for `epilogue[0].rhs`."""
        return re.split(r"[.\[]", self.field, maxsplit=1)[0]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.field, self.reason, str(self)), vars(self)


class BadValueError(InputError, ValueError):
    pass


class BadTypeError(InputError, TypeError):
    pass


@contextlib.contextmanager
def within(field: str) -> Iterator[None]:
    """Refusals inside are of the parts of `field`."""
    try:
        yield
    except InputError as error:
        if not field:
            raise
        raise type(error)(f"{field}.{error.field}", error.reason, f"{field}: {error}") from None


@contextlib.contextmanager
def in_node(name: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if name is not None and error.node is None:
            error.node, error.args = name, (f"node {name!r}: {error}",)
        raise

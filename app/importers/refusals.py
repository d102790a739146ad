"""How a reader refuses a file."""

import contextlib
from collections.abc import Iterator

from gemm.spec import BadValueError


def unreadable(sentence: str) -> BadValueError:
    return BadValueError.saying("file", sentence)


@contextlib.contextmanager
def parsing(sentence: str) -> Iterator[None]:
    """Around another package's parser, which may raise anything on a damaged file."""
    try:
        yield
    except (MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:
        raise unreadable(f"{sentence}: {error}") from None

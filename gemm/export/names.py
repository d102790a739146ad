"""Users' names as C identifiers. No other text of theirs reaches C source or a file's name."""

import re
from collections.abc import Iterable, Sequence

from gemm.spec.errors import BadValueError

_USUAL, _LONGEST = 48, 80
_OTHER_FILES = ("example", "makefile")


def require_bundle_name(name: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name)) or name in _OTHER_FILES:
        raise BadValueError(
            "name", "must be 1 to 32 of a-z, 0-9 and _, starting with a letter, and not example or makefile"
        )


def identifier(text: str) -> str:
    """Fit to follow a prefix, and perhaps empty. A long name keeps its last words, which tell layers apart.

    The word that crosses the usual length is kept too: it may be all that parts an encoder from a decoder.
    """
    kept = ""
    for word in reversed(_words(text)):
        longer = f"{word}_{kept}" if kept else word[-_LONGEST:]
        if len(kept) + 1 >= _USUAL or len(longer) > _LONGEST:
            break
        kept = longer
    return kept


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


def shared_identifier(names: Sequence[str]) -> str:
    """Of the first name, without the numbers that the others lack: layers.0.q and layers.1.q give layers_q."""
    first, *others = (list(enumerate(_words(name))) for name in names or [""])
    kept = [word for at, word in first if not word.isdigit() or all((at, word) in other for other in others)]
    return identifier("_".join(kept))


def unused(name: str, taken: set[str], suffixes: Iterable[str] = ("",)) -> str:
    """The name, numbered if need be. It is added to `taken`, with each of the suffixes."""
    candidate, number = name, 1
    while taken & (claims := {candidate + suffix for suffix in suffixes}):
        number += 1
        candidate = f"{name}_{number}"
    taken |= claims
    return candidate

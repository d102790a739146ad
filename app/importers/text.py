"""Text as people save it."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator

import charset_normalizer

from .shapes import MAX_TEXT

MAX_TEXT_BYTES = 128 << 20
MAX_LINE = 10_000  # characters; it bounds the time that any pattern can take on a line

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,30}[A-Za-z]")
_FENCE = re.compile(r"^```\w{0,20}[ \t]{0,80}$", re.MULTILINE)
_CODE_PAGES = ("cp1252", "latin_1")  # sizes are ASCII in every other one too, so only names can suffer


def decode(data: bytes) -> str:
    """With one kind of line end, and without what terminals and Markdown add. Line numbers stay as they are."""
    encodings = [json.detect_encoding(data).removesuffix("-sig"), *_CODE_PAGES]
    text = str(charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=math.inf).best())
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").replace("\ufeff", "").replace("\xa0", " ")
    return _FENCE.sub("", _COLOUR_CODE.sub("", text))


def lines(text: str) -> Iterator[tuple[str, str]]:
    """("line 3", its text) for each line that is not blank."""
    start, number = 0, 0
    while start < len(text):
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        number += 1
        if line := text[start:end].strip():
            yield f"line {number}", line
        start = end + 1


def printable(text: str, limit: int = MAX_TEXT) -> str:
    """A user's text on one short line, with no control characters."""
    text = text[:limit]
    if not text.isprintable():
        text = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") else letter for letter in text)
    return unicodedata.normalize("NFC", text).strip()[:limit]


def logged_seconds(milliseconds: str) -> float | None:
    """None for the `inf` of a call that failed, or for no number at all."""
    try:
        return float(milliseconds) / 1e3 if 0 <= float(milliseconds) < 1e12 else None
    except ValueError:
        return None

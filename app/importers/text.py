"""Text as people save it."""

import codecs
import re
import unicodedata
from collections.abc import Iterator

from .shapes import MAX_TEXT

MAX_TEXT_BYTES = 128 << 20
MAX_LINE = 10_000  # characters; it bounds the time that any pattern can take on a line

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,30}[A-Za-z]")
_FENCE = re.compile(r"^```\w{0,20}[ \t]{0,80}$", re.MULTILINE)
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF32_BE, "utf-32"), (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"), (codecs.BOM_UTF8, "utf-8-sig"),
)  # fmt: skip


def decode(data: bytes) -> str:
    """With one kind of line end, and without what terminals and Markdown add. Line numbers stay as they are."""
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")  # sizes are ASCII in every such code page; names may suffer
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").replace("\ufeff", "").replace("\xa0", " ")
    return _FENCE.sub("", _COLOUR_CODE.sub("", text))


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    for high_bytes, encoding in ((data[1:200:2], "utf-16-le"), (data[0:200:2], "utf-16-be")):
        if high_bytes.count(0) > 0.7 * len(high_bytes):
            return encoding
    return "utf-8"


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

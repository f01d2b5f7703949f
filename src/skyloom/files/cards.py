"""FITS headers, for writing.

astropy reads every file, but importing it would add a third to the time of a typical channel job.
"""

from collections.abc import Iterator, Mapping
from textwrap import wrap
from typing import Any

FITS_BLOCK, CARD, STRING = 2880, 80, 67
Cards = Mapping[str, Any]
"""Each key with its value, or its value and comment. COMMENT and HISTORY take lists of lines."""


def format_header(cards: Cards) -> bytes:
    lines = [line for key, content in cards.items() for line in _lines(key, content)]
    text = "".join(line.ljust(CARD) for line in (*lines, "END"))
    return (text + " " * (-len(text) % FITS_BLOCK)).encode("ascii")


def printable(text: str) -> str:
    """A header holds printable ASCII only; anything else is escaped."""
    return text.encode("unicode_escape").decode()


def _lines(key: str, content: Any) -> Iterator[str]:
    if key in ("COMMENT", "HISTORY"):
        yield from (f"{key} {line}" for text in content for line in wrap(printable(text), CARD - 8))
        return
    value, comment = content if isinstance(content, tuple) else (content, "")
    start = f"{key:<8}= "
    if isinstance(value, str):
        # A long string goes on in CONTINUE cards. astropy misreads some doubled quotes.
        text = printable(value).replace("'", r"\x27")
        while len(text) > STRING:
            yield f"{start}'{text[:STRING]}&'"
            start, text = "CONTINUE  ", text[STRING:]
        line = f"{start}'{text:<8}'"
    else:
        line = start + ("FT"[value] if isinstance(value, bool) else str(value).upper()).rjust(20)
    yield f"{line:<30} / {comment}"[:CARD] if comment and len(line) < CARD - 3 else line

"""The one error that users see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something the user can mend. The message names the cause."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and offer the nearest that is."""
    choices = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(name.lower(), choices, n=1, cutoff=0.5):
        return f"unknown {kind} {name!r}; did you mean {choices[nearest[0]]!r}?"
    return f"unknown {kind} {name!r}; choose from {', '.join(choices.values())}"

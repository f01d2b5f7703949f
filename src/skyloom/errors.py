"""The one error that users see without a traceback."""

import errno
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(Exception):
    """A problem that the user can correct. The message names the cause.

    Examples
    --------
    >>> try:
    ...     Sky("d10", dataset="published", nside=100)
    ... except InputError as error:
    ...     print("nside" in str(error))
    True
    """


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Return a message that `name` is not a known `kind`, which suggests the nearest one."""
    choices = {choice.lower(): choice for choice in known}
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {choices[nearest[0]]!r}?"
    return f"unknown {kind} {name!r}; choose from {', '.join(choices.values())}"


def listed(names: Sequence[str], most: int = 30) -> str:
    """Join names with commas, and count those beyond the first `most`."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def describe(error: InputError | OSError) -> str:
    """Describe an error that the user can correct, in plain words."""
    if isinstance(error, InputError):
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"cannot write: {error.strerror}. Free some disk space, and run again"
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)

"""Digests of specs and of their parts, and the files that they refer to."""

import hashlib
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from skyloom.engine.fingerprint import Fingerprints
from skyloom.engine.specs import UNKEYED, File
from skyloom.sphere.grid import Array

Files = dict[File, None]
"""An ordered set of files."""


class Summary(NamedTuple):
    """The digest of a value, and the files that it refers to."""

    digest: str
    files: Files


class Keys:
    """Digests values. Numbers count to ten digits, so that a unit or rounding changes no key.

    A job can call the methods of any object in its spec, and look up any law that the spec names.
    So with `fingerprints`, the digest of an object or of a law's name covers that code too.
    """

    def __init__(self, fingerprints: Fingerprints | None = None) -> None:
        of_class = fingerprints.of_class if fingerprints else lambda _: ""
        self._code_of_class: Callable[[type], str] = cache(of_class)
        self._code_of_name = cache(fingerprints.of_entry if fingerprints else lambda _: "")
        # Specs share large parts, such as a bandpass. Each is kept, so that its id is not reused.
        self._known: dict[int, tuple[Any, Summary]] = {}

    def digest(self, value: Any) -> str:
        """The digest of a spec, or of any value that a spec can hold."""
        return self.summarise(value).digest

    def summarise(self, value: Any) -> Summary:
        """The digest of a value, with all the files that it refers to."""
        files: Files = {}
        if isinstance(value, np.ndarray):
            return Summary(array_digest(value), files)
        if not is_dataclass(value) or isinstance(value, File):
            return Summary(text_digest(self._text(value, files)), files)
        kind: Any = type(value)
        words = [kind.__name__, self._code_of_class(kind)]
        for name, is_keyed in _fields_of(kind):
            text = self._text(getattr(value, name), files)
            if is_keyed:
                words.append(text)
        return Summary(text_digest(",".join(words)), files)

    def remember(self, *values: Any) -> None:
        """Work out once the text of tuples that many specs share. A dataclass needs no call."""
        for value in values:
            files: Files = {}
            self._known[id(value)] = value, Summary(self._text(value, files), files)

    def _text(self, value: Any, files: Files) -> str:
        """The text that represents a value in a digest. Its files are added to `files`."""
        if known := self._known.get(id(value)):
            _, (text, own_files) = known
            files |= own_files
            return text
        if isinstance(value, str):
            return repr(value) + self._code_of_name(value)
        if value is None or isinstance(value, int):
            return repr(value)
        if isinstance(value, float):
            return f"{value + 0.0:.9e}"
        if isinstance(value, File):
            files[value] = None
            return repr(value.identity) + self._code_of_class(type(value))
        if isinstance(value, (tuple, list)):
            code = self._code_of_class(type(value)) if hasattr(value, "_fields") else ""
            return f"{code}({','.join([self._text(each, files) for each in value])})"
        if isinstance(value, dict):
            return self._text(list(value.items()), files)
        if isinstance(value, np.generic):
            return self._text(value.item(), files)
        if not (is_dataclass(value) or isinstance(value, np.ndarray)):
            raise TypeError(f"a spec cannot hold {value!r}")
        self._known[id(value)] = value, self.summarise(value)
        return self._text(value, files)


def array_digest(values: Array) -> str:
    """The digest of an array's values, rounded to 34 bits, or about ten digits."""
    mantissa, exponent = np.frexp(values)
    rounded = np.ldexp(np.round(mantissa * 2.0**34), exponent - 34) + 0.0
    return hashlib.sha256(rounded.tobytes()).hexdigest()[:16]


def text_digest(text: str) -> str:
    """The first sixteen hexadecimal digits of a string's SHA-256."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def _fields_of(kind: Any) -> list[tuple[str, bool]]:
    return [(each.name, each.metadata != UNKEYED) for each in fields(kind)]

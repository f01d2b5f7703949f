"""Receipts, which record how files were made.

A result's is `.receipts/PATH.json`, and an intermediate's is `about.json` in its folder. A receipt
that fails its schema counts as missing, so its step is done again.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from pydantic_core import SchemaValidator
from pydantic_core import core_schema as schema

from skyloom.io.atomic import read_json, write_json
from skyloom.io.digests import FileFacts, Signature, file_crc, short_digest, signature

TEXT = schema.str_schema()
TEXTS = schema.list_schema(TEXT)
FILE_NAME = schema.str_schema(pattern="^[^./][^/]*$")
OUTPUT = schema.list_schema(min_length=2, max_length=2)
TYPES = {
    **dict.fromkeys(["rule", "key", "sha256", "drawn_on"], TEXT),
    **dict.fromkeys(["notes", "findings", "history", "faults"], TEXTS),
    **dict.fromkeys(["inputs", "facets", "versions"], schema.dict_schema(values_schema=TEXT)),
    **dict.fromkeys(["seconds", "cpu_seconds", "memory_mb"], schema.float_schema()),
    **dict.fromkeys(["limits", "statistics", "maps_with_note"], schema.dict_schema()),
    "threads": schema.int_schema(),
    "signature": schema.list_schema(),
    "outputs": schema.dict_schema(values_schema=OUTPUT),
    "files": schema.list_schema(FILE_NAME),
}
# A plan reads the receipt of every result, and this parses and checks one in a single pass.
_validator = SchemaValidator(
    schema.typed_dict_schema(
        {n: schema.typed_dict_field(t, required=n in ("rule", "key")) for n, t in TYPES.items()},
        config={"strict": True, "extra_fields_behavior": "allow"},
    )
)


@dataclass
class Receipt:
    """The record of one step: its key, its inputs, its cost and the checksums of its files."""

    rule: str
    key: str
    notes: list[str] = field(default_factory=list)
    """Notes for the user, which every file that is made from these inherits."""
    findings: list[str] = field(default_factory=list)
    """The warnings that the terminal shows at the end of the run."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each input file that the job depends on, directly or not, by name."""
    history: list[str] = field(default_factory=list)
    """The intermediates that it depends on, directly or not, as RULE/NAME."""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    memory_mb: float = 0.0
    threads: int = 1
    outputs: dict[str, tuple[int, Signature]] = field(default_factory=dict)
    """The CRC-32 and the signature of each file that its spec `makes`."""

    facets: dict[str, str] = field(default_factory=dict)
    """The key of a result in named parts, so that a change can be named."""
    sha256: str = ""
    signature: Signature | None = None
    drawn_on: str = ""
    """A digest of the checksums of the other results that it was made from."""

    figures: dict[str, Any] = field(default_factory=dict)
    """What the job measured of a result. In the file, they stand beside the other fields."""

    @classmethod
    def read(cls, path: Path | str) -> Self | None:
        """Load a receipt, or return None if it is missing or damaged."""
        try:
            content = _validator.validate_json(_first_bytes(path))
        except (OSError, ValueError):
            # It may only be longer, or hold a file name that is not Unicode.
            content = read_json(path, _validator)
        if content is None:
            return None
        figures = {name: content.pop(name) for name in list(content) if name not in _FIELDS}
        return cls(**content, figures=figures)

    def write(self, path: Path) -> None:
        """Store the receipt as JSON, leaving out its empty fields."""
        content = {name: value for name, value in vars(self).items() if value}
        figures = content.pop("figures", {})
        write_json(path, content | figures)

    def add_input(self, name: str, sha256: str) -> None:
        """Record an input file. Two different files of one name are both listed."""
        if self.inputs.setdefault(name, sha256) != sha256:
            self.inputs[f"{name} ({sha256[:8]})"] = sha256

    def vouches_for_result(self, path: Path | str, facts: FileFacts) -> bool:
        """Whether the result is as its job left it. It is read only if it may have changed."""
        return signature(path) == self.signature or facts.sha256(Path(path)) == self.sha256

    def vouches_for_output(self, name: str, path: Path, facts: FileFacts) -> bool:
        """Whether one of the files that the spec `makes` is as its job left it."""
        if name not in self.outputs or not path.is_file():
            return False
        crc, delivered = self.outputs[name]
        return signature(path) == delivered or facts.recall(path, "crc", file_crc) == crc


def digest_of_checksums(checksums: Iterable[str]) -> str:
    """Combine the checksums of the results that a step reads, for `Receipt.drawn_on`."""
    ordered = sorted(checksums)
    return short_digest(ordered) if ordered else ""


def _first_bytes(path: Path | str) -> bytes:
    """Read enough of a file for nearly any receipt, with the fewest system calls."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 2**16)
    finally:
        os.close(descriptor)


_FIELDS = {each.name for each in fields(Receipt)} - {"figures"}

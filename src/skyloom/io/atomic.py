"""Writing files atomically, so that each appears whole or not at all."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import SchemaValidator

PARTIAL = ".partial"
TOKEN = "[0-9a-f]" * 16  # a glob pattern for a random name or a key


def partial_path(path: Path) -> Path:
    """Return a new, hidden name beside `path`."""
    return path.with_name(f".{secrets.token_hex(8)}{PARTIAL}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = partial_path(path)
    try:
        yield temporary
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def remove_partial_files(folder: Path) -> None:
    """Delete the temporary files that killed jobs left anywhere under a folder."""
    for leftover in folder.rglob(f".{TOKEN}{PARTIAL}"):
        leftover.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, default=lambda array: array.tolist()))


def read_json(path: Path | str, schema: SchemaValidator) -> Any:
    """Read one of skyloom's own records. Return None if it is missing or fails its schema."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return schema.validate_python(json.loads(file.read()))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
        return None

"""Checksums and other facts about files, kept so that large files are not read at every start."""

import hashlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from skyloom.files.atomic import read_json, write_json

# Some file systems keep time to the second, so a file this young could still change unnoticed.
SETTLING_NANOSECONDS = 2 * 10**9


def signature(path: Path) -> list[int]:
    """Changes whenever the content can have: no program can set ctime back."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def short_digest(content: Any) -> str:
    """Sixteen hexadecimal digits that stand for any JSON value."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


class FileFacts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def recall(self, path: Path, fact: str, find: Callable[[Path], Any]) -> Any:
        """`find(path)`, a JSON value, found anew only if the file has changed."""
        record_path = self.folder / f"{short_digest([str(path.resolve()), fact])}.json"
        now, current, record = time.time_ns(), signature(path), read_json(record_path)
        if record and record["signature"] == current:
            return record["value"]
        value = find(path)
        if now - current[2] > SETTLING_NANOSECONDS:
            write_json(record_path, {"signature": current, "value": value})
        return value

    def sha256(self, path: Path) -> str:
        return self.recall(path, "sha256", file_digest)

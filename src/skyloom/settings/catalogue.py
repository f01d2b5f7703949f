"""The suites, datasets and instruments that ship with skyloom, and the names of fixed files."""

import os
from functools import cache
from pathlib import Path

from skyloom.engine.places import WORKFLOW
from skyloom.errors import InputError, unknown
from skyloom.io.text import read_yaml

CONFIG = WORKFLOW / "config"
MANIFEST = "manifest.csv"
REPORT = "report.html"
COORDSYS = {"galactic": "G", "equatorial": "C", "ecliptic": "E"}
SUFFIXES = {"suite": ".yaml", "dataset": ".yaml", "instrument": ".csv"}


@cache
def shipped(kind: str) -> dict[str, Path]:
    """Return the path of each shipped suite, dataset or instrument, by its name."""
    return {path.stem: path for path in sorted((CONFIG / f"{kind}s").glob(f"*{SUFFIXES[kind]}"))}


def descriptions(kind: str) -> dict[str, str]:
    """Return the description of each shipped suite or dataset, by its name."""
    return {name: read_yaml(path)["description"] for name, path in shipped(kind).items()}


def find(kind: str, name: str, folder: Path | None = None) -> Path:
    """Return the file `name` in `folder` if there is one, or else the shipped file so named."""
    if folder is not None:
        path = folder / expand(name)
        if path.is_file():
            return path
        if path.suffix or len(Path(name).parts) > 1:
            raise InputError(f"there is no {kind} file {path}")
    if name.lower() not in shipped(kind):
        hint = " (for your own instrument, give a 'table')" if kind == "instrument" else ""
        raise InputError(unknown(kind, name, shipped(kind)) + hint)
    return shipped(kind)[name.lower()]


def expand(path: str) -> Path:
    """Expand ~, $VARIABLES and Windows separators in a path from a settings file."""
    return Path(os.path.expanduser(os.path.expandvars(path.replace("\\", "/"))))  # noqa: PTH111

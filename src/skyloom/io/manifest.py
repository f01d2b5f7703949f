"""The manifest, with one row for each map. `docs/reference/outputs.md` explains the columns."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from skyloom.errors import InputError
from skyloom.instrument.systematics import SYSTEMATICS
from skyloom.io.atomic import replacing
from skyloom.sphere.grid import Array

FIRST_COLUMNS = (
    "experiment",
    "channel",
    "sky",
    "seed",
    "path",
    "sha256",
    "pixelization",
    "nside",
    "ordering",
    "frame",
    "unit",
    "frequency_ghz",
    "fwhm_arcmin",
    "dataset",
    "lmax",
    "model_nside",
    "method",
    "residual",
    "solver_error",
    "beam_at_lmax",
    "undershoot",
    "min_i",
    "max_i",
    "rms_i",
    "rms_p",
    "notes",
)
"""The columns of format 1. Later columns read as empty if a manifest lacks them."""
COLUMNS = (
    *FIRST_COLUMNS,
    "window",
    "split",
    *SYSTEMATICS,
    "bandpass",
    "noise_spectra",
    "inverse_variance",
    "cmb_spectra",
    "convergence",
    "warnings",
    "r",
)
WARNING = "Warning: "
"""A note that begins with this asks the user to act. Every other note is only information."""


def warnings_and_notes(notes: Sequence[str]) -> tuple[list[str], list[str]]:
    """Separate a receipt's notes into warnings, without their prefix, and information."""
    warnings = [note.removeprefix(WARNING) for note in notes if note.startswith(WARNING)]
    information = [note for note in notes if not note.startswith(WARNING)]
    return warnings, information


def write_curves(path: Path, heading: str, columns: Array) -> None:
    """A table of text that `numpy.loadtxt` reads, from an array of shape (columns, rows)."""
    with replacing(path) as temporary:
        np.savetxt(temporary, columns.T, fmt="%.9g", header=heading)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        print_csv(file, columns, rows)


def print_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """A float gets seven digits, and a Decimal keeps all of its own."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def manifest_rows(path: Path) -> Iterator[dict[str, str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, restval="")
            missing = set(FIRST_COLUMNS) - set(reader.fieldnames or ())
            if missing:
                raise InputError(f"{path} is not a manifest: it has no column {min(missing)}")
            yield from (dict.fromkeys(COLUMNS, "") | row for row in reader)
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.7g}"
    # A note may begin with a user's file name, which a spreadsheet must not take for a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

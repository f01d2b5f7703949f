"""Tables in IPAC, ECSV or delimited text, with every cell kept as text until it is asked for."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from skyloom.errors import InputError
from skyloom.files.text import Units, parse_number, read_text, unit_size

BLANKS = {"", "null", "none", "nan", "n/a", "na", "-", "--"}
# A spreadsheet's #DIV/0! or #N/A is a bad value, not a comment.
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")
Lines = list[tuple[str, list[str]]]  # where each row stands, and its cells


@dataclass(frozen=True)
class Layout:
    """The columns that a kind of table may have. Others are passed over."""

    columns: Mapping[str, Units | None]
    """Each name with its units; None for text."""
    required: Sequence[str]
    aliases: Mapping[str, str]

    def identify(self, heading: str) -> tuple[str, str]:
        """The column that a heading means, and any unit in it: 'FWHM [deg]' or 'fwhm_deg'."""
        name, unit = re.match(r"[#\s]*([^\[(]*)[\[(]?([^\])]*)", heading).groups()  # type: ignore[union-attr]
        words = re.findall(r"[^\s_-]+", name.lower())
        for count in range(len(words), 0, -1):
            known, rest = "_".join(words[:count]), " ".join(words[count:])
            known = self.aliases.get(known, known)
            if known in self.columns and (not rest or unit_size(rest, self.columns[known] or {})):
                return known, rest or unit
        return "_".join(words), unit


@dataclass(frozen=True)
class Row:
    place: str
    cells: Mapping[str, str]
    layout: Layout
    scales: Mapping[str, float]
    decimal_comma: bool

    def text(self, column: str) -> str:
        value = self.cells.get(column, "")
        return "" if value.lower() in BLANKS else value

    def optional(self, column: str) -> float | None:
        if not (value := self.text(column)):
            return None
        try:
            if self.decimal_comma and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", value):
                raise ValueError(f"{value!r} is ambiguous in a table with decimal commas")
            number = value.replace(",", ".") if self.decimal_comma else value
            return parse_number(number, self.layout.columns[column] or {}, self.scales[column])
        except ValueError as error:
            raise InputError(f"{self.place}, column {column}: {error}") from None

    def number(self, column: str) -> float:
        if (value := self.optional(column)) is None:
            raise InputError(f"{self.place}: the column {column} has no value")
        return value


def read_table(path: Path, layout: Layout) -> list[Row]:
    lines = read_text(path).splitlines()
    first = next((line.lstrip() for line in lines if line.strip()), "")
    if first.startswith(("\\", "|", "# %ECSV")):
        (headings, body), delimiter = _by_astropy(path, lines, first.startswith("#")), ","
    else:
        headings, body, delimiter = _delimited(path, lines, layout)

    names, units = map(list, zip(*map(layout.identify, headings), strict=True))
    _check_columns(path, names, layout)
    if body and _holds_only_units(names, body[0][1], layout):
        written = [cell.strip("[]()") for cell in body.pop(0)[1]] + [""] * len(units)
        units = [new or old for new, old in zip(written, units, strict=False)]
    scales = {}
    for name, unit in zip(names, units, strict=True):
        known = layout.columns.get(name)
        if (scale := unit_size(unit, known) if known and unit else 1) is None:
            raise InputError(f"{path}: the column {name} cannot be in {unit!r}")
        scales[name] = scale

    rows, cells_in_all = [], (cell for _, cells in body for cell in cells)
    decimal_comma = delimiter != "," and any(re.search(r"\d,\d", cell) for cell in cells_in_all)
    for place, cells in body:
        if any(cells[len(names) :]) or len(cells) < len(names):
            raise InputError(
                f"{path}, {place} has {len(cells)} cells under {len(names)} headings; "
                "leave no cell out, and use decimal commas only between semicolons"
            )
        named = dict(zip(names, cells, strict=False))
        rows.append(Row(f"{path}, {place}", named, layout, scales, decimal_comma))
    if not rows:
        raise InputError(f"{path} has no rows")
    return rows


def _by_astropy(path: Path, lines: list[str], is_ecsv: bool) -> tuple[list[str], Lines]:
    from astropy.io import ascii as astropy_ascii  # slow to import, and CSV does without

    # An IPAC column is text unless its type says otherwise, so that a band 030 keeps its name.
    ipac = {"format": "ipac", "converters": {"*": [str, int, float]}}
    options = {"format": "ecsv"} if is_ecsv else ipac
    try:
        table = astropy_ascii.read([line for line in lines if line.strip()], guess=False, **options)
    except (ValueError, IndexError, KeyError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a valid {options['format']} table: {reason}") from None
    headings = [f"{name} [{table[name].unit or ''}]" for name in table.colnames]
    rows = zip(*(column.value.tolist() for column in table.itercols()), strict=True)
    return headings, [(f"row {n}", [str(c).strip() for c in row]) for n, row in enumerate(rows, 1)]


def _delimited(path: Path, lines: list[str], layout: Layout) -> tuple[list[str], Lines, str]:
    """The header is the first line that names the required columns; what is above it is a title."""

    def split(line: str, delimiter: str) -> list[str]:
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{path} is not a table: {error}") from None
        return [cell.strip() for cell in cells]

    nearest: list[str] = []
    for start, line in enumerate(lines[:100]):
        for delimiter in ",;\t ":
            headings = split(line.lstrip("# "), delimiter)
            names = [layout.identify(heading)[0] for heading in headings]
            if set(layout.required) <= set(names):
                while not headings[-1]:
                    headings.pop()
                rest = enumerate(lines[start + 1 :], start + 2)
                body = [(f"line {n}", split(text, delimiter)) for n, text in rest]
                body = [(at, row) for at, row in body if any(row) and not COMMENT.match(row[0])]
                return headings, body, delimiter
            nearest = max(nearest, names, key=lambda found: len(layout.columns.keys() & found))
    _check_columns(path, nearest, layout)
    raise AssertionError("a required column is missing, which the check refuses")


def _check_columns(path: Path, names: list[str], layout: Layout) -> None:
    absent = [name for name in layout.columns if name not in names]
    for name in names:
        if name in layout.columns and names.count(name) > 1:
            raise InputError(f"{path} has two columns for {name}")
        # A misspelt optional column would otherwise change the maps without a word.
        if name not in layout.columns and (meant := get_close_matches(name, absent, 1, 0.85)):
            raise InputError(f"{path}: unknown column {name!r}; did you mean {meant[0]!r}?")
    if missing := [name for name in layout.required if name not in names]:
        raise InputError(f"{path} has no column headed {' or '.join(missing)}")


def _holds_only_units(names: list[str], cells: list[str], layout: Layout) -> bool:
    numeric = [(layout.columns.get(n), c.strip("[]()")) for n, c in zip(names, cells, strict=False)]
    sizes = [unit_size(cell, units) for units, cell in numeric if units and cell]
    return bool(sizes) and all(sizes)

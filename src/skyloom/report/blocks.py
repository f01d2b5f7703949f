"""The parts of a study's section of the report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from skyloom.instrument.preview import WIDTH, preview
from skyloom.report import pictures
from skyloom.sphere.grid import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Block = dict[str, Any]
Row = Mapping[str, Any]


def distinct(rows: Iterable[Row], key: str) -> list[Any]:
    """The values of a column, each once, in the order of the rows."""
    return list(dict.fromkeys(row[key] for row in rows))


def where(rows: Iterable[Row], **wanted: Any) -> list[Row]:
    """The rows that have these values."""
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def pivot(cells: Iterable[tuple[tuple[str, ...], Any, Any]], columns: Sequence[Any]) -> list[Any]:
    """Gather cells, each given as (labels, column, value), into a row for each set of labels."""
    rows: dict[tuple[str, ...], dict[Any, Any]] = {}
    for labels, column, value in cells:
        rows.setdefault(labels, {})[column] = value
    return [[*labels, *map(row.get, columns)] for labels, row in rows.items()]


def table(
    heading: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], text: str = ""
) -> Block:
    """Make a table, with numbers shown to three digits and None as an empty cell."""
    cells = [[_cell(value) for value in row] for row in rows]
    return {"heading": heading, "text": text, "columns": columns, "rows": cells}


def plot(heading: str, figure: "Figure", text: str = "") -> Block:
    """Make a block that shows a matplotlib figure."""
    return {"heading": heading, "text": text, "picture": pictures.picture(figure)}


def skies(
    heading: str,
    maps: Iterable[tuple[str, str, Array]],
    text: str = "",
    limits: tuple[float, float] | None = None,
) -> Block:
    """Draw HEALPix maps, each given as (label, unit, values). `limits` set one linear scale."""
    shown = []
    for label, unit, values in maps:
        (projected,) = preview(values[None], 2 * WIDTH)
        shown.append((label, unit, pictures.sky(projected, limits)))
    return {"heading": heading, "text": text, "maps": shown}


def legend_above(panel: Any, **style: Any) -> None:
    """Put the legend of one panel above its figure."""
    panel.figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", **style)


def contours(panel: Any, x: Array, y: Array, density: Array, colour: str) -> None:
    """Outline the densest 68% and 95% of a distribution of shape (x, y)."""
    ordered = np.sort(density, axis=None)
    mass_outside = np.multiply([0.05, 0.32], ordered.sum())
    levels = ordered[np.searchsorted(ordered.cumsum(), mass_outside)]
    panel.contour(x, y, density.T, np.unique(levels), colors=colour, linewidths=[0.7, 1.4])


def _cell(value: Any) -> Any:
    if value is None:
        return ""
    if not isinstance(value, float):
        return value
    rounded = float(f"{value:.3g}")
    return f"{rounded:g}"  # 1730, and not 1.73e+03

"""Reading blocks of pixels from HEALPix FITS files, without making a copy of the map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from skyloom.errors import InputError
from skyloom.sphere.grid import Array, chunks

BLOCK_PIXELS = 2**16


@dataclass(frozen=True)
class ColumnLayout:
    """Where a floating-point column lies in an uncompressed FITS table.

    The map is ``factor * (column + offset)``.
    """

    start: int
    """The position of the table's first row in the file, in bytes."""
    row_bytes: int
    position: int
    """The position of the column within each row, in bytes."""
    pixels_per_row: int
    dtype: str
    offset: float
    factor: float

    @property
    def column_bytes(self) -> int:
        return self.pixels_per_row * np.dtype(self.dtype).itemsize


class StreamedColumns:
    """Columns of FITS tables as one float32 array of shape (rows, pixels), read on demand."""

    def __init__(self, columns: Sequence[tuple[Path, ColumnLayout]], pixels: int) -> None:
        self.columns = columns
        self.shape = (len(columns), pixels)

    def __getitem__(self, index: tuple[slice, slice]) -> Array:
        columns = self.columns[index[0]]
        first, last, _ = index[1].indices(self.shape[1])
        maps = np.empty((len(columns), last - first), np.float32)
        for block in chunks(last - first, BLOCK_PIXELS):
            read = cache(_read_rows)  # The columns of one table share their rows.
            for (path, layout), values in zip(columns, maps[:, block], strict=True):
                first_row, skipped = divmod(first + block.start, layout.pixels_per_row)
                count = -(-(skipped + len(values)) // layout.pixels_per_row)
                rows = read(
                    path, layout.start + first_row * layout.row_bytes, count, layout.row_bytes
                )
                column = rows[:, layout.position : layout.position + layout.column_bytes].view(
                    layout.dtype
                )
                values[:] = column.astype(np.float32).reshape(-1)[skipped : skipped + len(values)]
                if layout.offset:
                    values += np.float32(layout.offset)
                if layout.factor != 1:
                    values *= np.float32(layout.factor)
        return maps


def _read_rows(path: Path, start: int, count: int, row_bytes: int) -> Array:
    """Read rows of a table as bytes, of shape (count, row_bytes)."""
    rows = np.empty((count, row_bytes), np.uint8)
    with path.open("rb") as file:
        file.seek(start)
        if file.readinto(rows.data) != rows.nbytes:
            raise InputError(f"{path} was truncated during the run; run again")
    return rows

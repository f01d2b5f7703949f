"""Intermediates, as .npy files that are read and written in blocks.

A memory map would count against a job's memory, and would meet a full disk with a signal.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from skyloom.errors import InputError
from skyloom.files.atomic import replacing
from skyloom.sphere.grid import Array


class DiskArray:
    """A two-dimensional array on disk, sliced by ranges of rows and columns. Safe in threads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            npy.read_magic(file)
            self.shape, _, self.dtype = npy.read_array_header_1_0(file)
            self.start = file.tell()

    def __getitem__(self, index: tuple[slice, slice]) -> Array:
        offsets, count = self._locate(index)
        values = np.empty((len(offsets), count), self.dtype)
        with self.path.open("rb") as file:
            for offset, row in zip(offsets, values, strict=True):
                file.seek(offset)
                if file.readinto(row) != row.nbytes:
                    raise InputError(f"{self.path} is cut short; delete its folder and run again")
        return values

    def __setitem__(self, index: tuple[slice, slice], values: Array) -> None:
        with self.path.open("r+b") as file:
            for offset, row in zip(self._locate(index)[0], values, strict=True):
                file.seek(offset)
                file.write(np.ascontiguousarray(row, self.dtype).data)

    def _locate(self, index: tuple[slice, slice]) -> tuple[list[int], int]:
        rows, columns = (range(*part.indices(n)) for part, n in zip(index, self.shape, strict=True))
        first = [row * self.shape[1] + columns.start for row in rows]
        return [self.start + self.dtype.itemsize * each for each in first], len(columns)


@contextmanager
def new_map(path: Path, rows: int, nside: int) -> Iterator[DiskArray]:
    """A float32 map on disk, for the block to fill."""
    with replacing(path) as temporary:
        with temporary.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, 12 * nside**2)}
            npy.write_array_header_1_0(file, header)
        yield DiskArray(temporary)


def save_array(path: Path, values: Array) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.save(file, np.ascontiguousarray(values))

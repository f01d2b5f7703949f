"""Reading channel maps back: skyloom's own, and those of a published release."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyloom.errors import InputError
from skyloom.io.maps.cards import FITS_BLOCK, data_bytes, read_written
from skyloom.io.maps.fits_tables import open_fits
from skyloom.io.maps.healpix_files import read_alm, read_columns, read_header
from skyloom.sphere.grid import UNSEEN, Array, healpix

Hdu = tuple[dict[str, str], Array]
"""A header, and its data as 4-byte floats. A table has the shape (rows, columns, cell size)."""


class FinishedMap(NamedTuple):
    values: Array
    """IQU in RING order or on CAR, with zero in unobserved pixels, or the a_lm of T, E and B."""
    cards: dict[str, str]


class AlikeMaps:
    """A quick reader for skyloom's own HEALPix maps that have the same pixels as `example`.

    Only the example's header is parsed, since that takes as long as transforming a small map.
    """

    def __init__(self, example: Path) -> None:
        ((header, table),) = mapped_hdus(example)
        self._shape = table.shape
        self._table_bytes = table.nbytes + -table.nbytes % FITS_BLOCK
        nside = int(header["NSIDE"])
        self._size = 12 * nside**2
        self._pixels: Array | slice = slice(None)
        if header["OBJECT"] == "PARTIAL":
            # The numbers ascend, and a mask is faster to fill than a list of them.
            self._pixels = np.bincount(table[:, 0, 0].view(">i4"), minlength=self._size) > 0
        if header["ORDERING"] == "NESTED":
            self._pixels = healpix(nside).nest2ring(np.arange(self._size)[self._pixels])

    def read(self, path: Path, stokes: slice) -> Array:
        """Read some of I, Q and U in RING order. Pixels that are not observed are 0 or UNSEEN."""
        start = path.stat().st_size - self._table_bytes
        table = np.fromfile(path, ">f4", prod(self._shape), offset=start).reshape(self._shape)
        columns = table.swapaxes(0, 1)[-3:][stokes]
        maps = np.zeros((len(columns), self._size), np.float32)
        for row, column in zip(maps, columns, strict=True):
            row[self._pixels] = column.reshape(-1)
        return maps


def mapped_hdus(path: Path) -> Iterator[Hdu]:
    """Map the data of a file that skyloom wrote into memory, far faster than astropy would."""
    with path.open("rb") as file:
        while file.peek(1):
            header = read_written(file)
            cards = {key: card.value for key, card in header.items()}
            size = data_bytes(header)
            if size:
                data: Array = np.memmap(path, ">f4", "r", file.tell(), size // 4)
                if "TFIELDS" in cards:
                    data = data.reshape(int(cards["NAXIS2"]), int(cards["TFIELDS"]), -1)
                yield cards, data
            file.seek(size + -size % FITS_BLOCK, 1)


def read_finished_map(path: Path, pixelization: str) -> FinishedMap:
    """Read a channel map and its header. `pixelization` is healpix, car or alm."""
    with open_fits(path) as hdus:
        cards = {key: str(value) for key, value in hdus[-1].header.items()}
        if pixelization == "alm":
            return FinishedMap(read_alm(path, 3), cards)
        if pixelization == "car":
            maps = np.array(hdus[0].data, np.float32)
            maps[maps < UNSEEN / 2] = 0
            return FinishedMap(maps, cards)
        # `read_columns` turns UNSEEN into NaN. A NaN that is in the file itself is a fault.
        is_finite = all(np.isfinite(hdus[1].data[name]).all() for name in hdus[1].data.names)
    header = read_header(path)
    if len(header.names) not in (1, 3):
        raise InputError(f"{path.name} is not a map of I, or of I, Q and U")
    maps = read_columns(path, header, range(len(header.names)))
    if len(maps) == 1:
        maps = np.pad(maps, ((0, 2), (0, 0)))
    return FinishedMap(np.nan_to_num(maps, copy=False) if is_finite else maps, cards)

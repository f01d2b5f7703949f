"""Reading channel maps back: skyloom's own, and those of a published release."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyloom.errors import InputError
from skyloom.io.maps.fits_tables import open_fits
from skyloom.io.maps.healpix_files import read_alm, read_columns, read_header
from skyloom.sphere.grid import UNSEEN, Array, healpix


class FinishedMap(NamedTuple):
    values: Array
    """IQU in RING order or on CAR, with zero in unobserved pixels, or the a_lm of T, E and B."""
    cards: dict[str, str]


class AlikeMaps:
    """A quick reader for skyloom's own HEALPix maps that have the same pixels as `example`.

    Only the example's header is parsed, since that takes as long as transforming a small map.
    """

    def __init__(self, example: Path) -> None:
        header = read_header(example)
        with open_fits(example) as hdus:
            table = hdus[1]
            self._record = table.columns.dtype.newbyteorder(">")
            self._rows = table.header["NAXIS2"]
            self._table_bytes = table.fileinfo()["datSpan"]
        self._size = 12 * header.nside**2
        self._pixels: Array | slice = slice(None)
        if header.form == "partial":
            self._pixels = self._table(example)[self._record.names[0]].ravel().astype(int)
        if header.nested:
            self._pixels = healpix(header.nside).nest2ring(np.arange(self._size)[self._pixels])

    def read(self, path: Path, stokes: slice) -> Array:
        """Read some of I, Q and U in RING order. Pixels that are not observed are 0 or UNSEEN."""
        table = self._table(path)
        names = self._record.names[-3:][stokes]
        maps = np.zeros((len(names), self._size), np.float32)
        for row, name in zip(maps, names, strict=True):
            row[self._pixels] = table[name].ravel()
        return maps

    def _table(self, path: Path) -> Array:
        start = path.stat().st_size - self._table_bytes
        return np.fromfile(path, self._record, self._rows, offset=start)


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

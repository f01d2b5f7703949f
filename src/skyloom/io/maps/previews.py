"""Making a small picture of a finished map, while reading little of its file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skyloom.instrument.coverage import CarImage
from skyloom.instrument.preview import Preview, observed_preview, preview
from skyloom.io.maps.finished_maps import Hdu, mapped_hdus
from skyloom.io.maps.fits_tables import open_fits
from skyloom.sphere.alm import apply_window, orders
from skyloom.sphere.grid import UNSEEN, Array, healpix
from skyloom.sphere.synthesis import synthesise
from skyloom.sphere.windows import Taper

ALM_NSIDE = 64


def read_preview(path: Path) -> Preview:
    """Sample I, Q and U of a file that skyloom wrote, with NaN where they are not observed."""
    tables = [(cards, data) for cards, data in mapped_hdus(path) if "TFIELDS" in cards]
    if len(tables) == 1:
        return observed_preview(lambda pointing: _sample_healpix(*tables[0], pointing))
    if tables:
        return Preview(preview(synthesise(_large_scales(tables), ALM_NSIDE)))
    with open_fits(path) as hdus:
        car = CarImage.from_header(hdus[0].data, hdus[0].header)
        return observed_preview(lambda pointing: _sample_car(car, pointing))


def _without_unseen(values: Array) -> Array:
    return np.where(values < UNSEEN / 2, np.nan, values)


def _sample_car(car: CarImage, pointing: Array) -> Array:
    values = _without_unseen(car.at(pointing))
    # pixell's convention for an unobserved pixel is exactly zero in I, Q and U.
    return np.where(values.any(axis=0), values, np.nan)


def _sample_healpix(header: dict[str, str], table: Array, pointing: Array) -> Array:
    scheme = "NEST" if header["ORDERING"] == "NESTED" else "RING"
    pixels = healpix(int(header["NSIDE"]), scheme).ang2pix(pointing)
    by_column = table.swapaxes(0, 1)
    if header["INDXSCHM"] == "IMPLICIT":
        rows, places = np.divmod(pixels, table.shape[2])
        return _without_unseen(by_column[:, rows, places])
    listed = table[:, 0, 0].view(">i4")
    rows = np.searchsorted(listed, pixels).clip(max=len(listed) - 1)
    return _without_unseen(np.where(listed[rows] == pixels, by_column[1:, rows, 0], np.nan))


def _large_scales(tables: Sequence[Hdu]) -> Array:
    lmax = int(tables[0][0]["MAX-LPOL"])
    shown = min(lmax, 3 * ALM_NSIDE)
    modes = np.concatenate([np.arange(each.start, each.stop) for _, each in orders(lmax, shown)])
    alm = np.array([table[modes, 1, 0] + 1j * table[modes, 2, 0] for _, table in tables])
    return apply_window(alm, Taper(shown // 2, shown).window(shown))

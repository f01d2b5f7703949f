"""Hit maps and footprints, on the grid of a channel's maps. Both are 0 where nothing is seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skyloom.sphere.grid import Array, chunks, direction, directions, healpix, nside_of
from skyloom.sphere.resample import resample_as_scalars
from skyloom.sphere.rotation import Frame, rotated_pixels, rotation_matrix


@dataclass(frozen=True, order=True)
class Field:
    """The disc that a telescope observes, in degrees."""

    ra: float
    dec: float
    radius: float

    def covers(self, nside: int, frame: Frame = "galactic") -> Array:
        """Whether each pixel of a HEALPix map lies in the disc."""
        ra, dec, radius = np.radians([self.ra, self.dec, self.radius])
        centre = rotation_matrix("equatorial", frame) @ direction(ra, dec)
        return directions(nside) @ centre > np.cos(radius)


@dataclass(frozen=True, eq=False)
class CarImage:
    """A map in the plate carree projection, on the whole sky or on a part of it."""

    values: Array
    """Of shape (..., rows, columns)."""
    origin: Array
    """The longitude and the latitude of the first pixel, in radians."""
    step: Array
    """From one column to the next, and from one row to the next, in radians."""

    @classmethod
    def from_header(cls, values: Array, header: Mapping[str, Any]) -> Self:
        value, pixel, step = (
            np.array([header.get(f"{key}{axis}", 0) for axis in (1, 2)], float)
            for key in ("CRVAL", "CRPIX", "CDELT")
        )
        return cls(values, np.radians(value + (1 - pixel) * step), np.radians(step))

    def row_areas(self) -> Array:
        """The solid angle of a pixel in each row."""
        edges = self.origin[1] + self.step[1] * np.arange(-0.5, self.values.shape[-2])
        return np.abs(self.step[0] * np.diff(np.sin(edges.clip(-np.pi / 2, np.pi / 2))))

    def at(self, pointing: Array) -> Array:
        """The value under each colatitude and longitude, of shape (points, 2); 0 off the image."""
        height, width = self.values.shape[-2:]
        rows = np.floor((np.pi / 2 - pointing[:, 0] - self.origin[1]) / self.step[1] + 0.5)
        columns = (pointing[:, 1] - self.origin[0]) / self.step[0] + 0.5
        columns = np.floor(columns % (2 * np.pi / abs(self.step[0])))
        is_inside = (rows >= 0) & (rows < height) & (columns < width)
        rows, columns = ((each * is_inside).astype(int) for each in (rows, columns))
        return np.where(is_inside, self.values[..., rows, columns], 0)


def on_healpix(maps: Array | CarImage, source: Frame, frame: Frame, nside: int) -> Array:
    """Bring a hit map or a footprint from the frame `source` to a HEALPix grid in `frame`.

    Pixels are copied or averaged, and never interpolated, so that the edge stays sharp. The result
    has shape (1, pixels).
    """
    if isinstance(maps, CarImage):
        image = maps
        own_nside = 2 ** max(0, round(np.log2(1 / abs(image.step[1]))))
        grid = healpix(min(max(nside, own_nside), 4 * nside))
        maps = np.empty((1, grid.npix()), np.float32)
        for part in chunks(grid.npix()):
            maps[0, part] = image.at(grid.pix2ang(np.arange(part.start, part.stop)))
    if nside > nside_of(maps):
        maps = resample_as_scalars(maps, nside)
    if source != frame:
        maps = rotated_pixels(maps, source, frame)
    return resample_as_scalars(maps, nside) if nside < nside_of(maps) else maps


def on_car(maps: Array | CarImage, source: Frame, frame: Frame, shape: tuple[int, int]) -> Array:
    """Bring a hit map or a footprint to the full-sky CAR grid, with shape (1, rows x columns)."""
    rows, columns = shape
    nside = 2 ** max(0, round(np.log2(rows / 3)))
    if isinstance(maps, CarImage) and source == frame and abs(maps.step[1]) * rows > np.pi / 2:
        sample = maps.at
    else:
        # First to HEALPix pixels of about the same size.
        nside = nside if isinstance(maps, CarImage) else min(nside_of(maps), nside)
        (values,) = on_healpix(maps, source, frame, nside)

        def sample(pointing: Array) -> Array:
            return values[healpix(nside).ang2pix(pointing)]

    pointing = np.empty((columns, 2))
    pointing[:, 1] = (np.pi - np.arange(columns) * 2 * np.pi / columns) % (2 * np.pi)
    out = np.empty(shape, np.float32)
    for row in range(rows):
        pointing[:, 0] = np.pi * (1 - (row + 0.5) / rows)
        out[row] = sample(pointing)
    return out.reshape(1, -1)

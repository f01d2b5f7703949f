"""The three forms that a map can take, and the pixels of it that are computed.

A map is a HEALPix map, a CAR (plate carree) map, or a set of harmonic coefficients. In each form
its values are an array of shape (3, n): I, Q and U in n pixels, or n coefficients of T, E and B.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from skyloom.errors import InputError
from skyloom.sphere.alm import lmax_of, resized
from skyloom.sphere.analysis import analyse
from skyloom.sphere.grid import ARCMIN, Array, RingGrid, healpix, ring_grid
from skyloom.sphere.points import Points
from skyloom.sphere.rotation import Frame
from skyloom.sphere.synthesis import Patch

HALF_TURN = 10800  # arcmin


@dataclass(frozen=True)
class HealpixGrid:
    """A HEALPix grid. Values are always computed in RING order; `is_nested` is for the file."""

    nside: int
    is_nested: bool

    @property
    def size(self) -> int:
        return 12 * self.nside**2

    @property
    def rings(self) -> RingGrid:
        return ring_grid(self.nside)

    def pixel_areas(self, pixels: Array | None) -> float:
        """The solid angle of each pixel, in steradians."""
        return 4 * np.pi / self.size

    def locate(self, points: Points) -> Array:
        """The pixel that holds each point."""
        return healpix(self.nside).ang2pix(points.places)

    def analyse(self, values: Array, lmax: int) -> Array:
        """T, E and B up to `lmax`, from values that cover the whole sky."""
        return analyse(values, lmax).alm


@dataclass(frozen=True)
class CarGrid:
    """pixell's full-sky CAR grid, with pixels of `resolution` arcmin, numbered row by row."""

    resolution: float
    dtype: str
    frame: Frame

    @property
    def shape(self) -> tuple[int, int]:
        rows = round(HALF_TURN / self.resolution)
        return rows, 2 * rows

    @property
    def size(self) -> int:
        rows, columns = self.shape
        return rows * columns

    @property
    def nside(self) -> int:
        """The Nside of a HEALPix map that costs about as much to make."""
        return self.shape[0] // 2

    @property
    def rings(self) -> RingGrid:
        """The rows, which are stored from south to north, and run westward from longitude pi."""
        rows, columns = self.shape
        side = np.pi / rows
        colatitude = (np.arange(rows) + 0.5) * side
        return RingGrid(
            colatitude,
            first_longitude=np.full(rows, np.pi),
            step=np.full(rows, -side),
            first_pixel=columns * np.arange(rows)[::-1],
            length=np.full(rows, columns),
            area=2 * side * np.sin(side / 2) * np.sin(colatitude),
        )

    def pixel_areas(self, pixels: Array | None) -> Array:
        """The solid angle of these pixels, or of all of them, in steradians."""
        _, columns = self.shape
        of_row = self.rings.area[::-1]
        return of_row.repeat(columns) if pixels is None else of_row[pixels // columns]

    def locate(self, points: Points) -> Array:
        rows, columns = self.shape
        ring = np.minimum(points.colatitude * rows / np.pi, rows - 1).astype(int)
        column = np.round((np.pi - points.longitude) * rows / np.pi).astype(int) % columns
        return self.rings.first_pixel[ring] + column

    def analyse(self, values: Array, lmax: int) -> Array:
        return car().analyse_car(values.reshape(3, *self.shape), lmax)


@dataclass(frozen=True)
class AlmGrid:
    """Harmonic coefficients up to `lmax`, with the white noise of a HEALPix map of `nside`."""

    lmax: int
    nside: int


PixelGrid = HealpixGrid | CarGrid
Grid = PixelGrid | AlmGrid


def car() -> Any:
    """The module `skyloom.instrument.car`, which needs the optional package pixell."""
    from skyloom.instrument import car

    return car


class Pixelisation:
    """The pixels of a grid that are both observed and inside the footprint.

    Parameters
    ----------
    grid
        The form of the map. Harmonic coefficients take no footprint and no hits.
    footprint, hits
        Maps of shape (pixels,) on the whole grid, which are zero outside the region of interest
        and where nothing is observed. By default they cover the whole sky evenly.

    Attributes
    ----------
    footprint_pixels, pixels
        The numbers of the pixels in the footprint, and of those among them that have hits. None
        stands for the whole grid. Values are computed only for `pixels`.
    """

    def __init__(
        self, grid: Grid, footprint: Array | None = None, hits: Array | None = None
    ) -> None:
        self.grid = grid
        self.hits = hits
        self.footprint_pixels = None if footprint is None else np.flatnonzero(footprint)
        self.pixels = self.footprint_pixels
        self.among_observed = self.footprint_pixels
        """The position of each of `pixels` in the list of all the pixels that have hits."""
        if hits is not None and not hits.all():
            observed = np.flatnonzero(hits)
            inside = None if footprint is None else np.flatnonzero(footprint[observed])
            self.pixels = observed if inside is None else observed[inside]
            self.among_observed = inside
        self.patch = Patch(grid.nside, self.pixels)
        self.noise_factors = cache(self._noise_factors)
        if self.pixels is not None and not self.pixels.size:
            raise InputError("the footprint and the hit map do not overlap; check their frames")

    @property
    def pixel_grid(self) -> PixelGrid:
        """The grid; or for coefficients, the HEALPix grid on which their white noise is drawn."""
        return HealpixGrid(self.grid.nside, False) if isinstance(self.grid, AlmGrid) else self.grid

    @property
    def count(self) -> int:
        """The number of pixels that are computed."""
        return self.pixel_grid.size if self.pixels is None else len(self.pixels)

    def synthesise(
        self, alms: Iterable[Array], pixel_window: bool = False, *, threads: int = 1
    ) -> Iterator[Array]:
        """Yield the values for each set of T, E and B in turn.

        `pixel_window` averages over CAR pixels, whose window is not a function of ell alone.
        """
        grid = self.grid
        if isinstance(grid, HealpixGrid):
            yield from self.patch.synthesise(alms, threads=threads)
        elif isinstance(grid, CarGrid):
            for alm in alms:
                maps = car().synthesise_car(alm, grid.resolution, pixel_window, threads=threads)
                yield self.select(np.asarray(maps).reshape(3, -1))
        else:
            for alm in alms:
                yield alm if lmax_of(alm) == grid.lmax else resized(alm, grid.lmax)

    def select(self, maps: Array) -> Array:
        """Take the computed pixels from maps of the whole grid."""
        return maps if self.pixels is None else maps.take(self.pixels, axis=-1)

    def relative_hits(self, observed_fraction: float | None) -> Array | float:
        """The hits in each computed pixel, divided by their mean over the observed sky.

        `observed_fraction` is the fraction of the sky that is observed. By default it is the area
        of the pixels with hits, which overestimates it on a grid coarser than the hit map's.
        """
        if self.hits is None:
            return 1.0
        observed = np.flatnonzero(self.hits)
        area = np.broadcast_to(self.pixel_grid.pixel_areas(observed), len(observed))
        observed_area = 4 * np.pi * observed_fraction if observed_fraction else area.sum()
        return self.select(self.hits) * (observed_area / np.sum(self.hits[observed] * area))

    def _noise_factors(self, observed_fraction: float | None) -> tuple[Array, Array]:
        """The rms in each pixel of white noise with unit depth, and the factor on the red noise."""
        hits = self.relative_hits(observed_fraction)
        white_sigma = ARCMIN / np.sqrt(hits * self.pixel_grid.pixel_areas(self.pixels))
        return np.asarray(white_sigma, np.float32), np.asarray(1 / np.sqrt(hits), np.float32)

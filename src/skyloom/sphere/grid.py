"""The HEALPix grid, and the blocks of rings in which large maps are processed."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from math import isqrt
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from ducc0.healpix import Healpix_Base, vec2ang
from numpy.typing import NDArray

Array = NDArray[Any]
ARCMIN = np.pi / 10800
BLOCK_PIXELS = 2**18  # roughly how many pixels a thread works on at once
UNSEEN = -1.6375e30  # marks a blank pixel in a file
Part = TypeVar("Part")
Result = TypeVar("Result")


class Pixels(Protocol):
    """A map that can be read as `maps[:, start:stop]`, and so need not be in memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: tuple[slice, slice], /) -> Array: ...


class WritablePixels(Pixels, Protocol):
    """A map that can also be written, as `maps[:, start:stop] = values`."""

    def __setitem__(self, index: tuple[slice, slice], value: Array, /) -> None: ...


@dataclass(frozen=True)
class Rings:
    """Consecutive rings of a HEALPix grid.

    Attributes
    ----------
    index
        Their position among the rings of the grid.
    pixels
        The RING indices of their pixels.
    theta
        The colatitude of each ring.
    nphi
        The number of pixels on each ring.
    phi0
        The longitude of the first pixel of each ring.
    """

    index: slice
    pixels: slice
    theta: Array
    nphi: Array
    phi0: Array

    @property
    def layout(self) -> dict[str, Array]:
        """The keywords that describe to ducc0 an array that holds only these rings."""
        return {"nphi": self.nphi, "phi0": self.phi0, "ringstart": self.nphi.cumsum() - self.nphi}


class RingGrid(NamedTuple):
    """Rings of evenly spaced pixels from north to south, such as HEALPix rings or CAR rows.

    Every attribute has the shape (rings,).

    Attributes
    ----------
    colatitude
        The colatitude of the ring.
    first_longitude
        The longitude of its first pixel.
    step
        The change in longitude from one pixel to the next, which may be negative.
    first_pixel
        The index of its first pixel in the flattened map.
    length
        The number of its pixels.
    area
        The solid angle of one pixel, in steradians.
    """

    colatitude: Array
    first_longitude: Array
    step: Array
    first_pixel: Array
    length: Array
    area: Array


def nside_of(maps: Pixels) -> int:
    """Return the Nside of maps whose last axis is the pixels, as healpy's `get_nside`."""
    return isqrt(maps.shape[-1] // 12)


def pixel_area(nside: int) -> float:
    """Return the solid angle of a pixel in steradians, as healpy's `nside2pixarea`."""
    return np.pi / (3 * nside**2)


def is_nside(number: int) -> bool:
    """Return whether a number is a power of two."""
    return number > 0 and number & (number - 1) == 0


@cache
def healpix(nside: int, scheme: str = "RING") -> Any:
    """Return ducc0's object for a grid, which has `pix2ang`, `vec2pix`, `ring2nest` and so on."""
    return Healpix_Base(nside, scheme)


@cache
def _geometry(nside: int) -> dict[str, Array]:
    return healpix(nside).sht_info()


def rings(nside: int, start: int = 0, stop: int | None = None) -> Rings:
    """Return the rings `start:stop`, counted from the north pole. The default is all of them."""
    start, stop, _ = slice(start, stop).indices(4 * nside - 1)
    index = slice(start, stop)
    geometry = _geometry(nside)
    nphi = geometry["nphi"][index]
    first_pixels = geometry["ringstart"][index]
    pixels = slice(int(first_pixels[0]), int(first_pixels[-1] + nphi[-1]))
    return Rings(index, pixels, geometry["theta"][index], nphi, geometry["phi0"][index])


def rings_holding(nside: int, pixels: Array) -> Rings:
    """Return the smallest range of rings that holds some RING pixels, given in ascending order."""
    starts = _geometry(nside)["ringstart"].astype(np.int64)
    first, last = np.searchsorted(starts, pixels[[0, -1]], "right")
    return rings(nside, first - 1, last)


def ring_grid(nside: int) -> RingGrid:
    """Describe a HEALPix grid as a `RingGrid`."""
    whole = rings(nside)
    length = whole.nphi.astype(int)
    area = np.full(len(length), pixel_area(nside))
    first_pixel = length.cumsum() - length
    return RingGrid(whole.theta, whole.phi0, 2 * np.pi / length, first_pixel, length, area)


def blocks(nside: int) -> Iterator[Rings]:
    """Iterate over the rings from north to south, in blocks of about `BLOCK_PIXELS` pixels."""
    step = max(1, BLOCK_PIXELS // (4 * nside))
    for start in range(0, 4 * nside - 1, step):
        yield rings(nside, start, start + step)


def chunks(count: int, size: int = BLOCK_PIXELS) -> Iterator[slice]:
    """Iterate over slices of at most `size` elements that together cover `range(count)`."""
    for start in range(0, count, size):
        yield slice(start, min(start + size, count))


def in_threads(work: Callable[[Part], Result], parts: Iterable[Part], threads: int) -> list[Result]:
    """Apply `work` to each part in a pool of threads, and return the results in order.

    The parts run in parallel because NumPy, ducc0 and the numba kernels release the GIL.
    """
    if threads == 1:
        return list(map(work, parts))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))


def spin_parts(rows: int) -> list[tuple[slice, int]]:
    """Divide the rows of an I, QU or IQU map into slices, each paired with its spin of 0 or 2."""
    scalar = (slice(0, 1), 0)
    tensor = (slice(rows - 2, rows), 2)
    return {1: [scalar], 2: [tensor], 3: [scalar, tensor]}[rows]


def stokes_rows(rows: int) -> slice:
    """Return the rows of an IQU map to which a map of one, two or three rows corresponds."""
    return slice(1, 3) if rows == 2 else slice(0, rows)


def directions(nside: int) -> Array:
    """Return the unit vectors of the pixel centres, of shape (pixels, 3)."""
    return healpix(nside).pix2vec(np.arange(12 * nside**2))


def direction(longitude: Array | float, latitude: Array | float) -> Array:
    """Convert longitudes and latitudes in radians to unit vectors of shape (3, ...)."""
    across = np.cos(latitude)
    return np.array([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)])


def local_axes(longitude: Array | float, latitude: Array | float) -> tuple[Array, Array, Array]:
    """Return the unit vectors that point up, south and east, each of shape (3, ...)."""
    east = direction(longitude + np.pi / 2, 0 * latitude)
    return direction(longitude, latitude), direction(longitude, latitude - np.pi / 2), east


def nested_order(nside: int, pixels: slice) -> Array:
    """Return the RING index of each pixel in a range of NESTED pixels."""
    return healpix(nside).nest2ring(np.arange(pixels.start, pixels.stop))


def take(maps: Pixels, pixels: Array) -> Array:
    """Read scattered pixels from a map that need not be in memory.

    Parameters
    ----------
    maps
        Maps of shape (rows, pixels).
    pixels
        RING indices in any order, of shape (count,).

    Returns
    -------
    values
        `maps[:, pixels]` in float64, of shape (rows, count).
    """
    order = np.argsort(pixels)
    out = np.empty((maps.shape[0], len(pixels)))
    ascending = pixels[order]
    for part in chunks(maps.shape[1]):
        first, last = np.searchsorted(ascending, [part.start, part.stop])
        if first < last:
            out[:, order[first:last]] = maps[:, part][:, ascending[first:last] - part.start]
    return out


def tangent_plane(longitude: float, latitude: float, width: float, count: int) -> Array:
    """Return the points of a square gnomonic projection, with north up and east to the left.

    Parameters
    ----------
    longitude, latitude
        The centre of the projection, in radians.
    width
        The side of the square on the tangent plane, in radians at the centre.
    count
        The number of points along each side.

    Returns
    -------
    points
        The colatitude and longitude of each point, row by row, of shape (count^2, 2).
    """
    steps = np.linspace(width / 2, -width / 2, count)
    centre, south, east = local_axes(longitude, latitude)
    points = centre - steps[:, None, None] * south + steps[:, None] * east
    return vec2ang(points.reshape(-1, 3))

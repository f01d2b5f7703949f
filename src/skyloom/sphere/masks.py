"""Masks, their apodisation, and the pseudo-a_lm of masked maps.

A mask has the shape (pixels,). It is 1 or true where it keeps the sky, and 0 where it cuts it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ducc0.healpix import vec2ang

from skyloom.sphere.analysis import pixel_sums
from skyloom.sphere.grid import Array, direction, directions, healpix, nside_of, rings_holding
from skyloom.sphere.resample import filtered
from skyloom.sphere.rotation import rotation_matrix
from skyloom.sphere.synthesis import adjoint_synthesis
from skyloom.sphere.windows import FWHM_PER_SIGMA, smoothing_window


@dataclass(frozen=True)
class Disc:
    """An apodised disc on a HEALPix grid.

    Attributes
    ----------
    pixels
        The RING indices of its pixels, in ascending order.
    weight
        The value of the mask at each of those pixels.
    """

    pixels: Array
    weight: Array


def faintest_fraction(intensity: Array, fraction: float, fwhm: float, *, threads: int = 1) -> Array:
    """Select the faintest part of the sky.

    Parameters
    ----------
    intensity
        A map of shape (1, pixels).
    fraction
        The fraction of the sky to keep.
    fwhm
        The FWHM of the Gaussian by which the map is first smoothed, in radians.
    threads
        The number of threads to use.

    Returns
    -------
    keep
        A boolean map of shape (1, pixels).
    """
    smooth = filtered(intensity, smoothing_window(fwhm), threads=threads)
    return smooth <= np.quantile(smooth, fraction)


def between_declinations(nside: int, limits: Sequence[float]) -> Array:
    """Select the Galactic pixels between two declinations in degrees, as a boolean map."""
    _, _, celestial_pole = rotation_matrix("galactic", "equatorial")
    sine = directions(nside) @ celestial_pole
    low, high = np.sin(np.radians(sorted(limits)))
    return (low <= sine) & (sine <= high)


def within_discs(nside: int, centres: Sequence[Sequence[float]], radius: float) -> Array:
    """Select discs about Galactic (longitude, latitude), all in degrees, as a boolean map."""
    longitudes, latitudes = np.radians(centres).T
    cosines = directions(nside) @ direction(longitudes, latitudes)
    return (cosines >= np.cos(np.radians(min(radius, 180)))).any(axis=1)


def between_latitudes(nside: int, low: float, high: float) -> Array:
    """Select the pixels with low <= |b| < high in degrees, as a boolean map."""
    _, _, sine = np.abs(directions(nside)).T
    return (np.sin(np.radians(low)) <= sine) & (sine < np.sin(np.radians(high)))


def distance_to_cut(keep: Array, reach: float = np.inf) -> Array:
    """Compute the angular distance from each pixel to the nearest pixel that a mask cuts.

    Parameters
    ----------
    keep
        A boolean mask of shape (pixels,).
    reach
        Distances beyond this many radians may be given as pi, which is much faster.

    Returns
    -------
    distance
        Radians, of shape (pixels,). It is 0 inside the cut, and pi if nothing is cut.
    """
    from scipy.spatial import KDTree  # slow to import, and few jobs need it

    if keep.all():
        return np.full(len(keep), np.pi)
    nside = nside_of(keep)
    vectors = directions(nside)
    cut = np.flatnonzero(~keep)
    neighbours = healpix(nside).neighbors(cut)  # -1 where a pixel has only seven
    edge = cut[(keep[neighbours] & (neighbours >= 0)).any(axis=1)]
    chord = np.zeros(len(keep))
    tree = KDTree(vectors[edge], compact_nodes=False)
    chord[keep], _ = tree.query(vectors[keep], distance_upper_bound=reach)
    return 2 * np.arcsin(np.minimum(chord / 2, 1))


def gaussian_taper(distance: Array, fwhm: float) -> Array:
    """Apodise a mask with a Gaussian that is exactly zero at the edge of the cut.

        w = 1 - exp(-distance^2 / 2 sigma^2)

    Parameters
    ----------
    distance
        The distance to the cut, in radians.
    fwhm
        sigma sqrt(8 ln 2), in radians.

    Returns
    -------
    weight
        w, with the shape of `distance`.
    """
    return -np.expm1(-0.5 * (distance * FWHM_PER_SIGMA / fwhm) ** 2)


def cosine_ramp(position: Array) -> Array:
    """Return sin^2(pi x / 2) for a position x between 0 and 1, with 0 below and 1 above that."""
    return np.sin(np.pi / 2 * np.clip(position, 0, 1)) ** 2


def discs(nside: int, centres: Array, radius: float, taper: float) -> Iterator[Disc]:
    """Make discs that are apodised inward from their edges.

    Parameters
    ----------
    nside
        The HEALPix resolution.
    centres
        Unit vectors of shape (discs, 3).
    radius
        The radius of each disc, in radians.
    taper
        The FWHM of the `gaussian_taper`, in radians.

    Yields
    ------
    disc
        The disc about each centre.
    """
    grid = healpix(nside)
    for centre in centres:
        runs = grid.query_disc(vec2ang(centre), radius)
        pixels = np.concatenate([np.arange(start, stop) for start, stop in runs])
        distance = radius - np.arccos(np.minimum(grid.pix2vec(pixels) @ centre, 1))
        yield Disc(pixels, gaussian_taper(distance, taper))


def disc_alm(maps: Array, disc: Disc, lmax: int, *, threads: int = 1) -> Array:
    """Compute the pseudo-a_lm of maps in a disc, transforming only the rings that it crosses.

    The maps are multiplied by w / sqrt(<w^2>), where w is the disc's weight and the mean is over
    the whole sky. Their spectra therefore need no correction for the sky fraction.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels).
    disc
        A disc on the same grid.
    lmax
        The highest multipole to compute.
    threads
        The number of threads to use.

    Returns
    -------
    alm
        Coefficients of shape (rows, modes).
    """
    band = rings_holding(nside_of(maps), disc.pixels)
    weighted = np.zeros((len(maps), band.pixels.stop - band.pixels.start))
    weighted[:, disc.pixels - band.pixels.start] = maps[:, disc.pixels] * disc.weight
    alm = adjoint_synthesis(weighted, band, lmax, threads=threads)
    return alm * 4 * np.pi / np.sqrt(maps.shape[1] * (disc.weight**2).sum())


def masked_alm(maps: Array, mask: Array, lmax: int, *, threads: int = 1) -> Array:
    """Compute the pseudo-a_lm of masked maps.

    The weighted mean of I is subtracted, and the maps are multiplied by w / sqrt(<w^2>). Their
    spectra therefore need no correction for the sky fraction. Mode coupling is not corrected.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels).
    mask
        The weight w, of shape (pixels,).
    lmax
        The highest multipole to compute.
    threads
        The number of threads to use.

    Returns
    -------
    alm
        Coefficients of shape (rows, modes).
    """
    values = maps.astype(float)
    has_intensity = len(maps) != 2
    if has_intensity:
        values[0] -= np.average(values[0], weights=mask)
    values *= mask / np.sqrt(np.mean(mask**2))
    return pixel_sums(values, lmax, threads=threads)


def adjacency(nside: int) -> Any:
    """Return a sparse boolean matrix that links each pixel to itself and to its neighbours."""
    from scipy.sparse import csr_array

    pixels = np.arange(12 * nside**2)
    around = np.c_[pixels, healpix(nside).neighbors(pixels)]
    row, place = np.nonzero(around >= 0)
    return csr_array((np.ones(len(row), bool), (row, around[row, place])))

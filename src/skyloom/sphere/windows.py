"""Beams, pixel windows and tapers in harmonic space, and the profiles of beams in real space."""

from dataclasses import dataclass
from functools import cache
from math import erfc
from typing import NamedTuple

import numpy as np

from skyloom.sphere.grid import Array, healpix, rings
from skyloom.sphere.synthesis import zonal_profile

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))
NEGLIGIBLE = 1e-8
SUBPIXELS = 8  # along the side of a pixel
NODES = 8192
GAUSSIAN_SIGMAS = 5
EDGE_SIGMAS = 4  # from the middle of a core's soft edge to either of its ends
WIDEST = 3.0  # radians; at the antipode, polarisation has no direction
LOST_FLUX = 2e-3  # the fraction of a measured beam that may lie outside its radius


def gaussian_beam(fwhm: float, lmax: int) -> Array:
    """Compute the window function of a Gaussian beam, as healpy's `gauss_beam`.

        b_ell = exp(-(ell (ell + 1) - spin^2) sigma^2 / 2)

    Parameters
    ----------
    fwhm
        sigma sqrt(8 ln 2), in radians.
    lmax
        The highest multipole.

    Returns
    -------
    window
        b_ell for T, E and B, of shape (3, lmax + 1).
    """
    return np.exp(-0.5 * (fwhm / FWHM_PER_SIGMA) ** 2 * _laplacian(lmax))


def gaussian_reach(fwhm: float) -> int:
    """Return the multipole at which a Gaussian beam, of FWHM in radians, falls to `NEGLIGIBLE`."""
    return int(np.sqrt(-2 * np.log(NEGLIGIBLE)) * FWHM_PER_SIGMA / fwhm) + 2


def smoothing_window(fwhm: float, rows: int = 1) -> Array:
    """Return the first `rows` rows of a `gaussian_beam` that ends at its `gaussian_reach`."""
    return gaussian_beam(fwhm, gaussian_reach(fwhm))[:rows]


def angular_profile(window: Array, cosine: Array) -> Array:
    """Transform a window to a kernel, or a spectrum to a correlation function.

        w(theta) = sum_ell (2 ell + 1) w_ell P_ell(cos theta) / 4 pi

    This is healpy's `bl2beam`, but it takes cosines rather than angles.

    Parameters
    ----------
    window
        w_ell, of shape (multipoles,).
    cosine
        cos(theta), of any shape.

    Returns
    -------
    profile
        w(theta), with the shape of `cosine`.
    """
    modes = (2 * np.arange(len(window)) + 1) / (4 * np.pi)
    return np.polynomial.legendre.legval(cosine, modes * window)


def pixel_separations(nside: int) -> tuple[Array, Array]:
    """Compute the separations of points within a pixel, for each distinct shape of pixel.

    Parameters
    ----------
    nside
        The HEALPix resolution.

    Returns
    -------
    separation
        sin^2(gamma / 2), where gamma is the angle between two subpixels, of shape (shapes,
        subpixels, subpixels).
    shape_weights
        The relative number of pixels of each shape, of shape (shapes,).
    """
    shape_nside = min(nside, 16)  # finer grids have nearly the same shapes
    # One quadrant of the northern hemisphere holds every shape.
    north = rings(shape_nside, 0, 2 * shape_nside)
    starts = north.layout["ringstart"].astype(int)
    counts = north.nphi.astype(int) // 4
    pixels = np.concatenate([start + np.arange(n) for start, n in zip(starts, counts, strict=True)])
    on_equator = pixels >= starts[-1]
    shape_weights = np.where(on_equator, 0.5, 1.0)

    nested = healpix(shape_nside).ring2nest(pixels)
    children = nested[:, None] * SUBPIXELS**2 + np.arange(SUBPIXELS**2)
    points = healpix(shape_nside * SUBPIXELS, "NEST").pix2vec(children)
    separation = (1 - points @ points.transpose(0, 2, 1)) / 2
    return separation * (shape_nside / nside) ** 2, shape_weights


def pixel_window(nside: int, lmax: int) -> Array:
    """Compute the pixel window function from the shapes of the pixels, as healpy's `pixwin`.

    Its square is the mean of P_ell(cos gamma) over pairs of points in the same pixel, which is
    summed as a power series in sin^2(gamma / 2).

    Parameters
    ----------
    nside
        The HEALPix resolution.
    lmax
        The highest multipole. The result is valid up to 4 Nside.

    Returns
    -------
    window
        w_ell for T, E and B, of shape (3, lmax + 1).
    """
    laplacian = _laplacian(lmax)
    term = np.ones_like(laplacian)
    squared = np.ones_like(laplacian)
    for k, moment in enumerate(_separation_moments(nside), start=1):
        term *= -(laplacian - k * (k - 1)) / k**2
        squared += term * moment
    return np.sqrt(np.maximum(squared, 0))


@cache  # They take a tenth of a second, and every map with a pixel window asks for them.
def _separation_moments(nside: int) -> tuple[float, ...]:
    """Return the means of the first 24 powers of sin^2(gamma / 2) within a pixel."""
    separation, shape_weights = pixel_separations(nside)
    separation /= 1 - SUBPIXELS**-2  # a lattice has a smaller variance than the area it samples
    power = separation.copy()
    moments = []
    for _ in range(24):
        moments.append(np.average(power.mean(axis=(1, 2)), weights=shape_weights))
        power *= separation
    return tuple(moments)


@dataclass(frozen=True)
class Taper:
    """A smooth cut-off in multipole. A sharp one would make bright features ring over the sky.

        w_ell = cos(pi x^1.25 / 2)^1.5,  x = (ell - start) / (end - start)

    Like cos^2, this is flat at both ends. It keeps more power than cos^2, so a map is closer to the
    mean of the sky over each pixel.

    Attributes
    ----------
    start
        The last multipole at which the window is 1.
    end
        The first multipole at which it is 0.
    """

    start: int
    end: int

    def window(self, lmax: int) -> Array:
        """Return w_ell, of shape (lmax + 1,)."""
        x = (np.arange(lmax + 1) - self.start) / max(self.end - self.start, 1)
        falling = np.cos(np.pi / 2 * x.clip(0, 1) ** 1.25) ** 1.5
        return np.where(x < 1, falling, 0)


class Profile(NamedTuple):
    """A circular beam as a function of the angular distance r from its centre.

    Attributes
    ----------
    radius
        The distance at which it is cut off, in radians. It is zero for a delta function.
    values
        The beams of I and of P in 1/sr, of shape (nodes, 2). The nodes are evenly spaced in sin(r /
        2), and the last but one is at `radius`.
    """

    radius: float
    values: Array


def gaussian_radius(fwhm: float) -> float:
    """Return the radius at which a Gaussian profile is cut off. Both angles are in radians."""
    return float(min(GAUSSIAN_SIGMAS * fwhm / FWHM_PER_SIGMA, WIDEST))


def gaussian_profile(fwhm: float) -> Profile:
    """Return the profile exp(-r^2 / 2 sigma^2) / (2 pi sigma^2) for an FWHM in radians."""
    if not fwhm:
        return Profile(0.0, np.zeros((2, 2)))
    sigma = fwhm / FWHM_PER_SIGMA
    radius = gaussian_radius(fwhm)
    values = np.exp(-0.5 * (_distances(radius) / sigma) ** 2) / (2 * np.pi * sigma**2)
    return Profile(radius, np.c_[values, values])


def window_radius(window: Array) -> float:
    """Find the radius that encloses all but `LOST_FLUX` of a beam.

    Parameters
    ----------
    window
        b_ell, of shape (multipoles,), with b_0 = 1.

    Returns
    -------
    radius
        The radius in radians.
    """
    # The integral of (2 ell + 1) P_ell from x to 1 is P_(ell - 1) - P_(ell + 1), with P_-1 = 1.
    padded = np.pad(window, (1, 2))
    series = (padded[2:] - padded[:-2]) / 2
    series[0] += window[0] / 2
    distances = np.geomspace(1 / len(window), WIDEST, 400)
    enclosed = _kernel(4 * np.pi * series / (2 * np.arange(len(series)) + 1), distances)
    return float(distances[enclosed >= 1 - LOST_FLUX].min(initial=WIDEST))


def window_profile(windows: Array) -> Profile:
    """Compute the profile of a beam from its window functions, out to `window_radius`.

        b(r) = sum_ell (2 ell + 1) b_ell P_ell(cos r) / 4 pi

    Parameters
    ----------
    windows
        b_ell for I and for P, of shape (2, multipoles), with b_0 = 1.

    Returns
    -------
    profile
        The tabulated profile.
    """
    radius = window_radius(windows[0])
    return Profile(radius, np.column_stack([_kernel(each, _distances(radius)) for each in windows]))


def core_radius(lmax: int) -> float:
    """Return the radius, in radians, of the core that is left when `wings` end at `lmax`."""
    return min(2 * EDGE_SIGMAS**2 / lmax, WIDEST)


def wings(window: Array, lmax: int) -> Array:
    """Separate the outer part of a beam from its core.

    The core is removed with an edge so smooth that the wings are band-limited. They can then be
    applied in harmonic space, and only the compact core has to be painted.

    Parameters
    ----------
    window
        b_ell of the whole beam, of shape (multipoles,).
    lmax
        The band limit of the wings.

    Returns
    -------
    window
        b_ell of the wings, of shape (lmax + 1,).
    """
    radius = core_radius(lmax)
    nodes, weights = np.polynomial.legendre.leggauss(int(len(window) * radius / 2) + 64)
    distances = radius * (nodes + 1) / 2
    sigmas = (distances - radius / 2) * lmax / EDGE_SIGMAS
    core_weight = np.array([erfc(each / np.sqrt(2)) / 2 for each in sigmas])
    inner = core_weight * _kernel(window, distances) * np.pi * np.sin(distances) * radius * weights
    whole = np.pad(window, (0, lmax))[: lmax + 1]
    return whole - inner @ np.polynomial.legendre.legvander(np.cos(distances), lmax)


def _laplacian(lmax: int) -> Array:
    """Return ell (ell + 1) - spin^2 for T, E and B, on which a narrow kernel's window depends."""
    ell = np.arange(lmax + 1.0)
    return np.maximum(ell * (ell + 1) - np.array([[0], [4], [4]]), 0)


def _kernel(window: Array, distances: Array) -> Array:
    """Do as `angular_profile` at angles, which are more precise than cosines in a narrow beam."""
    norm = np.sqrt((2 * np.arange(len(window)) + 1) / (4 * np.pi))
    return zonal_profile(window * norm, distances)


def _distances(radius: float) -> Array:
    """Return the distances of a profile's nodes, which are evenly spaced in sin(r / 2)."""
    return 2 * np.arcsin(np.sin(radius / 2) * np.arange(NODES) / (NODES - 2))

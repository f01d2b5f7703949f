"""Galactic masks, and spectra under them.

They follow section 5.2 of the Pan-Experiment Galactic Science Group (2025).
"""

import numpy as np

from skyloom.spectra.bins import Bins
from skyloom.sphere.alm import cross_spectra, d_ell_factor, lmax_of
from skyloom.sphere.grid import Array, directions, nside_of
from skyloom.sphere.masks import cosine_ramp, distance_to_cut, faintest_fraction, gaussian_taper
from skyloom.sphere.resample import filtered
from skyloom.sphere.windows import smoothing_window

DUST_PERCENTS = (20, 40, 60, 70, 80)
DUST_TAPER = np.radians(2)
DUST_SMOOTHING = np.radians(10)
# For each percentage of the sky: the latitude cut, and the length of the cosine taper, in degrees.
SYNCHROTRON_CUTS = {20: (10, 6), 40: (10, 5), 60: (8, 3), 80: (4, 2)}
SYNCHROTRON_SMOOTHING = np.radians(8.5)
PAIRS = {"TT": (0, 0), "EE": (1, 1), "BB": (2, 2), "TE": (0, 1)}


def dust_taper(nside: int) -> float:
    """Return Planck's taper of 2 degrees in radians, or ten pixels if the grid is coarse."""
    return max(DUST_TAPER, 10 * np.sqrt(np.pi / 3) / nside)


def tapered(keep: Array, fwhm: float) -> Array:
    """Apodise a boolean mask, so that it rises from its edge as a Gaussian of `fwhm` radians."""
    return gaussian_taper(distance_to_cut(keep, reach=3 * fwhm), fwhm)  # 1 - 1e-11 at that reach


def faintest_dust(intensity: Array, percent: int) -> Array:
    """Select the faintest `percent` of a smoothed intensity map of shape (1, pixels).

    The boolean mask replaces Planck's, with which it agrees on 97% of the sky or more.
    """
    return faintest_fraction(intensity, percent / 100, DUST_SMOOTHING)[0]


def faintest_synchrotron(stokes: Array, percent: int) -> Array:
    """Make a tapered mask of the least polarised `percent` of the sky, outside a latitude cut.

    `stokes` is I, Q and U, of shape (3, pixels), and the mask has the shape (pixels,).
    """
    cut, taper = np.radians(SYNCHROTRON_CUTS[percent])
    _, q, u = stokes
    smooth = filtered(np.hypot(q, u)[None], smoothing_window(SYNCHROTRON_SMOOTHING))[0]
    in_plane = np.abs(directions(nside_of(stokes))[:, 2]) < np.sin(cut)
    smooth[in_plane] = smooth.max() + 1
    distance = distance_to_cut(smooth <= np.percentile(smooth, percent), reach=taper)
    return cosine_ramp(distance / taper)


def logarithmic_bins(lmax: int) -> Bins:
    """Make bins whose edges are all even, so that no bin favours the even multipoles."""
    return Bins(tuple(np.unique(2 * np.geomspace(2, lmax // 2, 18).astype(int)).tolist()))


def d_ell(first: Array, second: Array) -> Array:
    """Compute D_ell = ell (ell + 1) C_ell / 2 pi between two sets of a_lm.

    The result has the shape (rows, rows, lmax + 1). It is symmetric in the two sets, as the
    cross-spectrum of data splits should be.
    """
    cl = cross_spectra(first, second)
    return (cl + cl.swapaxes(0, 1)) / 2 * d_ell_factor(lmax_of(first))

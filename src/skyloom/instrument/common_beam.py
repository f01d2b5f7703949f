"""Bringing channels to one resolution, and what that does to their noise."""

from dataclasses import dataclass

import numpy as np

from skyloom.instrument.channel import Beam
from skyloom.sphere.alm import apply_window, resized
from skyloom.sphere.analysis import QUADRATURE_LIMIT, analyse, band_limit
from skyloom.sphere.grid import ARCMIN, Array, nside_of, stokes_rows
from skyloom.sphere.resample import filtered, resample
from skyloom.sphere.windows import (
    NEGLIGIBLE,
    SUBPIXELS,
    Taper,
    angular_profile,
    pixel_separations,
    pixel_window,
)


@dataclass(frozen=True)
class Rebeaming:
    """From a map's own window to a Gaussian beam, which may end in a taper."""

    own: Beam
    fwhm: float
    """In arcmin."""
    pixel_nside: int | None = None
    """Set if the map has a pixel window."""
    own_taper: Taper | None = None
    taper: Taper | None = None

    def window(self, lmax: int) -> Array:
        """The new window over the old, of shape (3, lmax + 1)."""
        if self.own.table is None:  # two Gaussians may each underflow where their ratio does not
            ratio = Beam(np.sqrt(max(self.fwhm**2 - self.own.fwhm**2, 0))).window(lmax)
        else:
            ratio = _divide(Beam(self.fwhm).window(lmax), self.own.window(lmax))
        if self.pixel_nside:
            ratio /= pixel_window(self.pixel_nside, lmax)
        if self.own_taper == self.taper:
            return ratio
        if self.taper:
            ratio *= self.taper.window(lmax)
        return _divide(ratio, self.own_taper.window(lmax)) if self.own_taper else ratio

    def alm(self, maps: Array, lmax: int, *, threads: int = 1) -> Array:
        # Near a grid's limit, the multipoles that are left out would leak into the others.
        nside = nside_of(maps)
        reach = lmax if lmax <= QUADRATURE_LIMIT * nside else band_limit(nside)
        alm = resized(analyse(maps.astype(float), reach, threads=threads).alm, lmax)
        return apply_window(alm, self.window(lmax)[stokes_rows(len(alm))])

    def maps(self, maps: Array, nside: int, *, via: int | None = None, threads: int = 1) -> Array:
        """Smooth maps onto their own grid, or that of Nside `via`, and average them to `nside`."""
        window = self.window(band_limit(nside_of(maps)) + 1)[stokes_rows(len(maps))]
        if not (window == 1).all():
            # A Gaussian hides what leaks into its last multipoles, but a taper does not.
            if not self.taper:
                reach = np.flatnonzero(window.max(axis=0) > NEGLIGIBLE)[-1]
                window = window[:, : reach + 2]
            maps = filtered(maps, window, nside=via, threads=threads)
        return resample(maps, nside, threads=threads)

    def pixel_noise(self, nside: int, redness: Array | None = None) -> float:
        """The rms in a pixel of `maps`, for white noise of 1 uK arcmin on a fine grid.

        `redness` is the red noise's power over the white's, as far as there is any.
        """
        separation, share = pixel_separations(nside)
        # As many modes as there are subpixels.
        window = self.window(round(12**0.5 * SUBPIXELS * nside) - 1)[0]
        power = window**2
        if redness is not None:
            shared = slice(min(len(redness), len(power)))
            power[shared] *= 1 + redness[shared]
        angles = np.linspace(0, 2 * np.arcsin(np.sqrt(separation.max())), 512)
        correlation = angular_profile(power, np.cos(angles))
        means = np.interp(separation, np.sin(angles / 2) ** 2, correlation).mean(axis=(1, 2))
        return ARCMIN * float(np.sqrt(np.average(means, weights=share)))


def _divide(new: Array, old: Array) -> Array:
    """Zero where the old window has left nothing to scale."""
    return new / np.where(old > NEGLIGIBLE, old, np.inf)

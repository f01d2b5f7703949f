"""BB in the BICEP/Keck field.

This follows section 5.2.4 of the Pan-Experiment Galactic Science Group (2025).
BK18 is the analysis of that field by Ade et al. (2021).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skyloom.emission.laws import modified_blackbody
from skyloom.emission.units import rj_per_cmb
from skyloom.spectra.bins import Bins
from skyloom.spectra.coupling import binned_coupling
from skyloom.spectra.pseudo import MaskedAnalysis, binned_spectra
from skyloom.spectra.weights import weights_and_power
from skyloom.sphere.alm import apply_window, d_ell_factor
from skyloom.sphere.analysis import band_limit, pixel_sums
from skyloom.sphere.gaussian import draw_alm
from skyloom.sphere.grid import Array, directions
from skyloom.sphere.masks import cosine_ramp
from skyloom.sphere.rotation import rotate, rotation_matrix
from skyloom.sphere.synthesis import synthesise

EDGES = range(20, 336, 35)  # the nine science bins
DECLINATION = np.radians(-57.5)  # of the field's centre, at right ascension 0
HALF_WIDTHS = np.radians([55, 15])  # in right ascension and in declination
AMPLITUDE = 4.4  # BK18's dust: D_80 in uK_CMB^2 at 353 GHz
SLOPE = -0.66  # of its D_ell
SYNCHROTRON_LIMIT = 1.4  # on D_80 at 23 GHz
FINEST_NSIDE = 256  # it resolves all the bins
SIMULATIONS = 24  # on which a map-maker's suppression of power is calibrated


def bk18_dust(ell: Array, frequency: float = 353) -> Array:
    """Evaluate the BB spectrum of BK18's maximum-likelihood dust model at a frequency in GHz.

    It is D_ell = 4.4 (ell / 80)^-0.66 uK_CMB^2 at 353 GHz, scaled as a modified blackbody with
    beta = 1.5 and T = 19.6 K.
    """
    gain_rj = modified_blackbody(np.array(frequency), 353, 1.5, 19.6)
    gain = gain_rj * rj_per_cmb(353) / rj_per_cmb(frequency)
    return AMPLITUDE * (ell / 80) ** SLOPE * gain**2


@dataclass(frozen=True)
class Field:
    """The field on a Galactic grid, with or without a map-maker's filtering."""

    nside: int
    observe: Callable[[Array], Array] | None = None
    """Filters Q and U, on an equatorial grid of `observed_nside`, as the map-maker does."""
    observed_nside: int = 0
    threads: int = 1

    @cached_property
    def lmax(self) -> int:
        """The highest multipole that the sky's grid and that of the observation both resolve."""
        return band_limit(min(self.nside, FINEST_NSIDE, self.observed_nside or self.nside))

    @cached_property
    def bins(self) -> Bins:
        """The bins that end before the taper at `lmax` begins."""
        return Bins(tuple(edge for edge in EDGES if edge <= 0.85 * self.lmax))

    @cached_property
    def windows(self) -> tuple[Array, Array]:
        """The apodised field, and a wider window that is 1 all over it."""
        x, y, z = rotation_matrix("galactic", "equatorial") @ directions(self.nside).T
        # From the centre in right ascension and in declination, in half widths.
        offset = np.abs([np.arctan2(y, x), np.arcsin(z) - DECLINATION]) / HALF_WIDTHS[:, None]

        def window(flat: float, end: float) -> Array:
            return cosine_ramp((end - offset) / (end - flat)).prod(axis=0)

        return window(flat=0.3, end=1), window(flat=1.15, end=1.6)

    def bandpowers(self, polarisation: Array) -> Array:
        """Measure BB, corrected for the power that the window and the filtering remove.

        Parameters
        ----------
        polarisation
            Galactic Q and U, of shape (2, pixels).

        Returns
        -------
        D_ell in each bin, in the square of the maps' unit.
        """
        return self.raw_bandpowers(self._reobserved(polarisation)) / self._suppression

    def raw_bandpowers(self, polarisation: Array) -> Array:
        """Measure the masked D_ell of pure B in each bin, from Q and U of shape (2, pixels)."""
        return binned_spectra(self._analysis(polarisation)[None], self.bins)[0, 1, 0, 1]

    def _reobserved(self, polarisation: Array) -> Array:
        """Take the field to any map-maker's grid, filter it, and bring it back."""
        if not self.observe:
            return polarisation
        _, surround = self.windows
        alm = pixel_sums(polarisation * surround, self.lmax, threads=self.threads)
        # A sharp end would make the map ring.
        apply_window(alm, cosine_ramp((1 - np.arange(self.lmax + 1) / self.lmax) / 0.15))
        alm = rotate(alm, "galactic", "equatorial")
        alm = pixel_sums(self.observe(synthesise(alm, self.observed_nside)), self.lmax)
        return synthesise(rotate(alm, "equatorial", "galactic"), self.nside, threads=self.threads)

    @cached_property
    def model(self) -> Array:
        """BK18's dust at 353 GHz in each bin."""
        return self.bins.mean(bk18_dust(np.maximum(np.arange(self.lmax + 1), 1)))

    @cached_property
    def _suppression(self) -> Array:
        """The fraction of BB that is recovered from Gaussian skies with EE = 2 BB."""
        bb = np.r_[0, 0, bk18_dust(np.arange(2, self.lmax + 1)) / d_ell_factor(self.lmax)[2:]]
        _, power = self._weights_and_power
        coupling = binned_coupling(power, self.bins, "EB", True, self.lmax)
        windowed = coupling[1, 1, :, 1, 1] @ bb / self.model
        if not self.observe:
            return windowed
        # The same skies are measured with and without filtering, so their sample variance cancels.
        covariance = np.diag([2.0, 1.0])[..., None] * bb
        filtered, unfiltered = np.zeros((2, len(windowed)))
        for seed in range(SIMULATIONS):
            alm = draw_alm(covariance, self.lmax, seed, "BK18")
            sky = synthesise(alm, self.nside, threads=self.threads)
            filtered += self.raw_bandpowers(self._reobserved(sky))
            unfiltered += self.raw_bandpowers(sky)
        return windowed * filtered / unfiltered

    @cached_property
    def _weights_and_power(self) -> tuple[Array, Array]:
        return weights_and_power(self.windows[0], is_pure=True, threads=self.threads)

    @cached_property
    def _analysis(self) -> MaskedAnalysis:
        return MaskedAnalysis(self._weights_and_power[0], "EB", self.bins.lmax, self.threads)

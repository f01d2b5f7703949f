"""Masks and weights for B modes, and the spectra under them.

E and B are ambiguous on part of the sky. But chi, the second derivative of Q and U with the
coefficients sqrt((ell + 2)! / (ell - 2)!) B_lm, is a local quantity. Weighting chi instead of Q and
U therefore leaks no E into B. This pure estimator of B needs only scalar transforms.
"""

from dataclasses import dataclass

import numpy as np

from skyloom.spectra.coupling import scalar_coupling
from skyloom.spectra.weights import sky_fraction
from skyloom.sphere.alm import apply_window, auto_spectra, lmax_of, spin_2_factor
from skyloom.sphere.analysis import QUADRATURE_LIMIT, pixel_sums
from skyloom.sphere.grid import Array, nside_of
from skyloom.sphere.masks import cosine_ramp, distance_to_cut, masked_alm
from skyloom.sphere.resample import filtered
from skyloom.sphere.synthesis import synthesise, synthesise_scalars
from skyloom.sphere.windows import smoothing_window

GUARD = 20  # the multipoles below the band limit that ringing from the survey's edge corrupts
MARGIN = 1.5  # the width of the border that smoothing spoils, in FWHM of the common beam
TAPER = np.radians(10)
WEIGHT_SMOOTHING = np.radians(3)
BRIGHTNESS_SMOOTHING = np.radians(5)


@dataclass(frozen=True)
class View:
    """The sky and the multipoles that a telescope sees: by default, all of them at one depth."""

    ell_min: int = 2
    weight: Array | None = None
    """The apodised Galactic mask of a partial survey, of shape (pixels,)."""
    variance: Array | None = None
    """The noise variance relative to that at the mean hits, of shape (channels, pixels)."""

    @property
    def fsky(self) -> float:
        """The fraction of the sky's modes that are observed."""
        return 1.0 if self.weight is None else sky_fraction(self.weight)

    def seen(self, alm: Array) -> Array:
        """Apply the weight w to chi, and remove the multipoles below `ell_min`.

        Parameters
        ----------
        alm
            The E or the B modes of some fields, of shape (rows, modes).

        Returns
        -------
        Array
            Coefficients of the same shape and unit. They are divided by sqrt(<w^2>), so that they
            have the power that the fields have on the whole sky.
        """
        lmax = lmax_of(alm)
        kept = np.arange(lmax + 1) >= self.ell_min
        if self.weight is None:
            return apply_window(alm.copy(), 1.0 * kept)
        factor = spin_2_factor(lmax)
        chi = synthesise_scalars(apply_window(alm.astype(complex), factor), nside_of(self.weight))
        chi *= self.weight / np.sqrt(np.mean(self.weight**2))
        sums = np.concatenate([pixel_sums(row[None], lmax) for row in chi])
        return apply_window(sums, kept / np.maximum(factor, 1))

    def uneven(self, e_modes: Array, b_modes: Array) -> Array:
        """Scale the Q and U of isotropic noise by sqrt(`variance`), and return the B modes.

        The arguments and the result all have the shape (channels, modes).
        """
        assert self.variance is not None
        scaled = []
        for e, b, variance in zip(e_modes, b_modes, self.variance, strict=True):
            stokes = synthesise(np.array([e, b], np.complex64), nside_of(variance))
            stokes *= np.sqrt(variance)
            scaled.append(pixel_sums(stokes, lmax_of(b_modes))[1])
        return np.array(scaled, complex)


def grid_for(lmax: int) -> int:
    """Return the smallest Nside at which pixel sums are accurate up to `lmax`."""
    return 2 ** int(np.ceil(np.log2(lmax / QUADRATURE_LIMIT)))


def margin(fwhm: float) -> float:
    """Return the width in radians of the border that a beam of `fwhm` arcmin spoils."""
    return MARGIN * np.radians(fwhm / 60)


def smooth_weight(distance: Array, mask: Array, variance: Array, fwhm: float) -> Array:
    """Make the apodised weight of a partial survey.

    The weight is proportional to 1 / (lensing + noise), with the two taken to be equal at the mean
    hits. It is zero near the edge of the survey, and rises over `TAPER`.

    Parameters
    ----------
    distance
        The distance to the unobserved sky in radians, of shape (pixels,).
    mask
        The Galactic mask, from 0 to 1, of the same shape.
    variance
        The noise variance relative to that at the mean hits, of the same shape.
    fwhm
        The common beam, in arcmin.

    Returns
    -------
    Array
        The weight, of shape (pixels,) and with an arbitrary normalisation.
    """
    inside = np.minimum(distance - margin(fwhm) - WEIGHT_SMOOTHING / 2, distance_to_cut(mask > 0))
    weight = mask * cosine_ramp(inside / TAPER) / (1 + variance)
    # A kink would carry the power of chi, which rises steeply, down to the lowest multipoles.
    (smooth,) = filtered(weight[None], smoothing_window(WEIGHT_SMOOTHING))
    return np.maximum(smooth, 0)


def faintest_sky(alm: Array, observed: Array, fraction: float) -> Array:
    """Select the faintest part of the observed sky, by its smoothed I, or by P if it has no I.

    Parameters
    ----------
    alm
        T, E and B of a foreground, of shape (3, modes).
    observed
        A map that is 1 on the observed sky and 0 elsewhere, of shape (pixels,).
    fraction
        The fraction of the observed sky to keep.

    Returns
    -------
    Array
        A boolean mask of shape (pixels,), which is meaningful on the observed sky.
    """
    i, q, u = synthesise(alm, nside_of(observed))
    unsmoothed = i if i.any() else np.hypot(q, u)
    brightness, cover = (
        filtered((each * observed)[None], smoothing_window(BRIGHTNESS_SMOOTHING))[0]
        for each in (unsmoothed, 1.0)
    )
    brightness /= np.maximum(cover, 0.1)
    return brightness <= np.quantile(brightness[observed > 0], fraction)


def masked_spectra(alm: Array, masks: Array, beam: Array) -> Array:
    """Estimate the spectra of scalar fields as pseudo-C_ell / (f_sky b_ell^2).

    Parameters
    ----------
    alm
        The fields, of shape (rows, modes).
    masks
        The masks, of shape (masks, pixels).
    beam
        The beam b_ell of the fields, of shape (multipoles,).

    Returns
    -------
    Array
        C_ell in the square of the fields' unit, of shape (masks, rows, multipoles).
    """
    maps = [synthesise(row[None], nside_of(masks)) for row in alm]
    spectra = []
    for mask in masks:
        masked = np.concatenate([masked_alm(each, mask, lmax_of(alm)) for each in maps])
        spectra.append(auto_spectra(masked))
    return np.array(spectra) / beam**2


def coupling(mask: Array, beam: Array, is_pure: bool) -> Array:
    """Compute the mode-coupling matrix of Hivon et al. (2002) for a scalar field.

    Parameters
    ----------
    mask
        The mask or the weight, of shape (pixels,).
    beam
        The beam b_ell, of shape (multipoles,).
    is_pure
        Whether the mask multiplies chi, as in `View.seen`, or the map of B, as in `masked_spectra`.

    Returns
    -------
    Array
        The matrix M, of shape (multipoles, multipoles), for which the estimated spectrum has the
        mean sum_l' M_ll' C_l'. Neither spectrum includes the beam.
    """
    lmax = len(beam) - 1
    mask_lmax = min(2 * lmax, 3 * nside_of(mask))
    (power,) = auto_spectra(pixel_sums(mask[None].astype(float), mask_lmax))
    matrix = scalar_coupling(power, lmax) / np.mean(mask**2)
    window = beam * np.maximum(spin_2_factor(lmax), 1) if is_pure else beam
    return matrix * (window / window[:, None]) ** 2

"""WMAP's internal linear combination in regions, and the zero levels (Gold et al. 2009).

Maps are in uK_CMB, of shape (bands, pixels), from K to W.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skyloom.errors import InputError
from skyloom.separation.ilc.needlets import ilc_weights
from skyloom.separation.wmap.kq_masks import kq_mask
from skyloom.separation.wmap.wmap_choices import K, Q
from skyloom.sphere.gaussian import draw_alm
from skyloom.sphere.grid import Array, directions, in_threads, nside_of
from skyloom.sphere.resample import filtered, resample_as_scalars
from skyloom.sphere.synthesis import synthesise_scalars
from skyloom.sphere.windows import smoothing_window

MAX_REGIONS = 24  # float32 holds that many bits
SLAB_LATITUDE = np.radians(-15)  # the slab is fitted south of it
SLAB_BINS = 30
LEVELLING_PASSES = 4


@dataclass(frozen=True)
class Regions:
    """The parts of the sky that each have ILC weights of their own."""

    fitted: list[Array]
    """The pixels on which each region's weights are found."""
    fractions: Array
    """The weight of each region in each pixel, of shape (regions, pixels). They sum to 1."""

    @classmethod
    def from_maps(cls, bits: Array, numbers: Array, nside: int, blending: float) -> Self:
        """Read the regions from the two columns of WMAP's file.

        Parameters
        ----------
        bits
            A map whose bit n is set where the weights of region n are fitted.
        numbers
            A map of the region whose weights are applied in each pixel.
        blending
            The FWHM by which the borders are smoothed, in radians.
        """
        values = np.array([bits, numbers])
        if (values % 1).any() or values.min() < 0 or numbers.max() >= MAX_REGIONS:
            raise InputError(
                "the file of ILC regions needs two columns of non-negative integers: the bit mask "
                "and the region numbers"
            )
        fitted = []
        fractions = []
        for region in range(int(numbers.max()) + 1):
            marks = np.array([(bits.astype(int) >> region) & 1, numbers == region], np.float32)
            fit, applies = resample_as_scalars(marks, nside)
            fitted.append(np.flatnonzero(fit))
            if blending:
                applies = filtered(applies[None], smoothing_window(blending))[0]
            fractions.append(applies)
        blend = np.maximum(fractions, 0).astype(float)
        return cls(fitted, blend / blend.sum(axis=0))

    def weights(self, maps: Array) -> Array:
        """Find each region's weights w = C^-1 1 / (1^T C^-1 1), of shape (regions, bands).

        C is the covariance between the bands over the region's fitting pixels.
        """
        for region, pixels in enumerate(self.fitted):
            if len(pixels) <= 2 * len(maps):
                raise InputError(f"the ILC's region {region} has only {len(pixels)} pixels to fit")
        return ilc_weights(np.array([np.cov(maps[:, pixels]) for pixels in self.fitted]))

    def combine(self, weights: Array, maps: Array) -> Array:
        """Blend the regions' weighted sums of the bands into the ILC map, of shape (pixels,)."""
        return np.einsum("rp,rp->p", self.fractions, weights @ maps)


def slab_intercepts(foregrounds: Array, keep: Array) -> Array:
    """Fit T csc|b| + c to each map's southern sky within the mask `keep`, and return each c."""
    sine = directions(nside_of(foregrounds))[:, 2]
    south = keep & (sine < np.sin(SLAB_LATITUDE))
    cosecant = -1 / sine[south]
    bins = np.digitize(cosecant, np.linspace(1, -1 / np.sin(SLAB_LATITUDE), SLAB_BINS))
    weights = np.bincount(bins)[bins] ** -0.5  # so that each bin counts the same
    values = foregrounds[:, south].T
    intercepts, _ = np.polynomial.polynomial.polyfit(cosecant, values, 1, w=weights)
    return intercepts


def zero_levels(regions: Regions, weights: Array, maps: Array) -> Array:
    """Find the offset of each map, in uK_CMB, from the csc|b| law of a plane-parallel Galaxy.

    The foreground is the map less an ILC of zero mean, and it is fitted outside KQ85. The offsets
    shift the regions against one another, so the fit is iterated.
    """
    levels = np.zeros(len(maps))
    for _ in range(LEVELLING_PASSES):
        cmb = regions.combine(weights, maps - levels[:, None])
        foregrounds = maps - (cmb - cmb.mean())
        levels = slab_intercepts(foregrounds, kq_mask(foregrounds[K], foregrounds[Q], 85))
    return levels


def ilc_bias(
    regions: Regions, foregrounds: Array, spectra: Array, count: int, seed: int, *, threads: int = 1
) -> Array:
    """Estimate the mean error of the ILC from simulations.

    The ILC preserves the CMB and the noise has zero mean, so the bias is the foregrounds combined
    with the mean of the simulated weights.

    Parameters
    ----------
    foregrounds
        A model of the foregrounds in uK_CMB, of shape (bands, pixels).
    spectra
        C_ell of the CMB and then of each band's noise, of shape (1 + bands, multipoles).
    count
        The number of simulations.

    Returns
    -------
    The bias in uK_CMB, of shape (pixels,).
    """
    nside = nside_of(foregrounds)
    lmax = min(2 * nside, spectra.shape[1] - 1)
    covariance = np.eye(len(spectra))[..., None] * spectra

    def simulated_weights(index: int) -> Array:
        alm = draw_alm(covariance, lmax, seed, f"ILC bias {index}")
        cmb, *noise = synthesise_scalars(alm, nside)
        return regions.weights(foregrounds + cmb + noise)

    weights = in_threads(simulated_weights, range(count), threads)
    return regions.combine(np.mean(weights, axis=0), foregrounds)

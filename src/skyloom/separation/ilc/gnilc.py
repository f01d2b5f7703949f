"""Generalised NILC (Remazeilles et al. 2011), which estimates the foregrounds of each channel.

Equation numbers refer to the paper that `pipeline` cites. The "nuisance" is the CMB plus the noise.
Coefficients are in uK_CMB and spectra in uK_CMB^2, all at the common beam.
"""

from collections.abc import Iterable

import numpy as np

from skyloom.separation.ilc.needlets import Band, CellWeights, combine, needlet_bands
from skyloom.sphere.grid import Array

FAINTEST = 1e-6  # a floor on relative variances, which keeps unobserved cells finite
NOISE_EDGE = 1.3  # a foreground mode must exceed the strongest mode of the noise by this factor
# BROOM averages two GNILCs for MC-NILC's tracer. These are the ends of their bands, and weights.
TRACER_RUNS = {(16, 20, 23, 25, 27, 29): 0.7, (12, 15, 20, 23, 25, 27, 29): 0.3}
TRACER_BIAS = 0.13


def nuisance_covariance(window: Array, cmb: Array, noise: Array) -> Array:
    """Compute the expected covariance of the CMB and the noise in a needlet band (Eq. 3.2).

        N_ij = sum_ell (2 ell + 1) / (4 pi) h_ell^2 (C_ell + delta_ij N_ell,i)

    An estimate from a simulation's own CMB and noise would make the de-biased template negative.

    Parameters
    ----------
    window, cmb
        The band's window h_ell and the CMB's C_ell, each of shape (multipoles,).
    noise
        N_ell, of shape (channels, multipoles).

    Returns
    -------
    Array
        The covariance, of shape (channels, channels).
    """
    weight = (2 * np.arange(len(window)) + 1) * window**2 / (4 * np.pi)
    return cmb @ weight + np.diag(noise @ weight)


def akaike_rank(eigenvalues: Array) -> Array:
    """Count the foreground modes by Akaike's information criterion (Eq. 3.5).

        AIC(m) = 2 m + sum_{k > m} (lambda_k - ln lambda_k - 1)

    Parameters
    ----------
    eigenvalues
        The lambda_k of the whitened covariance in descending order, of shape (..., channels).
        Those below 1 are no evidence of a foreground, and count as 1.

    Returns
    -------
    Array
        The m, from 0 to channels - 1, that minimises AIC, of shape (...).
    """
    raised = np.maximum(eigenvalues, 1)
    penalty = raised - np.log(raised) - 1
    left_out = penalty[..., ::-1].cumsum(axis=-1)[..., ::-1]
    return np.argmin(2 * np.arange(raised.shape[-1]) + left_out, axis=-1)


class Modes:
    """The eigenmodes of a covariance after whitening by the nuisance (Eqs. 3.3 and 3.4).

    Parameters
    ----------
    covariance
        The covariance of the data, of shape (cells, channels, channels).
    nuisance
        That of the CMB and the noise, of the same shape or of shape (channels, channels).
    """

    def __init__(self, covariance: Array, nuisance: Array) -> None:
        self.root = np.linalg.cholesky(nuisance)
        self.whiten = np.linalg.inv(self.root)
        eigenvalues, vectors = np.linalg.eigh(self.whitened(covariance))
        self.eigenvalues = eigenvalues[..., ::-1]
        """Each is 1 plus the mode's ratio of foreground to nuisance."""
        self.vectors = vectors[..., ::-1]

    def whitened(self, covariance: Array) -> Array:
        return self.whiten @ covariance @ self.whiten.swapaxes(-1, -2)

    def projection(self, rank: Array, deproject: bool) -> Array:
        """Compute the weights W = F (F^T C^-1 F)^-1 F^T C^-1 of the foreground modes F (Eq. 3.6).

        Parameters
        ----------
        rank
            The number of modes to keep in each cell, of shape (cells,).
        deproject
            Whether the weights must also null the CMB.

        Returns
        -------
        Array
            The weights, of shape (cells, channels, channels).
        """
        channels = self.eigenvalues.shape[-1]
        is_foreground = np.arange(channels) < np.minimum(rank, channels - 1)[:, None]
        into_modes = self.vectors.swapaxes(1, 2) @ self.whiten
        if deproject:
            # The other modes give an ILC of the CMB, which is then subtracted from each mode.
            cmb = into_modes.sum(axis=2)
            ilc = np.where(is_foreground, 0, cmb / np.maximum(self.eigenvalues, FAINTEST))
            ilc /= (ilc * cmb).sum(axis=1, keepdims=True)
            into_modes -= cmb[..., None] * (ilc[:, None] @ into_modes)
        return self.root @ (self.vectors * is_foreground[:, None]) @ into_modes


def gnilc(
    bands: Iterable[Band],
    alm: Array,
    cmb: Array,
    noise: Array,
    extra_modes: int = 0,
    deproject: bool = False,
) -> list[CellWeights]:
    """Find the filters that estimate the foregrounds, given the spectra of the CMB and the noise.

    Parameters
    ----------
    bands
        The needlet bands.
    alm
        The data, of shape (channels, modes).
    cmb, noise
        The spectra, of shapes (multipoles,) and (channels, multipoles).
    extra_modes, deproject
        The modes to keep beyond Akaike's rank, and whether to null the CMB. Neither applies to the
        first band.

    Returns
    -------
    list
        A filter for each band. `combine` applies them, and gives a_lm of shape (channels, modes).
    """
    filters = []
    for index, band in enumerate(bands):
        modes = Modes(band.covariance(alm), nuisance_covariance(band.window, cmb, noise))
        rank = akaike_rank(modes.eigenvalues) + (extra_modes if index > 0 else 0)
        filters.append(CellWeights(band, modes.projection(rank, deproject and index > 0)))
    return filters


def measured_gnilc(
    bands: Iterable[Band],
    alm: Array,
    cleaned: Array,
    noise: Array,
    extra_modes: int,
    deproject: bool,
) -> list[CellWeights]:
    """Find the filters of `gnilc` from data alone, keeping the modes that exceed the noise.

    Parameters
    ----------
    bands
        The needlet bands.
    alm
        The data, of shape (channels, modes).
    cleaned
        The ILC's map, of shape (1, modes). It is an upper bound on the CMB, so that tensors are not
        mistaken for a foreground, whatever r is.
    noise
        An independent realisation of the data's noise, of shape (channels, modes).
    extra_modes, deproject
        The number of further modes to keep, and whether to null the CMB.
    """
    channels = len(alm)
    filters = []
    for band in bands:
        of_noise = band.covariance(noise)
        variance = np.einsum("cnn->cn", of_noise)
        levels = variance.mean(axis=0)
        profile = np.maximum((variance / levels).mean(axis=1), FAINTEST)
        nuisance = band.covariance(cleaned) + profile[:, None, None] * np.diag(levels)
        modes = Modes(band.covariance(alm), nuisance)
        strongest_noise = np.linalg.eigvalsh(modes.whitened(of_noise))[:, -1]
        threshold = NOISE_EDGE * np.average(strongest_noise, weights=profile)
        rank = (modes.eigenvalues > threshold).sum(axis=1) + extra_modes
        # One mode must be left for the CMB, and one for the residual.
        weights = modes.projection(np.minimum(rank, channels - 2), deproject)
        filters.append(CellWeights(band, weights))
    return filters


def tracer_foregrounds(alm: Array, beam: Array, cmb: Array, noise: Array) -> Array:
    """Estimate the foregrounds whose ratio in two channels defines MC-NILC's clusters.

    `beam` is the common b_ell, and the other arguments are those of `gnilc`. The result has the
    shape (channels, modes).
    """
    estimates = []
    for ends, weight in TRACER_RUNS.items():
        bands = needlet_bands(ends, beam, len(alm), TRACER_BIAS)
        estimates.append(weight * combine(gnilc(bands, alm, cmb, noise), alm))
    return np.sum(estimates, axis=0)

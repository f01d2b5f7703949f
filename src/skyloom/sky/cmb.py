"""The CMB: its spectra, and Gaussian realisations of them.

A covariance is C_ell in uK_CMB^2, of shape (3, 3, multipoles), with rows for T, E and B. It has a
fourth row and column if it includes the lensing potential.
"""

import numpy as np

from skyloom.instrument.systematics import rotate_polarisation
from skyloom.sphere.alm import d_ell_factor
from skyloom.sphere.gaussian import draw_alm
from skyloom.sphere.grid import Array

SPECTRA_LMAX = 8000  # the power of the CMB is negligible above this
TENSOR_LMAX = 1500


def covariance_of(spectra: Array, potential: Array | None = None) -> Array:
    """Arrange spectra as a covariance matrix at each multipole.

    Parameters
    ----------
    spectra
        TT, EE, BB and TE, optionally followed by TB and EB, of shape (4 to 6, multipoles).
    potential
        PP, TP and EP of the lensing potential, of shape (3, multipoles).

    Returns
    -------
    covariance
        An array of shape (3, 3, multipoles), or (4, 4, multipoles) with the potential.
    """
    size = 3 if potential is None else 4
    places = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)][: len(spectra)]
    values = list(spectra)
    if potential is not None:
        places += [(3, 3), (0, 3), (1, 3)]
        values += list(potential)
    covariance = np.zeros((size, size, spectra.shape[1]))
    for (row, column), spectrum in zip(places, values, strict=True):
        covariance[row, column] = spectrum
        covariance[column, row] = spectrum
    return covariance


def first_indefinite(covariance: Array) -> int | None:
    """Return the first multipole at which a covariance is not positive semi-definite, or None."""
    sigma = np.sqrt(np.abs(np.einsum("iil->il", covariance)))
    scale = np.where(sigma > 0, sigma, 1e-30)
    least = np.linalg.eigvalsh((covariance / scale[:, None] / scale).T).min(axis=1)
    return int(np.argmax(least < -1e-3)) if least.min() < -1e-3 else None


def has_plateau(d_ell: Array) -> bool:
    """Return whether D_ell of TT, in uK^2, has the Sachs-Wolfe plateau from ell = 4 to 30."""
    halves = np.array_split(d_ell[4:31], 2)
    return all(len(half) and 400 < np.median(half) < 2500 for half in halves)


def is_lensed(covariance: Array) -> bool:
    """Return whether BB has the power of lensing at high multipoles, where tensors have none.

    Near ell = 1000, lensing gives BB that is 0.4% of EE. Tensors with r = 1 give less than a
    hundredth of that.
    """
    end = min(covariance.shape[-1], 1200)
    high = slice(2 * end // 3, end)
    ee, bb = covariance[[1, 2], [1, 2], high] * d_ell_factor(end)[high]
    return bool(bb.sum() > 3e-4 * ee.sum())


def has_tensors(covariance: Array) -> bool:
    """Return whether BB has a reionisation bump. Lensing alone is white at low multipoles."""
    bb = covariance[2, 2]
    return len(bb) > 30 and bool(bb[2:6].mean() > 1.5 * bb[15:30].mean())


def draw_scalars(covariance: Array, lmax: int, seed: int, *, threads: int = 1) -> Array:
    """Draw the CMB from scalar perturbations. A seed has the same random numbers for any spectra.

    Parameters
    ----------
    covariance
        C_ell in uK_CMB^2. Only the rows and columns of T, E and B are used.
    lmax
        The band limit of the result.
    seed
        The seed of the realisation.
    threads
        The number of threads to use.

    Returns
    -------
    alm
        T, E and B in uK_CMB, of shape (3, modes).
    """
    return draw_alm(covariance[:3, :3], lmax, seed, "scalar CMB", threads=threads)


def birefringent(covariance: Array, angle: float) -> Array:
    """Compute the spectra after a uniform rotation, E + iB -> (E + iB) exp(2i angle).

    Parameters
    ----------
    covariance
        C_ell, of shape (3, 3, multipoles).
    angle
        The angle of the rotation, in degrees.

    Returns
    -------
    covariance
        The rotated C_ell, of the same shape.
    """
    rotation = np.eye(3)
    rotate_polarisation(rotation, angle)
    return np.einsum("ij,jkl,mk->iml", rotation, covariance, rotation)

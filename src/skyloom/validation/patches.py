"""BB in small discs, as in the Pan-Experiment Galactic Science Group (2025), section 5.2.2."""

import numpy as np

from skyloom.spectra.bins import Bins
from skyloom.sphere.alm import azimuthal_orders, d_ell_factor, multipoles
from skyloom.sphere.grid import Array, directions, nside_of
from skyloom.sphere.masks import cosine_ramp, disc_alm, discs
from skyloom.sphere.resample import filtered

RADIUS = np.radians(11.3)  # 400 square degrees
TAPER = np.radians(2)
LATITUDE = np.radians(30)  # the discs' centres lie above it
LOW_EDGES = (40, 70, 110)
HIGH_EDGES = (110, 160, 220, 290, 370)


def patch_powers(splits: list[Array], lmax: int, beam: Array, *, threads: int = 1) -> Array:
    """Measure the mean D_ell of BB at low and at high multipoles in each disc at high latitude.

    Parameters
    ----------
    splits
        One IQU map of shape (3, pixels), or two whose cross-spectrum is taken.
    beam
        The window b_ell, which is divided out.

    Returns
    -------
    D_ell in the square of the maps' unit, of shape (2, discs). A range past `lmax` is NaN.
    """
    centres = directions(8)
    centres = centres[np.abs(centres[:, 2]) > np.sin(LATITUDE) + 1e-9]
    powers = np.full((2, len(centres)), np.nan)
    bands = [edges for edges in (LOW_EDGES, HIGH_EDGES) if max(edges) <= lmax + 1]
    if not bands:
        return powers
    reach = max(bands[-1]) - 1
    # A band's mean D_ell is a weighted sum over the modes, in which m stands for -m too.
    by_ell = np.diag(d_ell_factor(reach) / (2 * np.arange(reach + 1) + 1) / beam[: reach + 1] ** 2)
    weights = np.array([Bins(edges).mean(by_ell).mean(axis=1) for edges in bands])
    weights = weights[:, multipoles(reach)] * np.where(azimuthal_orders(reach) > 0, 2, 1)
    for index, disc in enumerate(discs(nside_of(splits[0]), centres, RADIUS, TAPER)):
        # Q and U give E and B, of which B is kept.
        b_modes = [disc_alm(maps[1:], disc, reach, threads=threads)[1] for maps in splits]
        powers[: len(bands), index] = weights @ (b_modes[0] * b_modes[-1].conj()).real
    return powers


def without_large_scales(maps: Array, *, threads: int = 1) -> Array:
    """Remove the multipoles below the first bin, which the rim of a disc would leak into it.

    If they are kept, a Gaussian sky whose ratio R of low to high BB is 1.83 gives 2.5. The value
    published for Planck's maps is 1.85.
    """
    ell = np.arange(LOW_EDGES[0] + 1)
    window = cosine_ramp((LOW_EDGES[0] - ell) / 20)
    return maps - filtered(maps, window, threads=threads)

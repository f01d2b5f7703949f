"""Extragalactic emission, as in the Pan-Experiment Galactic Science Group (2025), section 5.4."""

import numpy as np

from skyloom.sphere.grid import ARCMIN, Array, direction, healpix, nside_of
from skyloom.sphere.resample import filtered
from skyloom.sphere.rotation import rotation_matrix
from skyloom.sphere.windows import gaussian_beam, gaussian_reach

FREQUENCY = 857.0
REDSHIFT_EDGES = np.linspace(0, 0.36, 13)
# The excess is the map smoothed by the first FWHM, less the map smoothed by the second.
SMOOTHING = 22 * ARCMIN
SURROUNDINGS = 120 * ARCMIN
REGIONS_NSIDE = 4


def excess_at_galaxies(
    intensity: Array, mask: Array, galaxies: Array, *, threads: int = 1
) -> tuple[Array, Array]:
    """Measure the mean local excess of emission at the galaxies of each redshift bin.

    This is the cross-correlation of the map's fluctuations with the galaxy density, smoothed to
    22 arcmin. Since galaxies cluster, the error comes from the scatter between regions of the sky.

    Parameters
    ----------
    intensity
        A Galactic map of shape (1, pixels).
    mask
        Of shape (pixels,). Only the galaxies where it exceeds 0.5 are used.
    galaxies
        Rows of right ascension and declination, in radians, and of redshift.

    Returns
    -------
    The excess and its error in each bin, in the map's unit. Both are NaN in an empty bin.
    """
    reach = gaussian_reach(SMOOTHING)
    window = gaussian_beam(SMOOTHING, reach)[:1] - gaussian_beam(SURROUNDINGS, reach)[:1]
    excess = filtered(intensity, window, threads=threads)[0]

    ra, dec, redshift = galaxies
    vectors = direction(ra, dec).T @ rotation_matrix("equatorial", "galactic").T
    pixel = healpix(nside_of(intensity)).vec2pix(vectors)
    region = healpix(REGIONS_NSIDE).vec2pix(vectors)
    kept = mask[pixel] > 0.5
    bins = REDSHIFT_EDGES, np.arange(12 * REGIONS_NSIDE**2 + 1)
    counts, _, _ = np.histogram2d(redshift[kept], region[kept], bins)
    sums, _, _ = np.histogram2d(redshift[kept], region[kept], bins, weights=excess[pixel[kept]])
    total = np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)
    mean = sums.sum(axis=1) / total
    departures = sums - mean[:, None] * counts
    return mean, np.sqrt((departures**2).sum(axis=1)) / total

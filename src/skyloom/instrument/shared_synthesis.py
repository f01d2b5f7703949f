"""One CMB under many windows, from fewer syntheses than there are windows.

Beams are so alike that a few combinations of them span all the others. Synthesis is linear, so the
maps of those few filters combine into the map of every channel.
"""

from collections.abc import Iterator

import numpy as np

from skyloom.sphere.alm import lmax_of, multipoles
from skyloom.sphere.grid import Array, spin_parts

TOLERANCE = 2e-6  # on the rms error of each channel's CMB, as a fraction of its rms
KEPT_MB = 500  # for the foregrounds that are kept from seed to seed; the filtered CMB takes as much
MAX_KEPT = 32
LEAST_SEEDS = 3  # with fewer, keeping the foregrounds costs more syntheses than it saves


def kept_maps(nside: int) -> int:
    """The number of IQU maps of this Nside that a batch may keep in memory."""
    return min(MAX_KEPT, int(KEPT_MB * 1e6) // (3 * 4 * 12 * nside**2))


def low_rank(windows: Array, variance: Array) -> tuple[Array, Array]:
    """The fewest filters that give each window's map to `TOLERANCE`.

    `windows` has the shape (windows, rows, multipoles). `variance`, (rows, multipoles), is the sum
    over m of |a_lm|^2 for the sky that they will multiply, which gives the error by Parseval.

    Returns
    -------
    mixing, filters
        Of shapes (windows, rank) and (rank, rows, multipoles), with windows = mixing @ filters.
    """
    weighted = (windows * np.sqrt(variance)).reshape(len(windows), -1)
    rms = np.linalg.norm(weighted, axis=1)
    divisor = np.where(rms > 0, rms, 1)
    modes, strengths, _ = np.linalg.svd(weighted / divisor[:, None], full_matrices=False)
    # For each rank, the most that any window loses with the modes from there on.
    lost = np.cumsum((modes * strengths)[:, ::-1] ** 2, axis=1)[:, ::-1]
    errors = np.append(np.sqrt(lost.max(axis=0)), 0)
    rank = int(np.argmax(errors <= TOLERANCE))
    kept = modes[:, :rank]
    return kept * rms[:, None], np.tensordot(kept.T / divisor, windows, axes=1)


class SharedSynthesis:
    """The filters and the mixing that give a random sky under each of many windows.

    Parameters
    ----------
    windows
        The factors on the a_lm, including any change of unit, of shape (windows, 3, lmax + 1).
    spectra
        The expected C_ell of T, E and B, of shape (3, lmax + 1).
    """

    def __init__(self, windows: Array, spectra: Array) -> None:
        variance = spectra * (2 * np.arange(spectra.shape[1]) + 1)
        parts = [(rows, *low_rank(windows[:, rows], variance[rows])) for rows, _ in spin_parts(3)]
        rank = max(len(filters) for _, _, filters in parts)
        self.filters = np.zeros((max(rank, 1), *spectra.shape), np.float32)
        self.mixing = np.zeros((3, len(windows), len(self.filters)), np.float32)
        for rows, mixing, filters in parts:
            self.filters[: len(filters), rows] = filters
            self.mixing[rows, :, : len(filters)] = mixing

    def filtered(self, alm: Array) -> Iterator[Array]:
        """Yield T, E and B, of shape (3, modes), under each filter in turn."""
        ell = multipoles(lmax_of(alm))
        return (alm * each.take(ell, axis=1) for each in self.filters)

    def combine(self, maps: Iterator[Array]) -> Array:
        """Take the next map for each filter, and return IQU of shape (windows, 3, pixels)."""
        filtered = np.stack([next(maps) for _ in self.filters], axis=1)
        return (self.mixing @ filtered).swapaxes(0, 1)

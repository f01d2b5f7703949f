"""The power spectra of a channel's noise, and its division among splits.

The noise power is N_ell = N_white (1 + (ell / ell_knee)^alpha), or else comes from a table. The
part beyond N_white is called red noise. Arrays of power have rows for T, E and B.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skyloom.sphere.alm import multipoles
from skyloom.sphere.gaussian import white_alm
from skyloom.sphere.grid import ARCMIN, Array

FILTERED_BELOW = 500  # the multipoles that a high-pass filter may have taken power from
FAINTEST_BEAM = 1e-3
Streams = tuple[tuple[str, float], ...]
"""Random streams with their weights, whose squares add up to 1."""


class Knee(NamedTuple):
    """The red noise of T or P, whose power is N_white (ell / `ell`)^alpha."""

    ell: float
    alpha: float


@dataclass(frozen=True, eq=False)
class RedNoise:
    """The noise that a channel has beyond its white noise. By default there is none."""

    knees: tuple[Knee | None, Knee | None] = (None, None)
    """Of T and of P."""
    table: Array | None = None
    """The whole noise in uK_CMB^2 sr, of shape (3, multipoles from 0). A row may be NaN."""
    ell_min: int = 2
    """The noise model does not hold below this multipole, so the power stays constant there."""
    origin: str = ""
    """The table's file."""
    group: str = ""
    members: tuple[str, ...] = ()
    """The names of the channels in the group."""
    correlation: float = 0.0

    def power(self, depth: Sequence[float], lmax: int) -> Array | None:
        """N_ell less the white noise, of shape (3, lmax + 1); or None if that is zero.

        It is zero below ell = 2, and negative where a table has been filtered.
        """
        white = white_power(depth)[:, None]
        ell = np.maximum(np.arange(2, lmax + 1), self.ell_min)
        red = np.zeros((3, lmax + 1))
        if self.table is not None:
            red[:, 2:] = np.nan_to_num(self.table.take(ell, axis=1, mode="clip") - white)
            red[np.abs(red) < 1e-9 * white] = 0  # what rounding leaves of a flat table
        for rows, knee in zip((slice(1), slice(1, 3)), self.knees, strict=True):
            if knee:
                red[rows, 2:] = white[rows] * (ell / knee.ell) ** knee.alpha
        return red if red.any() else None

    def streams(self, experiment: str, channel: str) -> Streams:
        """The random streams of the red noise, with their weights.

        Two channels of a group have its correlation, whichever of its other channels are made.
        """
        own = f"red noise of {experiment}/{channel}"
        rho = self.correlation
        if rho == 0:
            return ((own, 1.0),)
        if rho > 0:
            common = f"red noise of the group {experiment}/{self.group}"
            return (own, (1 - rho) ** 0.5), (common, rho**0.5)
        # The symmetric root of the correlation matrix.
        count = len(self.members)
        mean_weight = ((1 + (count - 1) * rho) ** 0.5 - (1 - rho) ** 0.5) / count
        weights = {f"red noise of {experiment}/{name}": mean_weight for name in self.members}
        weights[own] += (1 - rho) ** 0.5
        return tuple(weights.items())


def white_power(depth: Sequence[float]) -> Array:
    """Convert depths to the power of white noise, N_ell = depth^2.

    Parameters
    ----------
    depth
        The depths of T, Q and U, in some unit times arcmin.

    Returns
    -------
    N_ell of T, E and B in that unit squared times sr, of shape (3,).
    """
    t, q, u = np.square(depth) * ARCMIN**2
    return np.array([t, (q + u) / 2, (q + u) / 2])


def white_level(power: Array) -> float:
    """The white noise of a table of N_ell: its least value, past any filter of the large scales."""
    peak = 2 + int(np.argmax(power[2:FILTERED_BELOW]))
    return float(power[peak:].min())


def rises_like_beam(power: Array, beam: Array) -> bool:
    """Whether N_ell rises at its end as it would if it had been divided by `beam` squared."""
    power = power[beam > FAINTEST_BEAM]
    # Medians of a few bins, as a measured spectrum has scatter.
    bins = np.array_split(np.arange(len(power)), min(len(power), 20))
    level = np.array([np.median(power[ell]) for ell in bins])
    boost = np.array([np.median(beam[ell]) for ell in bins]) ** -2
    peaks = np.flatnonzero(level[1:] / boost[1:] <= 1.01 * level[:-1] / boost[:-1])
    if not peaks.size:
        return False
    least = peaks[0] + int(np.argmin(level[peaks[0] :]))
    expected = boost[-1] / boost[least]
    return bool(expected > 1.1 and level[-1] > level[least] * expected**0.4 > 0)


def red_alm(power: Array, streams: Streams, seed: int, draw: int) -> Array:
    """Draw Gaussian T, E and B with the given `power`, of shape (3, lmax + 1).

    `draw` numbers the independent realisations of a seed. The result has shape (3, modes).
    """
    lmax = power.shape[1] - 1
    sigma = np.sqrt(np.maximum(power, 0)).astype(np.float32).take(multipoles(lmax), axis=1)
    (name, weight), *others = streams
    alm = white_alm(lmax, seed, stream_of(name, draw))
    for other, other_weight in others:
        alm += np.float32(other_weight / weight) * white_alm(lmax, seed, stream_of(other, draw))
    alm *= np.float32(weight) * sigma
    return alm


def stream_of(name: str, draw: int) -> str:
    """Name the random stream of a draw. Draw 0 is the whole map, and the others make splits."""
    return f"{name}, draw {draw}" if draw else name


def whole_and_splits(draws: Iterator[Array], count: int) -> Iterator[Array]:
    """The whole map's noise; then that of `count` splits, from `count` draws like the first.

    The splits are independent, each has `count` times the variance, and their mean is the whole.
    Each is drawn given the mean of those that are left. An array is valid until the next is made.
    """
    mean_of_rest = next(draws)
    yield mean_of_rest
    for left in range(count, 1, -1):
        split = next(draws)
        split *= np.float32((count * (left - 1) / left) ** 0.5)
        departure = split * np.float32(1 / (left - 1))
        split += mean_of_rest
        mean_of_rest -= departure
        del departure
        yield split
    yield mean_of_rest

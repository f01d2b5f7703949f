"""The covariance of bandpowers, and the test of their mean against what was put in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skyloom.sphere.grid import Array

LEAST_SIGMA = 6.0  # A campaign has thousands of bandpowers, with tails that are not Gaussian.
LEAST_MODES = 100  # in a bin, over all the seeds, for it to be judged on its own
TOLERANCE = 0.02  # Smaller departures, as a fraction of the power, are never reported.
LEAST_B = 1e-3  # For that fraction, BB is taken to be at least this much of EE.


class Pair(NamedTuple):
    """One spectrum, by its place among the channels and the fields."""

    channel_1: int
    field_1: int
    channel_2: int
    field_2: int


def distinct_pairs(channels: Sequence[int], fields: Sequence[int]) -> list[Pair]:
    """List each spectrum once. A channel with itself has EB, but no BE."""
    return [
        Pair(a, x, b, y)
        for place, a in enumerate(channels)
        for b in channels[place:]
        for x in fields
        for y in fields
        if a != b or x <= y
    ]


def with_leakage(power: Array, leakage: Array) -> Array:
    """Add to BB the fraction `leakage` of EE, in each bin.

    Decoupling removes the mean of the power that a mask leaks from E into B, but not its variance.
    """
    total = power.copy()
    if power.shape[1] > 1:
        total[:, -1, :, -1] += leakage * power[:, -2, :, -2]
    return total


def positive_power(power: Array) -> Array:
    """Reverse the sign of any negative eigenvalue of the bandpowers in each bin.

    Bandpower windows have negative lobes. Beside a steep spectrum they can make an auto-spectrum
    negative, or a correlation larger than 1, and Knox's formula would then give negative variances.
    """
    channels, fields, *_ = power.shape
    matrices = np.moveaxis(power.reshape(channels * fields, channels * fields, -1), -1, 0)
    values, vectors = np.linalg.eigh(matrices)
    negative = np.einsum("bik,bk,bjk->ijb", vectors, values.clip(None, 0), vectors)
    return power - 2 * negative.reshape(power.shape)


def knox(power: Array, pairs: Sequence[Pair], modes: Array) -> Array:
    """Compute the Gaussian covariance of Knox (1995), which is diagonal in the bins.

        Cov(ij, kl) = (T_ik T_jl + T_il T_jk) / modes

    Parameters
    ----------
    power
        The bandpowers T, of signal and noise together.
    modes
        f_sky times the sum of 2 ell + 1, for each bin.

    Returns
    -------
    covariance
        Of shape (bins, pairs, pairs).
    """
    channels, fields, *_ = power.shape
    matrices = np.moveaxis(power.reshape(channels * fields, channels * fields, -1), -1, 0)
    a, x, b, y = np.transpose(pairs)
    i = a * fields + x
    j = b * fields + y

    def between(first: Array, second: Array) -> Array:
        return matrices[:, first[:, None], second]

    return (between(i, i) * between(j, j) + between(i, j) * between(j, i)) / modes[:, None, None]


def knox_variance(power: Array, modes: Array) -> Array:
    """Return the diagonal of `knox` for every spectrum, with the shape of `power`."""
    return (auto_products(power) + power**2) / modes


def auto_products(power: Array) -> Array:
    """Return T_ii T_jj for every spectrum T_ij."""
    autos = np.einsum("axaxb->axb", power)
    return autos[:, :, None, None] * autos


def departures(difference: Array, error: Array, power: Array, modes: Array) -> Array:
    """Find how far the mean of each spectrum lies from its input, in units of its error.

    Parameters
    ----------
    difference, error
        The mean bandpowers less the expected ones, and the error of that.
    power
        The expected signal and noise, which set the scale of the `TOLERANCE`.
    modes
        The number of modes in each bin, over all the seeds.

    Returns
    -------
    sigma
        For each spectrum, the larger of the departure of its worst bin and that of all its bins
        together. The shape is (channels, fields, channels, fields).
    """
    floored = power.copy()
    if power.shape[1] > 1:
        floored[:, -1, :, -1] = np.maximum(power[:, -1, :, -1], LEAST_B * power[:, -2, :, -2])
    allowed = TOLERANCE * np.sqrt(np.abs(auto_products(floored)))
    error = np.maximum(error, 1e-30)
    sigma = difference / error
    is_judged = (np.abs(difference) > allowed) & (modes >= LEAST_MODES)
    worst = np.abs(sigma * is_judged).max(axis=-1)
    total = np.abs(sigma.sum(axis=-1))
    is_judged = (total > (allowed / error).sum(axis=-1)) & (modes.sum() >= LEAST_MODES)
    return np.maximum(worst, is_judged * total / np.sqrt(len(modes)))

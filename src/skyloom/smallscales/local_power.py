"""Fitting the local amplitude of the small scales, and their coupling to intensity, to the data.

In every band of multipoles the model of the log tensor is

    i     has the spectrum A_i(x) C_TT
    E  =  coupling sqrt(A_p C_EE / A_i C_TT) i + kappa E[p di] + a field of spectrum A_p(x) C_EE
    B  =  kappa B[p di] + a field of spectrum b_gain A_p(x) C_BB

Here C are power laws, and p di is each scale of i times the (q, u) of larger scales. The noise of
the data is subtracted, and each band is weighted in each pixel by its signal-to-noise ratio.
"""

from dataclasses import dataclass

import numpy as np

from skyloom.smallscales.bands import blurred, filtered_map, grid_for
from skyloom.smallscales.local_filter import interpolation
from skyloom.smallscales.surveys import Combination
from skyloom.sphere.alm import apply_window, lmax_of
from skyloom.sphere.analysis import analyse, band_limit
from skyloom.sphere.grid import Array, nside_of
from skyloom.sphere.resample import filtered, resample, resample_as_scalars
from skyloom.sphere.synthesis import synthesise
from skyloom.sphere.windows import FWHM_PER_SIGMA, angular_profile, gaussian_beam

WIDTHS = np.radians([60, 30, 15, 7.5])  # the FWHM of each refinement of an amplitude
MIN_WIDTH = 6  # in radians times the highest multipole
MIN_RATIO = 0.2  # the most that one refinement may lower an amplitude
MAX_REPLACED = 0.75  # of the power of a band, in case its synthetic structure is too weak
ROUNDS = 3
BRIGHTNESS_FWHM = np.radians(20)  # A_p follows the structure of i that is finer than this
DEEPEST_HOLE = -1.5  # in that structure; it stops pixels with I near 0 from getting all the power
TINY = 1e-30
_DATA, _INTENSITY, _PRODUCT = range(3)


@dataclass(frozen=True)
class Fit:
    """The parameters of the model in this module's description.

    Attributes
    ----------
    intensity, polarisation
        The maps A_i and A_p, of shape (pixels,).
    b_gain, coupling, kappa
        The parameters that are the same over the whole sky.
    predicted
        The part of the power of Q / I and U / I that follows the intensity, relative to the rest.
    """

    intensity: Array
    polarisation: Array
    b_gain: float
    coupling: float
    kappa: float
    predicted: float


@dataclass(frozen=True)
class Bands:
    """The measured and the expected variances of the data in each band and pixel.

    Attributes
    ----------
    moments
        The products of the data, i and p di, of shape (3, 3, 2, bands, pixels). The third axis is E
        and B.
    variance
        The variances of T, E and B at unit amplitude, of shape (3, bands, 1).
    modes
        The number of modes in each band times the weight of each pixel, of shape (bands, pixels).
    transfer, resolved, synthetic
        The band averages of sqrt(resolved), resolved and resolved * synthetic; see `Combination`.
    noise
        The variance of the noise, of shape (bands, pixels).
    brightness
        A map of the detail of i.
    kernels
        The window by which each band smooths a map of local power, of shape (bands, multipoles).
    """

    moments: Array
    variance: Array
    modes: Array
    transfer: Array
    resolved: Array
    synthetic: Array
    noise: Array
    brightness: Array
    kernels: Array


def measured_bands(
    fields: Array, data: Combination, spectra: Array, windows: Array, filter_: Array, weight: Array
) -> Bands:
    """Measure the data in bands of multipoles.

    Parameters
    ----------
    fields
        The a_lm of i, of the data's E and B, and of the E and B of p di, of shape (5, modes).
    data
        The combination of surveys from which E and B come.
    spectra
        C_TT, C_EE and C_BB, of shape (3, lmax + 1).
    windows
        The bands, of shape (bands, lmax + 1).
    filter_
        The window that has already been applied to `fields`, of shape (lmax + 1,).
    weight
        The result of `bands.off_plane`, on the grid of `data`.
    """
    coarse = nside_of(weight)
    moments = np.zeros((3, 3, 2, len(windows), len(weight)), np.float32)
    for band, window in enumerate(windows):
        window = np.trim_zeros(window, "b")
        nside = max(grid_for(len(window) - 1), coarse)
        i, e, b, product_e, product_b = (filtered_map(row[None], window, nside) for row in fields)
        maps = np.array([[e, b], [i, i], [product_e, product_b]])[:, :, 0]
        first, second = np.triu_indices(3)
        products = (maps[first] * maps[second]).reshape(2 * len(first), -1)
        means = resample_as_scalars(products, coarse).reshape(len(first), 2, -1)
        moments[first, second, :, band] = moments[second, first, :, band] = means

    lmax = len(filter_) - 1
    modes = (2 * np.arange(lmax + 1) + 1) * (windows * filter_) ** 2
    variance = spectra @ modes.T / (4 * np.pi)
    to_nodes = interpolation(lmax).T
    average = (modes * spectra[1]) @ to_nodes / (4 * np.pi * variance[1, :, None])
    kernels = _power_kernels(windows, band_limit(coarse) + 1)
    (brightness,) = resample(synthesise(detail_of(fields[:1]), max(grid_for(lmax), coarse)), coarse)

    def located(maps: Array) -> Array:
        rows = [filtered(row[None], each) for row, each in zip(maps, kernels, strict=True)]
        return np.maximum(np.concatenate(rows), 0)

    return Bands(
        moments,
        variance[..., None],
        modes.sum(axis=1)[:, None] * weight,
        transfer=average @ np.sqrt(data.resolved),
        resolved=located(average @ data.resolved),
        synthetic=average @ (data.resolved * data.synthetic),
        noise=located(modes @ to_nodes @ (data.resolved * data.noise) / (4 * np.pi)),
        brightness=brightness,
        kernels=kernels,
    )


def detail_of(intensity: Array) -> Array:
    """Return the a_lm of the structure of i that is finer than `BRIGHTNESS_FWHM`."""
    return apply_window(intensity.copy(), 1 - gaussian_beam(BRIGHTNESS_FWHM, lmax_of(intensity))[0])


def _power_kernels(windows: Array, lmax: int) -> Array:
    """Return the windows by which filtering in each band smooths a map of local variance.

    Each is the transform of the square of the band's kernel on the sky, of shape (lmax + 1,).
    """
    cosine, weights = np.polynomial.legendre.leggauss(windows.shape[1] + lmax // 2)
    squares = np.array([angular_profile(window, cosine) ** 2 for window in windows]) * weights
    transforms = squares @ np.polynomial.legendre.legvander(cosine, lmax)
    return transforms / transforms[:, :1]


def fit_bands(bands: Bands, faint: Array, ell_1: int) -> Fit:
    """Fit the model to the measured bands, alternating between its local and global parameters.

    Parameters
    ----------
    bands
        The result of `measured_bands`.
    faint
        The weight of each pixel in the fit of the coupling and kappa. They differ near the
        Galactic plane, which analyses of the CMB mask.
    ell_1
        The highest multipole of the bands.
    """
    widths = WIDTHS[WIDTHS * ell_1 >= MIN_WIDTH]
    moments = bands.moments
    tt = bands.variance[0]
    power = moments[_INTENSITY, _INTENSITY, 0] / tt
    intensity = local_amplitude(
        power, 0 * power, bands.modes, np.ones(len(faint)), bands.kernels, widths
    )

    # The predictions of E and B are these multiples of i and of p di.
    gains = np.zeros((3, *moments.shape[2:]))
    coupling, kappa, b_gain = 0.0, 0.0, 1.0
    total = bands.resolved + bands.synthetic + TINY
    # Unresolved modes do not count, and synthetic ones count as noise.
    modes = bands.modes * bands.resolved * (bands.resolved / total) ** 2
    for _ in range(ROUNDS):
        residual = _square(moments, _unit(_DATA) - bands.transfer * gains)
        predicted = _square(moments, gains + _unit(_PRODUCT))
        # Synthetic structure also stands in for the mean power that follows the intensity.
        replaced = bands.synthetic * predicted.mean(axis=-1, keepdims=True)
        noise = bands.noise + np.minimum(
            replaced, MAX_REPLACED * residual.mean(axis=-1, keepdims=True)
        )
        unexplained = np.maximum(bands.resolved - bands.transfer**2, 0) * _square(moments, gains)
        model = bands.variance[1:] * np.array([1, b_gain])[:, None, None]
        power = (residual - noise - unexplained) / (model * total)
        relative_noise = noise / (model * total)

        shape = brightness_shape(bands.brightness, kappa)
        polarisation = local_amplitude(power, relative_noise, modes, shape, bands.kernels, widths)
        measured = _as_measured(polarisation, bands.kernels)
        weighted, information = _scores(power, relative_noise, modes, measured)
        e, b = np.maximum(weighted.sum(axis=(1, 2)) / information.sum(axis=(1, 2)), MIN_RATIO)
        polarisation *= e
        b_gain *= b / e

        variance = measured * model * np.array([e, b])[:, None, None]
        guide = np.sqrt(variance[0] / (intensity * tt))
        weight = faint * bands.modes * bands.resolved / (variance * total + noise + TINY)
        coupling, kappa = _regression(bands, guide, weight)
        gains[_INTENSITY, 0] = coupling * guide
        gains[_PRODUCT] = kappa
    ratio = (modes * predicted / variance).sum() / (2 * modes.sum())
    return Fit(intensity, polarisation, float(b_gain), coupling, kappa, float(ratio))


def brightness_shape(brightness: Array, kappa: float) -> Array:
    """Return the factor I^(2 kappa) of A_p for a map of the detail of i, with a mean of 1."""
    shape = np.exp(2 * kappa * np.maximum(brightness, DEEPEST_HOLE))
    return shape / shape.mean()


def local_amplitude(
    power: Array, noise: Array, modes: Array, shape: Array, kernels: Array, widths: Array
) -> Array:
    """Estimate a smooth map of amplitude from noisy measurements in several bands.

    The estimate starts as a multiple of `shape`, and is refined at each width in turn. Each
    refinement is Wiener-filtered, with a prior variance equal to the excess of its scatter over
    sample variance. The map therefore has detail only where the data support it.

    Parameters
    ----------
    power
        Unbiased estimates of the amplitude, of shape (..., bands, pixels).
    noise
        The noise that was subtracted from them, in the same unit and shape.
    modes
        The number of modes that each estimate would have on the full sky.
    shape
        A map to which the first estimate is proportional.
    kernels
        The window by which each band smooths the amplitude.
    widths
        The FWHM of the refinements, in radians.

    Returns
    -------
    amplitude
        A positive map of shape (pixels,).
    """
    amplitude = shape * _best_factor(power, noise, modes, _as_measured(shape, kernels))
    for width in widths:
        scores = _scores(power, noise, modes, _as_measured(amplitude, kernels))
        weighted, information = (each.reshape(-1, len(amplitude)).sum(axis=0) for each in scores)
        local = np.maximum(blurred(information, width), 1e-4 * information.mean())
        deviation = blurred(weighted - information, width) / local
        # A Gaussian of width sigma averages over the fraction sigma^2 of the sky.
        sample_variance = 2 / (local * (width / FWHM_PER_SIGMA) ** 2)
        prior = max(np.average(deviation**2 - sample_variance, weights=information), 0)
        amplitude *= np.maximum(1 + deviation * prior / (prior + sample_variance), MIN_RATIO)
    return amplitude


def _as_measured(amplitude: Array, kernels: Array) -> Array:
    """Smooth a map of amplitude as each band does, which leaks power into faint regions."""
    nside = nside_of(amplitude)
    kernels = kernels[:, : 3 * nside // 2 + 1]
    alm = analyse(amplitude[None], 3 * nside // 2).alm
    # Finer structure is scaled by the last value of the kernel, since cutting it off would ring.
    maps = [filtered_map(alm, each - each[-1], nside) + each[-1] * amplitude for each in kernels]
    return np.maximum(np.concatenate(maps), amplitude.min())


def _scores(
    power: Array, noise: Array, modes: Array, amplitude: Array | float
) -> tuple[Array, Array]:
    """Return the weighted ratio of the power to a trial amplitude, and its weight.

    The weight is the effective number of modes. The ratio of the sums of the two is the factor by
    which a step of Fisher scoring changes the amplitude.
    """
    information = modes * (amplitude / (amplitude + noise)) ** 2
    return information * power / amplitude, information


def _best_factor(power: Array, noise: Array, modes: Array, shape: Array) -> float:
    """Return the multiple of `shape` that fits the power best."""
    factor = 1.0
    for _ in range(ROUNDS):
        weighted, information = _scores(power, noise, modes, factor * shape)
        factor *= max(weighted.sum() / information.sum(), MIN_RATIO**2)
    return factor


def _unit(index: int) -> Array:
    """Return the coefficients that select one of the data, i and p di."""
    return np.eye(3)[index, :, None, None, None]


def _square(moments: Array, coefficients: Array) -> Array:
    """Return the square of a linear combination of the data, i and p di."""
    return np.einsum("a...,ab...,b...->...", coefficients, moments, coefficients)


def _regression(bands: Bands, guide: Array, weight: Array) -> tuple[float, float]:
    """Fit the coupling and kappa by weighted least squares, with kappa between -1 and 0."""
    gains = np.zeros((3, *weight.shape))
    gains[_DATA] = 1
    gains[_INTENSITY, 0] = bands.transfer * guide
    gains[_PRODUCT] = bands.transfer
    sums = np.einsum("arjp,abrjp,brjp->ab", gains * weight, bands.moments, gains)
    (_, kappa), *_ = np.linalg.lstsq(sums[1:, 1:], sums[0, 1:], rcond=None)
    kappa = float(np.clip(kappa, -1, 0))
    coupling = (sums[0, _INTENSITY] - kappa * sums[_PRODUCT, _INTENSITY]) / (sums[1, 1] + TINY)
    return float(coupling), kappa

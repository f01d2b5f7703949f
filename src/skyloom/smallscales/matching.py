"""The matched splice, which keeps the data where they are signal and fills in the rest at random.

The polarisation is a constrained realisation. Its mean is the Wiener-filtered data, together with
what the intensity predicts of the part that the data miss. Its random part has the remaining power.
Both follow the local beam and noise (`surveys`) and the fitted local amplitude (`local_power`).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skyloom.errors import InputError
from skyloom.smallscales.bands import (
    faint_weight,
    filtered_map,
    grid_for,
    half_octaves,
    off_plane,
)
from skyloom.smallscales.local_filter import (
    LocalFilter,
    factorised,
    filtered_locally,
    interpolation,
    nodes_to,
)
from skyloom.smallscales.local_power import (
    TINY,
    Fit,
    brightness_shape,
    detail_of,
    fit_bands,
    measured_bands,
)
from skyloom.smallscales.realisation import Calibration, Recipe
from skyloom.smallscales.sources import without_sources
from skyloom.smallscales.splice import LMAX, Scales, covariance_of, fit_power_laws
from skyloom.smallscales.surveys import Combination, Survey, combined
from skyloom.smallscales.trials import calibrated
from skyloom.sphere.alm import apply_window, lmax_of, resized
from skyloom.sphere.analysis import analyse, pixel_sums
from skyloom.sphere.grid import Array, nside_of
from skyloom.sphere.masks import cosine_ramp
from skyloom.sphere.resample import resample
from skyloom.sphere.synthesis import synthesise

FIT_FROM = 0.6  # in units of ell_0
LEAST_WINDOW = 0.025  # the data are dropped where their filter falls below this
MIN_MODES = 30  # the fewest resolved modes from which an amplitude is fitted
UNIFORM_SCATTER = 0.15  # an amplitude whose logarithm varies by less than this is uniform
SOURCE_SIZE = 10  # in radians times ell_1, or times 4 ell_0 if that is lower
FAINT = 1e-20  # stands for the amplitude of a field that is zero


def fitted_bands(scales: Scales, lmax: int) -> Array:
    """Return the bands in which the data are measured, of shape (bands, lmax + 1)."""
    return half_octaves(FIT_FROM * scales.ell_0, min(scales.ell_1, lmax), lmax)


def matched_recipe(
    recipe: Recipe,
    intensity: Array,
    surveys: Sequence[Survey],
    scales: Scales,
    *,
    threads: int = 1,
) -> Recipe:
    """Make the recipe of a log tensor whose small scales continue the data.

    Parameters
    ----------
    recipe
        A recipe whose large scales, covariance and modulation are to be replaced.
    intensity
        The deconvolved a_lm of i, of shape (1, modes).
    surveys
        The full-sky survey of polarisation, and then any patches. Their a_lm, and those of i, must
        have been filtered by `splice.large_scales`.
    scales
        The parameters of the splice.
    threads
        The number of threads to use.

    Returns
    -------
    recipe
        The new recipe.

    Raises
    ------
    InputError
        If the data are not resolved in the range of the fit.
    """
    name = recipe.name
    window, _ = scales.transition(lmax_of(intensity))
    window = window[window > LEAST_WINDOW]
    lmax = len(window) - 1
    lowest = FIT_FROM * scales.ell_0
    if lmax <= scales.ell_0:
        raise InputError(
            f"the large scales of {name} end at ell = {lmax}, so there is nothing above ell_0 = "
            f"{scales.ell_0} to match the small scales to; lower ell_0 or set 'splice: paper'"
        )
    intensity = resized(intensity, lmax)
    laws = _power_laws(np.concatenate([intensity, resized(surveys[0].alm, lmax)]), scales)
    spectra = laws[:, : lmax + 1]
    data = combined(surveys, spectra[1:].mean(axis=0), lowest)

    weight = off_plane(recipe.model_weight, nside_of(data.resolved))
    size = SOURCE_SIZE / min(scales.ell_1, 4 * scales.ell_0)
    diffuse = without_sources(np.concatenate([intensity, data.alm]), window, size, weight)
    product = _product(diffuse, lowest)
    fields = np.concatenate([diffuse, product])
    bands = measured_bands(fields, data, spectra, fitted_bands(scales, lmax), window, weight)
    if (bands.modes * bands.resolved).mean(axis=1).sum() < MIN_MODES:
        raise InputError(
            f"the polarisation of {name} is not resolved between ell = {lowest:.0f} and "
            f"{scales.ell_1}, where its power is fitted; check the dataset's 'resolution', or "
            f"lower small_scales.{name}.ell_0"
        )
    fit = fit_bands(bands, faint_weight(intensity, weight), scales.ell_1)
    laws[2] *= fit.b_gain

    wiener = _wiener_weights(data, fit, spectra)
    prediction = fit.kappa * product + _correlated_e(diffuse[:1], fit, spectra)
    mean = filtered_locally(data.alm, wiener)
    mean += filtered_locally(prediction, 1 - np.sqrt(data.resolved) * wiener)
    # The trial skies are measured without compact sources.
    sources = apply_window(data.alm - diffuse[1:], wiener.mean(axis=-1) @ interpolation(lmax))
    trial = replace(
        recipe,
        large_scales=np.concatenate([diffuse[:1], mean - sources]),
        calibration=Calibration(fit.kappa),
    )
    # m_p follows i to finer scales than the fit could.
    smooth = fit.polarisation / brightness_shape(bands.brightness, fit.kappa)
    shape = brightness_shape(synthesise(detail_of(intensity), grid_for(lmax)), fit.kappa)

    def recipe_with(gain: Array | float) -> Recipe:
        # The gain is in the modulation, so it is divided out of what the data leave to be filled.
        covariance, local = _random_part((1 - data.resolved * wiener) / gain, window, fit, laws)
        modulation = _modulation(fit.intensity, gain * smooth, shape, lmax)
        return replace(trial, covariance=covariance, modulation=modulation, local=local)

    is_uniform = np.log(fit.polarisation).std() < UNIFORM_SCATTER
    matched = calibrated(recipe_with, scales, is_uniform, threads=threads)
    return replace(matched, large_scales=np.concatenate([intensity, mean]))


def with_intensity_kept(recipe: Recipe) -> Recipe:
    """Convert the large scales of a recipe from ln I to i = ln I - ln cosh(xi)."""
    alm = recipe.large_scales.copy()
    lmax = lmax_of(alm)
    xi = np.linalg.norm(synthesise(alm[1:], grid_for(lmax)), axis=0)
    alm[:1] -= analyse(np.log(np.cosh(xi))[None], lmax).alm
    return replace(recipe, large_scales=alm)


def _power_laws(alm: Array, scales: Scales) -> Array:
    """Return C_TT, C_EE and C_BB up to `LMAX`, with amplitudes that are only a first guess."""
    laws = np.einsum("iil->il", fit_power_laws(alm, scales)).copy()
    laws[:, 2:] += FAINT / np.arange(2, LMAX + 1) ** 2
    laws[:, :2] = laws[:, 2:3]
    return laws


def _product(alm: Array, lowest: float) -> Array:
    """Return E and B of p di, in which each octave of i multiplies the (q, u) of larger scales."""
    lmax = lmax_of(alm)
    nside = grid_for(lmax)
    ell = np.arange(lmax + 1)
    total = np.zeros((2, 12 * nside**2), np.float32)
    start = lowest / 2
    while start < lmax:
        above, beyond = (cosine_ramp(ell / each - 1) for each in (start, 2 * start))
        maps = filtered_map(alm, np.array([above - beyond, 1 - above, 1 - above]), nside)
        total += maps[0] * maps[1:]
        start *= 2
    return pixel_sums(total, lmax)


def _correlated_e(intensity: Array, fit: Fit, spectra: Array) -> Array:
    """Return E and B of the polarisation that the TE correlation predicts from the intensity."""
    lmax = lmax_of(intensity)
    nside = grid_for(lmax)
    e_modes = apply_window(intensity.copy(), fit.coupling * np.sqrt(spectra[1] / spectra[0]))
    # The Galaxy's large-scale shape is not a fluctuation, and has no such correlation.
    apply_window(e_modes, cosine_ramp(np.arange(lmax + 1) / 8 - 0.5))
    gain = resample(np.sqrt(fit.polarisation / fit.intensity)[None].astype(np.float32), nside)
    return pixel_sums(gain * synthesise(np.concatenate([e_modes, 0 * e_modes]), nside), lmax)


def _wiener_weights(data: Combination, fit: Fit, spectra: Array) -> Array:
    """Return signal / (signal + noise) for E and B, of shape (2, nodes, pixels)."""
    lmax = spectra.shape[1] - 1
    at_nodes = np.array([np.interp(nodes_to(lmax), np.arange(lmax + 1), cl) for cl in spectra[1:]])
    signal = at_nodes[..., None] * fit.polarisation
    return 1 / (1 + data.noise / signal + data.synthetic * (1 + fit.predicted))


def _random_part(
    unknown: Array, window: Array, fit: Fit, laws: Array
) -> tuple[Array, LocalFilter | None]:
    """Return the sky-averaged covariance of the random field, and the local correction to it.

    `unknown` is the fraction of the power of E and B that the data lack before they are filtered
    by `window`, of shape (2, nodes, pixels).
    """
    lmax = len(window) - 1
    known = 1 - unknown
    # E has a further part, which is known wherever the intensity is.
    correlated = np.array([[fit.coupling**2], [0]])
    kept = np.interp(nodes_to(lmax), np.arange(lmax + 1), window**2)
    missing = (1 + correlated * (1 - kept))[..., None] - kept[:, None] * known
    rms = np.sqrt(np.maximum(missing, 0))
    mean_rms = np.sqrt((rms**2).mean(axis=-1))

    # The filter is too steep to interpolate, so only the rest of the average is.
    fractions = np.ones((3, LMAX + 1))
    fractions[0, : lmax + 1] -= window**2
    fractions[1:] += correlated * fractions[0]
    fractions[1:, : lmax + 1] -= window**2 * (known.mean(axis=-1) @ interpolation(lmax))
    fractions[:, :2] = 0
    tt, ee, bb = laws * np.maximum(fractions, 0)
    covariance = covariance_of(tt, ee, bb, np.zeros_like(tt))

    variation = factorised(rms - mean_rms[..., None], lmax)
    if not len(variation.maps):
        return covariance, None
    windows = variation.windows / (mean_rms @ interpolation(lmax) + np.sqrt(TINY))
    return covariance, LocalFilter(windows, variation.maps)


def _modulation(intensity: Array, polarisation: Array, shape: Array, lmax: int) -> Array:
    """Return the a_lm of m_i and m_p, from coarse maps of A_i and A_p and a fine factor of A_p."""
    m_i, smooth = (
        analyse(np.sqrt(each)[None].astype(np.float32), 3 * nside_of(each) // 2).alm
        for each in (intensity, polarisation)
    )
    m_p = synthesise(smooth, nside_of(shape)) * np.sqrt(shape)
    return np.concatenate([resized(m_i, lmax), analyse(m_p, lmax).alm])

"""Making the Galactic templates, to which small scales are added, from calibrated survey maps.

Equation numbers are those of the Pan-Experiment Galactic Science Group (2025).
"""

import numpy as np

from skyloom.emission.laws import modified_blackbody, power_law
from skyloom.sphere.grid import ARCMIN, Array, chunks
from skyloom.sphere.resample import fill_blanks, filtered
from skyloom.sphere.windows import smoothing_window

DUST_FREQUENCY = 353.0
SYNCHROTRON_FREQUENCY = 23.0
# GNILC's squared needlet windows are differences of squared Gaussians, so the first six sum to
# the square of the sixth, of 15 arcmin. With the native 5 arcmin, that makes 21.8.
SIX_NEEDLETS = 15 * np.sqrt(2) * ARCMIN
CURVATURE_SMOOTHING = np.radians(5.0)
CURVATURE_RANGE = (-0.041, -0.076)  # from the faintest sky to the brightest
CURVATURE_MODULATION_RANGE = (0.1, 2.0)


def uniform_resolution(intensity: Array, *, threads: int = 1) -> Array:
    """Give GNILC's dust intensity a uniform resolution of 21.8 arcmin (Eqs. 12 and 13).

    This is equivalent to keeping only its first six needlet scales.

    Parameters
    ----------
    intensity
        The variable-resolution map, of shape (1, pixels).
    threads
        The number of threads to use.

    Returns
    -------
    intensity
        The smoothed map, of the same shape and unit.
    """
    return filtered(intensity, smoothing_window(SIX_NEEDLETS), threads=threads)


def dust_intensity(intensity: Array, frequency: float, beta: Array, temperature: Array) -> Array:
    """Scale dust intensity to 353 GHz as a modified blackbody (Eq. 1).

    Parameters
    ----------
    intensity
        A map in uK_RJ, of shape (1, pixels).
    frequency
        Its frequency in GHz.
    beta, temperature
        Maps of the spectral index and of the temperature in K, of the same shape.

    Returns
    -------
    intensity
        The map at 353 GHz in uK_RJ.
    """
    out = np.empty_like(intensity)
    target = np.array(DUST_FREQUENCY)
    for part in chunks(intensity.shape[1]):
        gain = modified_blackbody(target, frequency, beta[:, part], temperature[:, part])
        out[:, part] = intensity[:, part] * gain
    return out


def synchrotron_intensity(intensity: Array, frequency: float, index: Array | float) -> Array:
    """Scale synchrotron intensity to 23 GHz, by the factor (23 / frequency)^index.

    Parameters
    ----------
    intensity
        A map in uK_RJ, of shape (1, pixels).
    frequency
        Its frequency in GHz.
    index
        The spectral index of the brightness temperature, as a number or a map.

    Returns
    -------
    intensity
        The map at 23 GHz in uK_RJ.
    """
    gain = power_law(np.array(SYNCHROTRON_FREQUENCY), frequency, index)
    return (intensity * gain).astype(intensity.dtype)


def smoothed(stokes: Array, fwhm: float, *, threads: int = 1) -> Array:
    """Smooth IQU maps of shape (3, pixels) with a Gaussian whose FWHM, in radians, may be 0."""
    return filtered(stokes, smoothing_window(fwhm, 3), threads=threads) if fwhm else stokes


def stretched_index(beta: Array, stretch: float) -> Array:
    """Rescale the variation of a spectral index about its mean.

        beta -> mean + stretch (beta - mean)

    This is used to match the variation seen by S-PASS (Krachmalnicoff et al. 2018).

    Parameters
    ----------
    beta
        A map of the index, of shape (1, pixels).
    stretch
        The factor on its fluctuations.

    Returns
    -------
    beta
        The rescaled map.
    """
    mean = float(beta.mean(dtype=np.float64))
    return mean + stretch * (beta - mean)


def curvature(intensity: Array, *, threads: int = 1) -> tuple[Array, Array]:
    """Make the template of synchrotron curvature, and the modulation of its small scales.

    Both are linear in the logarithm of the intensity, smoothed by 5 degrees.

    Parameters
    ----------
    intensity
        The synchrotron intensity in any unit, of shape (1, pixels).
    threads
        The number of threads to use.

    Returns
    -------
    template
        The curvature, which spans `CURVATURE_RANGE`, of shape (1, pixels).
    modulation
        The modulation, which spans `CURVATURE_MODULATION_RANGE`, of shape (1, pixels).
    """
    invalid = intensity[0] <= 0
    brightness = np.log(np.where(invalid, 1, intensity))
    fill_blanks(brightness, invalid)
    smooth = filtered(brightness, smoothing_window(CURVATURE_SMOOTHING), threads=threads)
    extent = smooth.min(), smooth.max()
    template = np.interp(smooth, extent, CURVATURE_RANGE).astype(np.float32)
    modulation = np.interp(smooth, extent, CURVATURE_MODULATION_RANGE).astype(np.float32)
    return template, modulation


def polarised(intensity: Array, fraction: Array | float, direction: Array) -> Array:
    """Polarise an intensity map at the angles of another map.

    Parameters
    ----------
    intensity
        I, of shape (1, pixels).
    fraction
        P / I, as a number or a map.
    direction
        Q and U of any amplitude, of shape (2, pixels). Where both are zero, so is the result's
        polarisation.

    Returns
    -------
    stokes
        I, Q and U, of shape (3, pixels).
    """
    length = np.hypot(direction[0], direction[1])
    polarisation = fraction * intensity * direction / np.where(length > 0, length, 1)
    return np.concatenate([intensity, polarisation])

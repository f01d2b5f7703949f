"""From calibrated survey maps to the templates that small scales are added to."""

import numpy as np

from skyloom.emission.laws import modified_blackbody, power_law
from skyloom.sphere.analysis import filtered
from skyloom.sphere.grid import ARCMIN, Array, chunks
from skyloom.sphere.resample import fill_blanks
from skyloom.sphere.windows import smoothing_window

DUST_FREQUENCY, SYNCHROTRON_FREQUENCY = 353.0, 23.0
# GNILC's squared needlet windows are differences of squared Gaussians, so the first six sum to
# the square of the sixth, of 15 arcmin. With the native 5 arcmin, that makes 21.8.
SIX_NEEDLETS = 15 * np.sqrt(2) * ARCMIN
CURVATURE_SMOOTHING = np.radians(5.0)
CURVATURE_RANGE = (-0.041, -0.076)  # from the faintest sky to the brightest
CURVATURE_MODULATION_RANGE = (0.1, 2.0)


def uniform_resolution(intensity: Array, *, threads: int = 1) -> Array:
    """GNILC's intensity from its first six needlets alone: Eqs. 12 and 13."""
    return filtered(intensity, smoothing_window(SIX_NEEDLETS), threads=threads)


def dust_intensity(intensity: Array, frequency: float, beta: Array, temperature: Array) -> Array:
    """Intensity given at `frequency`, brought to 353 GHz."""
    out, target = np.empty_like(intensity), np.array(DUST_FREQUENCY)
    for part in chunks(intensity.shape[1]):
        gain = modified_blackbody(target, frequency, beta[:, part], temperature[:, part])
        out[:, part] = intensity[:, part] * gain
    return out


def synchrotron_intensity(intensity: Array, frequency: float, index: Array | float) -> Array:
    """Intensity given at `frequency`, brought to 23 GHz."""
    gain = power_law(np.array(SYNCHROTRON_FREQUENCY), frequency, index)
    return (intensity * gain).astype(intensity.dtype)


def stretched_index(beta: Array, stretch: float) -> Array:
    """Scale the variations about the mean, as S-PASS asks (Krachmalnicoff et al. 2018)."""
    mean = float(beta.mean(dtype=np.float64))
    return mean + stretch * (beta - mean)


def curvature(intensity: Array, *, threads: int = 1) -> tuple[Array, Array]:
    """The synchrotron curvature, and the modulation of its small scales.

    Both are linear in the logarithm of the intensity, smoothed by 5 degrees.
    """
    invalid = intensity[0] <= 0
    brightness = np.log(np.where(invalid, 1, intensity))
    fill_blanks(brightness, invalid)
    smooth = filtered(brightness, smoothing_window(CURVATURE_SMOOTHING), threads=threads)
    extent = smooth.min(), smooth.max()
    template, strength = (
        np.interp(smooth, extent, span).astype(np.float32)
        for span in (CURVATURE_RANGE, CURVATURE_MODULATION_RANGE)
    )
    return template, strength


def co_template(line: Array, valid: Array, fwhm: float, nside: int, *, threads: int = 1) -> Array:
    """A Planck Type-1 line map, masked and smoothed to hide its noise."""
    return filtered(line * valid, smoothing_window(fwhm), nside=nside, threads=threads)


def polarised(intensity: Array, fraction: Array | float, direction: Array) -> Array:
    """IQU at a polarisation fraction, with the angle of the Q and U in `direction`."""
    size = np.hypot(*direction)
    return np.concatenate(
        [intensity, fraction * intensity * direction / np.where(size > 0, size, 1)]
    )

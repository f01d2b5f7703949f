"""The mask under which spectra are measured, and its derivatives."""

import numpy as np

from skyloom.sphere.alm import apply_window, auto_spectra, spin_2_factor
from skyloom.sphere.analysis import analyse, band_limit
from skyloom.sphere.grid import Array, directions, nside_of, pixel_area
from skyloom.sphere.masks import cosine_ramp, distance_to_cut
from skyloom.sphere.resample import filtered, resample_as_scalars
from skyloom.sphere.rotation import Frame, rotate, rotation_matrix
from skyloom.sphere.synthesis import synthesise, synthesise_spin
from skyloom.sphere.windows import smoothing_window

TAPER = np.radians(10)
GALACTIC_CUT = np.radians(20)  # in latitude
WHOLE_SKY = 0.8  # A survey that covers more than this fraction is given the Galactic cut.
ENOUGH_PIXELS = 20_000  # to draw the smooth weight of a survey
POLAR_TAPER = 8  # pixels


def sky_fraction(mask: Array) -> float:
    """Return f_sky = <w^2>^2 / <w^4>, the fraction of the modes that an apodised mask w keeps."""
    return float(np.mean(mask**2) ** 2 / np.mean(mask**4))


def default_mask(hits: Array, frame: Frame, fsky: float | None = None) -> Array:
    """Make a smooth inverse-variance weight that falls to zero inside the edge of a survey.

    The hits are multiplied by a cosine taper of 10 degrees, or less on a small patch, and are then
    smoothed. A survey of nearly the whole sky also loses the Galactic latitudes |b| < 20 degrees.

    Parameters
    ----------
    hits
        A map of shape (pixels,) in `frame`, which is zero where nothing is observed.
    fsky
        If this is given, the Galactic cut is moved so as to leave about this fraction of the sky.

    Returns
    -------
    mask
        A map of the same shape, with a peak of 1.
    """
    nside = nside_of(hits)
    observed = hits > 0
    coarse = nside
    while observed.mean() * 12 * (coarse // 2) ** 2 >= ENOUGH_PIXELS:
        coarse //= 2
    weight, covered = resample_as_scalars(np.array([hits / hits.max(), observed]), coarse)
    keep = covered > 1 - 1e-6
    if observed.mean() > WHOLE_SKY:
        _, _, galactic_pole = rotation_matrix(frame, "galactic")
        cut = np.arcsin(1 - fsky) - TAPER if fsky else GALACTIC_CUT
        keep &= np.abs(directions(coarse) @ galactic_pole) > np.sin(cut)
    if not keep.any():
        return np.zeros(len(hits))

    distance = distance_to_cut(keep)
    taper = min(TAPER, 0.6 * distance.max())
    fwhm = max(taper / 5, 2 * np.sqrt(pixel_area(coarse)))
    # The taper starts far enough inside the edge that smoothing carries no weight across it.
    weight = weight * cosine_ramp((distance - 1.25 * fwhm) / taper)
    (smooth,) = filtered(weight[None].astype(float), smoothing_window(fwhm), nside=nside)
    (is_inside,) = resample_as_scalars(1.0 * keep[None], nside) > 0
    smooth = np.maximum(smooth, 0) * is_inside
    # Sums over the pixels at the poles are inaccurate, and on a coarse grid they leak E into B.
    polar_taper = POLAR_TAPER * np.sqrt(pixel_area(nside))
    if polar_taper > taper / 3:
        from_pole = np.arccos(np.abs(directions(nside)[:, 2]))
        smooth *= cosine_ramp(from_pole / polar_taper) ** 2
    return smooth / max(smooth.max(), 1e-30)


def interpolated_mask(mask: Array, source: Frame, frame: Frame, nside: int) -> Array:
    """Bring a mask to another frame or a finer grid, without the steps that copying leaves."""
    alm = analyse(mask[None], band_limit(min(nside, nside_of(mask)))).alm
    (smooth,) = synthesise(rotate(alm, source, frame), nside)
    return np.maximum(smooth, 0)


def weights_and_power(mask: Array, is_pure: bool, *, threads: int = 1) -> tuple[Array, Array]:
    """Compute all that an estimator needs to know of a mask.

    Parameters
    ----------
    mask
        The weight w, of shape (pixels,).
    is_pure
        Whether B is to be purified, which needs the derivatives of w.

    Returns
    -------
    weights
        w, of shape (1, pixels). For pure B, four more rows hold its first and second derivatives,
        as fields of spin 1 and spin 2. They are zero wherever w is.
    power
        The C_ell of w, up to 2.5 Nside.
    """
    nside = nside_of(mask)
    # Second derivatives amplify any error in the a_lm, so these are found by least squares.
    alm = analyse(mask[None].astype(float), band_limit(nside), threads=threads).alm
    ell = np.arange(band_limit(nside) + 1)
    rows = [mask[None].astype(np.float32)]
    factors = {1: -np.sqrt(ell * (ell + 1.0)), 2: spin_2_factor(ell[-1])} if is_pure else {}
    for spin, factor in factors.items():
        gradient = apply_window(alm.copy(), factor)
        derivative = synthesise_spin(gradient, spin, nside, threads=threads)
        rows.append((derivative * (mask > 0)).astype(np.float32))
    return np.concatenate(rows), auto_spectra(alm)[0]

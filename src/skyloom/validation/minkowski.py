"""Minkowski functionals, as in the Pan-Experiment Galactic Science Group (2025), section 5.5.

V0, V1 and V2 are the area, perimeter and Euler characteristic of a field's excursion sets, per
steradian. An array of them has the shape (3, thresholds), with thresholds in standard deviations.
"""

from math import erfc

import numpy as np
from ducc0 import sht

from skyloom.sphere.alm import apply_window, lmax_of, spectra
from skyloom.sphere.gaussian import draw_alm
from skyloom.sphere.grid import Array, rings, tangent_plane
from skyloom.sphere.masks import masked_alm
from skyloom.sphere.resample import filtered
from skyloom.sphere.synthesis import synthesise
from skyloom.sphere.windows import smoothing_window

THRESHOLDS, STEP = np.linspace(-3, 3, 25, retstep=True)
ELL_MIN = 200
LMAX = 2048
PATCH_CENTRE = (np.radians(-15), np.radians(45))  # Galactic longitude and latitude
PATCH_WIDTH = np.radians(20)
LOCAL = np.radians(11.3)  # the scale on which the modulation varies
KINDS = ("log tensor", "Gaussian", "modulated Gaussian")


def gaussian_functionals(gradient_variance: float) -> Array:
    """Compute the functionals of a Gaussian field of unit variance.

    With tau half of `gradient_variance`, the mean squared gradient in rad^-2, they are

        V0 = erfc(nu / sqrt(2)) / 2
        V1 = sqrt(tau) exp(-nu^2 / 2) / 8
        V2 = tau nu exp(-nu^2 / 2) / (2 pi)^1.5
    """
    tau = gradient_variance / 2
    bell = np.exp(-(THRESHOLDS**2) / 2)
    area = [erfc(level / np.sqrt(2)) / 2 for level in THRESHOLDS]
    perimeter = np.sqrt(tau) / 8 * bell
    euler = tau / (2 * np.pi) ** 1.5 * THRESHOLDS * bell
    return np.array([area, perimeter, euler])


def on_sphere(alm: Array, nside: int, region: Array) -> tuple[Array, Array]:
    """Measure the functionals of a scalar field on the sphere.

    Parameters
    ----------
    alm
        The field's coefficients, of shape (1, modes).
    region
        A boolean mask of the pixels to use, at `nside`.

    Returns
    -------
    The measured functionals, and those of a Gaussian field with the same mean squared gradient.
    """
    lmax = lmax_of(alm)
    grid = rings(nside)
    laplacian = np.arange(lmax + 1.0) * np.arange(1, lmax + 2)

    def derivative(window: Array, spin: int) -> Array:
        maps = sht.synthesis(
            alm=apply_window(alm.copy(), window),
            lmax=lmax,
            spin=spin,
            theta=grid.theta,
            mode="GRAD_ONLY" if spin else "STANDARD",
            **grid.layout,
        )
        return maps[:, region]

    field = derivative(np.ones(lmax + 1), spin=0)[0]
    x, y = derivative(np.sqrt(laplacian), spin=1)
    # The second derivatives come as xx + yy, and as xx - yy with 2 xy.
    trace = derivative(-laplacian, spin=0)[0]
    difference, twice_xy = derivative(-np.sqrt(np.maximum(laplacian * (laplacian - 2), 0)), spin=2)
    xx = (trace + difference) / 2
    yy = (trace - difference) / 2
    return _functionals(field, x, y, xx, twice_xy / 2, yy)


def on_plane(image: Array, pixel: float) -> tuple[Array, Array]:
    """Do as `on_sphere` for a flat image, whose pixels of `pixel` radians resolve the field."""
    x, y = np.gradient(image, pixel)
    xx, xy = np.gradient(x, pixel)
    yy = np.gradient(y, pixel, axis=1)
    # Within two pixels of the border, the differences are one-sided.
    interiors = [each[2:-2, 2:-2].ravel() for each in (image, x, y, xx, xy, yy)]
    return _functionals(*interiors)


def flat_patch(alm: Array) -> tuple[Array, float]:
    """Project a scalar onto the plane tangent at `PATCH_CENTRE`; also return a pixel's width."""
    lmax = lmax_of(alm)
    count = int(PATCH_WIDTH * lmax * 3)
    where = tangent_plane(*PATCH_CENTRE, PATCH_WIDTH, count)
    values = sht.synthesis_general(
        alm=alm.astype(complex), spin=0, lmax=lmax, loc=where, epsilon=1e-7
    )
    return values.reshape(count, count), PATCH_WIDTH / (count - 1)


def three_kinds(scalar: Array, mask: Array, nside: int, lmax: int) -> list[Array]:
    """Return the a_lm of a map's small scales, and of the two Gaussian fields of `KINDS`.

    Both have the spectrum of the first. The last is also modulated by the local rms of the first,
    so that it has the same power on any mask.
    """
    ell = np.arange(lmax + 1)
    high_pass = 1 / (1 + np.exp(-40 * (ell / ELL_MIN - 1.05)))  # Eq. 11 of the same work
    small = apply_window(masked_alm(scalar, mask, lmax), high_pass)
    gaussian = draw_alm(spectra(small), lmax, 0, "Gaussian small scales").astype(complex)
    variance = filtered(synthesise(small, nside) ** 2, smoothing_window(LOCAL))
    modulated = synthesise(gaussian, nside) * np.sqrt(np.maximum(variance / variance.mean(), 0))
    return [small, gaussian, masked_alm(modulated, np.ones_like(mask), lmax)]


def _functionals(field: Array, *derivatives: Array) -> tuple[Array, Array]:
    """Integrate a field and its derivatives x, y, xx, xy and yy over points of equal area."""
    sigma = field.std()
    level = (field - field.mean()) / sigma
    x, y, xx, xy, yy = np.array(derivatives) / sigma
    squared_gradient = np.maximum(x**2 + y**2, 1e-300)
    edges = np.r_[THRESHOLDS, THRESHOLDS[-1] + STEP] - STEP / 2

    def along_contours(weights: Array) -> Array:
        sums, _ = np.histogram(level, edges, weights=weights)
        return sums / (STEP * len(level))

    area = 1 - np.searchsorted(np.sort(level), THRESHOLDS) / len(level)
    perimeter = along_contours(np.sqrt(squared_gradient)) / 4
    curvature = (2 * x * y * xy - x**2 * yy - y**2 * xx) / squared_gradient
    euler = along_contours(curvature) / (2 * np.pi)
    return np.array([area, perimeter, euler]), gaussian_functionals(squared_gradient.mean())

"""How strong the small scales are in each part of the sky: Eqs. 8 and 9."""

from dataclasses import dataclass, replace

import numpy as np

from skyloom.sphere.alm import apply_window, lmax_of, resized, spectra
from skyloom.sphere.analysis import analyse
from skyloom.sphere.grid import Array, directions
from skyloom.sphere.masks import disc_alm, discs
from skyloom.sphere.synthesis import synthesise
from skyloom.sphere.windows import gaussian_beam

CENTRES_NSIDE = 8
SPACING = np.sqrt(np.pi / 3) / CENTRES_NSIDE
MODULATION_LMAX = 96
SLOPES = np.linspace(-5, 3, 161)  # of C_ell


@dataclass(frozen=True)
class Discs:
    """The discs, and the multipoles over which a power law is fitted in each."""

    ell_star: int
    tt_range: tuple[int, int]
    ee_range: tuple[int, int]
    radius: float = np.radians(11.3)
    taper: float = np.radians(2.0)

    def resolved_by(self, lmax: int) -> "Discs":
        """These settings, with any range that passes `lmax` moved down in proportion."""

        def lowered(span: tuple[int, int]) -> tuple[int, int]:
            return span if span[1] <= lmax else (max(2, span[0] * lmax // span[1]), lmax)

        tt, ee = lowered(self.tt_range), lowered(self.ee_range)
        return replace(self, ell_star=min(self.ell_star, lmax), tt_range=tt, ee_range=ee)


def modulation(alm: Array, settings: Discs, *, threads: int = 1) -> Array:
    """Coefficients of m_i and m_p, as two scalars, from those of the log tensor."""
    ranges = (settings.tt_range, settings.ee_range)
    lmax = max(high for _, high in ranges)
    # A disc mixes multipoles this far apart.
    reach = min(lmax_of(alm), lmax + round(3 * np.pi / settings.radius))
    nside = max(64, 2 ** int(np.ceil(np.log2(reach / 2))))
    field = whitened(resized(alm.astype(complex), reach), settings)
    maps = synthesise(field, nside, threads=threads)

    def power(cl: Array) -> Array:
        return np.array([fit_power_law(cl[i, i], ranges[i], settings.ell_star)[0] for i in (0, 1)])

    whole_sky = power(spectra(field))
    total, cover = np.zeros((2, maps.shape[1])), np.zeros(maps.shape[1])
    for disc in discs(nside, directions(CENTRES_NSIDE), settings.radius, settings.taper):
        local = power(spectra(disc_alm(maps, disc, lmax, threads=threads)))
        ratio = np.divide(local, whole_sky, out=np.ones(2), where=whole_sky > 0)
        total[:, disc.pixels] += np.sqrt(ratio)[:, None] * disc.weight
        cover[disc.pixels] += disc.weight

    # Smoothing by the spacing of the discs erases the imprint of their rims.
    window = gaussian_beam(SPACING, MODULATION_LMAX)[0]
    rows = [analyse(row[None] / cover, MODULATION_LMAX, threads=threads).alm for row in total]
    return apply_window(np.concatenate(rows), window).astype(np.complex64)


def whitened(alm: Array, settings: Discs) -> Array:
    """The field with its whole-sky slopes divided out in place, and unchanged at ell_star.

    The rim of a disc leaks power from large scales into small. On a flat spectrum the leaks
    cancel, so that the pseudo-spectrum needs no decoupling.
    """
    cl, position = spectra(alm), np.arange(1, lmax_of(alm) + 1) / settings.ell_star
    tt, ee = (
        fit_power_law(cl[row, row], span, settings.ell_star)[1]
        for row, span in enumerate((settings.tt_range, settings.ee_range))
    )
    window = position ** (-np.array([[tt], [ee], [ee]]) / 2)
    return apply_window(alm, np.pad(window, ((0, 0), (1, 0))))


def fit_power_law(cl: Array, span: tuple[int, int], ell_star: int) -> tuple[float, float]:
    """The value at `ell_star`, and the slope, that are most likely for 2 ell + 1 Gaussian modes.

    A fit to the logarithm would be biased low where there are few modes.
    """
    ell = np.arange(*span)
    modes, position = (2 * ell + 1) / (2 * ell + 1).sum(), np.log(ell / ell_star)
    amplitude = np.exp(-np.outer(SLOPES, position)) @ (modes * cl[ell])
    best = np.argmin(amplitude * np.exp(SLOPES * (modes @ position)))
    return float(amplitude[best]), float(SLOPES[best])

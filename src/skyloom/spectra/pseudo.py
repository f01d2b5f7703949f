"""The pseudo-a_lm of masked maps, with pure B modes, and their binned spectra.

A mask w mixes E into B. The pure estimator of Smith (2006) removes that leakage with two further
terms, which hold the derivatives of w. With (p, q) and (s, t) the derivatives of spin 1 and 2, A_n
the analysis of spin n, and N_ell = sqrt((ell + 2)! / (ell - 2)!), it is

    B = A_2[wQ, wU] + 2 A_1[pQ + qU, pU - qQ] / sqrt((ell + 2)(ell - 1)) + A_0[sU - tQ] / N_ell.

Two scalar transforms give both of the further terms, in half the time. With f and g the two
components of the field of spin 1 divided by sin(theta), and S_lm = A_0[g], the terms add up to

    (A_0[sU - tQ + 2 i m f] + 2 ell e_(l+1) S_(l+1)m - 2 (ell + 1) e_l S_(l-1)m) / N_ell,

because sin(theta) dY_l/dtheta = ell e_(l+1) Y_(l+1) - (ell + 1) e_l Y_(l-1), where
e_l^2 = (ell^2 - m^2) / (4 ell^2 - 1).
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import numpy as np
from ducc0 import sht

from skyloom.spectra.bins import Bins
from skyloom.sphere.alm import azimuthal_orders, multipoles, spin_2_factor
from skyloom.sphere.grid import (
    Array,
    chunks,
    directions,
    in_threads,
    nside_of,
    pixel_area,
    rings,
    rings_holding,
)
from skyloom.sphere.synthesis import adjoint_spin

CACHED_PIXELS = 2**16  # The products with the weights are formed in blocks of about this size.


def pure_factors(lmax: int) -> Array:
    """Return the factors on the terms of pure B with 0, 1 and 2 derivatives: (3, lmax + 1)."""
    ell = np.arange(2.0, lmax + 1)
    factors = [ell**0, 2 / np.sqrt((ell + 2) * (ell - 1)), 1 / spin_2_factor(lmax)[2:]]
    return np.pad(factors, ((0, 0), (2, 0)))


class MaskedAnalysis:
    """Computes pseudo-a_lm as sums over pixels, visiting only the rings that the mask lies on.

    Parameters
    ----------
    weights
        The mask, and for pure B its derivatives, from `weights_and_power`.
    fields
        "T", "EB" or "TEB".
    lmax
        The highest multipole to compute.
    has_dipole
        Whether to subtract the monopole and the dipole that fit I best. The solar dipole is so
        bright that any mask would leak it into TT.
    """

    def __init__(
        self, weights: Array, fields: str, lmax: int, threads: int = 1, has_dipole: bool = False
    ) -> None:
        self.nside = nside_of(weights)
        self.band = rings_holding(self.nside, np.flatnonzero(weights[0]))
        self.weights = weights[:, self.band.pixels] * np.float32(pixel_area(self.nside))
        # The first derivatives are kept divided by sin(theta).
        self.weights[1:3] /= np.sin(self.band.theta).repeat(self.band.nphi.astype(int))
        self.fields = fields
        self.lmax = lmax
        self.threads = threads
        self.has_dipole = has_dipole

        ell = multipoles(lmax)
        m = azimuthal_orders(lmax)
        below, above = (np.sqrt((n**2 - m**2) / (4 * n**2 - 1)) for n in (ell + 0.0, ell + 1.0))
        factors = np.array([ell**0, 2 * ell * above, -2 * (ell + 1) * below])
        self._factors = (factors * pure_factors(lmax)[2, ell]).astype(np.complex64)
        # The places of ell + 1 and ell - 1 among the modes up to lmax + 1.
        self._neighbours = np.arange(len(m)) + m + [[1], [-1]]

    def __call__(self, maps: Array) -> Array:
        """Take IQU of shape (3, pixels), or QU alone, to a_lm of shape (fields, modes).

        The pixels outside the mask are not used, and may be blank.
        """
        parts = [self.intensity(maps[:1])] if "T" in self.fields else []
        if "B" in self.fields:
            parts.append(self.polarisation(maps[-2:, self.band.pixels])[0])
        return np.concatenate(parts)

    def intensity(self, maps: Array) -> Array:
        """Take I of shape (1, pixels) to T, of shape (1, modes)."""
        kept = np.where(self.weights[0] > 0, maps[:, self.band.pixels], 0)
        if self.has_dipole:
            kept -= self._dipole(kept[0])
        return adjoint_spin(self.weights[0] * kept, 0, self.band, self.lmax, threads=self.threads)

    def polarisation(self, stokes: Array, with_rotated: bool = False) -> Array:
        """Take QU on the rings of `band` to E and B, of shape (1, 2, modes).

        `with_rotated` adds those of the map (-U, Q), whose E modes have been rotated into B. The
        two maps share their Fourier transforms, and that of spin 2.
        """
        series = self._ring_series(stokes, with_rotated)
        e, b = self._sums(series[:2], self.lmax, spin=2)
        alm = np.array([[e, b], [-b, e]] if with_rotated else [[e, b]])
        if len(series) > 2:
            alm[0, 1] += self._further_terms(*series[2:5])
            if with_rotated:
                alm[1, 1] += self._further_terms(-series[3], series[2], series[5])
        return alm

    def _ring_series(self, stokes: Array, with_rotated: bool) -> Array:
        """Return the Fourier series of each product with the weights: (terms, rings, orders)."""
        band = self.band
        count = 5 + with_rotated if len(self.weights) > 1 else 2
        series = np.empty((count, len(band.theta), self.lmax + 2), np.result_type(stokes, 1j))

        def fill(part: slice) -> None:
            block = rings(self.nside, band.index.start + part.start, band.index.start + part.stop)
            offset = band.pixels.start
            pixels = slice(block.pixels.start - offset, block.pixels.stop - offset)
            w, *derivatives = self.weights[:, pixels]
            q_map, u_map = np.where(w > 0, stokes[:, pixels], 0)
            terms = [w * q_map, w * u_map]
            if derivatives:
                p, q, s, t = derivatives
                terms += [p * q_map + q * u_map, p * u_map - q * q_map, s * u_map - t * q_map]
                if with_rotated:
                    terms.append(s * q_map + t * u_map)
            values = np.array(terms, series.real.dtype)
            sht.map2leg(map=values, leg=series[:, part], mmax=self.lmax + 1, **block.layout)

        step = max(CACHED_PIXELS // (4 * self.nside), 1)
        in_threads(fill, chunks(len(band.theta), step), self.threads)
        return series

    def _further_terms(self, first: Array, second: Array, scalar: Array) -> Array:
        """Sum the further terms from the series of f, g and sU - tQ, each (rings, orders)."""
        two_i_m = 2j * np.arange(self.lmax + 2, dtype=np.float32)
        (terms,) = self._sums((scalar + two_i_m * first)[None], self.lmax)
        (s,) = self._sums(second[None], self.lmax + 1)
        terms *= self._factors[0]
        for factor, places in zip(self._factors[1:], self._neighbours, strict=True):
            terms += factor * s.take(places)
        return terms

    def _dipole(self, intensity: Array) -> Array:
        templates = np.c_[np.ones(len(intensity)), directions(self.nside)[self.band.pixels]]
        weighted = templates.T * self.weights[0]
        return templates @ np.linalg.solve(weighted @ templates, weighted @ intensity)

    def _sums(self, series: Array, lmax: int, spin: int = 0) -> Array:
        """Do the Legendre sums over the rings."""
        # ducc0 sums a ring and its mirror image together. If many rings have none, it is faster to
        # interpolate to fewer. Single precision then suffices only for the small further terms.
        unpaired = abs(self.band.index.start + self.band.index.stop + 1 - 4 * self.nside)
        interpolates = min(unpaired, len(self.band.theta)) > max(1.5 * lmax, 500)
        leg = series[..., : lmax + 1]
        leg = leg.astype(complex) if interpolates and spin else leg
        options = {"theta": self.band.theta, "theta_interpol": interpolates}
        alm = sht.leg2alm(leg=leg, lmax=lmax, spin=spin, nthreads=self.threads, **options)
        return alm.astype(series.dtype, copy=False)


def binned_spectra(alm: Array, bins: Bins) -> Array:
    """Compute the bandpowers between all pairs of fields.

    Parameters
    ----------
    alm
        Coefficients up to `bins.lmax`, of shape (channels, fields, modes).

    Returns
    -------
    bandpowers
        Of shape (channels, fields, channels, fields, bins).
    """
    rows = alm.reshape(-1, alm.shape[-1])
    spectra = []
    for modes, scale in _modes_by_bin(bins):
        scaled = rows.take(modes, axis=1).astype(complex, copy=False).view(float)
        scaled *= scale
        spectra.append(scaled @ scaled.T)
    return np.stack(spectra, axis=-1).reshape(*alm.shape[:2], *alm.shape[:2], -1)


def mean_cross_spectra(splits: Iterable[Array], bins: Bins) -> Array:
    """Average `binned_spectra` over the pairs of different splits, which have no noise bias.

    The sum over all pairs is the spectrum of the sum, so each split is needed only once.
    """
    total: Array | int = 0
    autos: Array | int = 0
    count = 0
    for alm in splits:
        total = np.add(total, alm, dtype=complex)
        autos = autos + binned_spectra(alm, bins)
        count += 1
    return (binned_spectra(np.asarray(total), bins) - autos) / (count * (count - 1))


@lru_cache(1)
def _modes_by_bin(bins: Bins) -> list[tuple[Array, Array]]:
    """List each bin's modes, with the root of the weight of each real and imaginary part."""
    ell = multipoles(bins.lmax)
    both_signs = np.where(azimuthal_orders(bins.lmax) > 0, 2, 1)
    scale = np.sqrt(both_signs * bins.averaging(bins.lmax).sum(axis=0)[ell] / (2 * ell + 1))
    order = np.argsort(ell, kind="stable")
    starts = np.searchsorted(ell[order], bins.edges)
    return [(order[a:b], scale[order[a:b]].repeat(2)) for a, b in pairwise(starts)]

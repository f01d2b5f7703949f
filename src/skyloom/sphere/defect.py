"""The difference between a sum over HEALPix pixels and an integral over the sphere.

Let G be a synthesis followed by its weighted adjoint. On a grid with an exact quadrature rule, G is
the identity. On HEALPix the defect G - 1 has two causes. Both involve so few rings that G - 1 is
much cheaper to apply than G.

The first is aliasing: a ring of n pixels cannot distinguish the order m from m + n. This matters
only where the harmonics of both orders are significant on the ring.

The second is the sum over rings, which is an accurate quadrature except at the poles and at the
edges of the polar caps. Its error can be written as a weighted sum over a few colatitudes near
those places.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from ducc0 import sht

from skyloom.sphere.alm import mode_count
from skyloom.sphere.grid import Array, Rings, blocks, chunks, in_threads, rings
from skyloom.sphere.synthesis import RingSeries, zonal_moments

NEGLIGIBLE = 1e-8  # as a fraction of a field
TILE_ORDERS = 32  # how many orders share one list of rings
SPREADS = (16, 24, 32, 64)  # how many nodes to try on each side of a cap's edge, and at a pole
FIT_TOLERANCE = 3e-7  # on the error of the worst field at the worst position
CAP_EDGE = np.arccos(2 / 3)
Tile = tuple[slice, dict[str, Any]]
"""A range of orders on a set of rings, which are transformed together.

The slice says where their Fourier coefficients lie, ring after ring, among those of all tiles. The
keywords describe them to ducc0.
"""


@dataclass(frozen=True)
class Coupling:
    """One term of G - 1, which adds some Fourier coefficients of a ring to others.

    Attributes
    ----------
    theta
        The colatitude of the ring.
    orders
        The orders m that are added to.
    partners
        The order that is added to each. A negative order stands for the complex conjugate of the
        positive one.
    weight
        The factor on what is added, in steradians.
    """

    theta: float
    orders: Array
    partners: Array
    weight: float


class Defect:
    """The operator G - 1, as a sum of couplings.

    It reads and changes only the first `modes` coefficients, which hold the coupled orders.

    Parameters
    ----------
    couplings
        The terms from `aliasing` and, for least squares, from `ring_sum_error`.
    lmax
        The band limit.
    """

    def __init__(self, couplings: list[Coupling], lmax: int) -> None:
        counts = [len(each.orders) for each in couplings]
        theta = np.repeat([each.theta for each in couplings], counts)
        orders = np.concatenate([each.orders for each in couplings])
        partners = np.concatenate([each.partners for each in couplings])
        self.lmax = lmax
        self.modes = mode_count(lmax, int(orders.max()))
        self.weights = np.repeat([each.weight for each in couplings], counts)
        self.is_conjugate = partners < 0

        # A tile holds all its orders on each ring where any of them is coupled.
        all_theta, ring = np.unique(theta, return_inverse=True)
        parts = list(chunks(int(orders.max()) + 1, TILE_ORDERS))
        is_needed = np.zeros((len(parts), len(all_theta)), bool)
        is_needed[orders // TILE_ORDERS, ring] = True
        first_terms = np.zeros(is_needed.shape, int)
        self.tiles: list[Tile] = []
        self.term_count = 0
        for part, needed, first in zip(parts, is_needed, first_terms, strict=True):
            m = np.arange(part.start, part.stop, dtype=np.uintp)
            terms = slice(self.term_count, self.term_count + needed.sum() * len(m))
            first[needed] = np.arange(terms.start, terms.stop, len(m))
            start = m * (2 * lmax + 1 - m) // 2
            layout = {"lmax": lmax, "theta": all_theta[needed], "mval": m, "mstart": start}
            self.tiles.append((terms, layout))
            self.term_count = terms.stop

        def index_of(m: Array) -> Array:
            return first_terms[m // TILE_ORDERS, ring] + m % TILE_ORDERS

        self.targets = index_of(orders)
        # Couplings are mutual, so every partner is among the orders of its ring.
        self.sources = index_of(np.abs(partners))

    def __call__(self, alm: Array, spin: int, *, threads: int = 1) -> Array:
        """Apply G - 1 to coefficients of shape (rows, `modes`): T at spin 0, or EB at spin 2."""
        rows = len(alm)
        terms = np.empty((rows, self.term_count), alm.dtype)
        coupled = np.zeros_like(terms)
        out = np.empty((rows, self.modes), alm.dtype)

        def to_rings(tile: Tile) -> None:
            place, layout = tile
            terms[:, place] = sht.alm2leg(alm=alm, spin=spin, **layout).reshape(rows, -1)

        def from_rings(tile: Tile) -> None:
            place, layout = tile
            series = coupled[:, place].reshape(rows, len(layout["theta"]), -1)
            sht.leg2alm(leg=series, alm=out, spin=spin, **layout)

        in_threads(to_rings, self.tiles, threads)
        for source, target in zip(terms, coupled, strict=True):
            values = source[self.sources]
            np.conjugate(values, out=values, where=self.is_conjugate)
            values *= self.weights
            np.add.at(target, self.targets, values)
        in_threads(from_rings, self.tiles, threads)
        return as_real_field(out, self.lmax)


class DirectDefect:
    """The operator G - 1 by two full transforms, for an lmax so high that most rings alias.

    Parameters
    ----------
    nside, lmax
        The HEALPix resolution and the band limit.
    weights
        The weight of a pixel on each ring, in steradians, of shape (4 nside - 1,).
    """

    def __init__(self, nside: int, lmax: int, weights: Array) -> None:
        self.nside = nside
        self.lmax = lmax
        self.weights = weights
        self.modes = mode_count(lmax)

    def __call__(self, alm: Array, spin: int, *, threads: int = 1) -> Array:
        """Apply G - 1 to coefficients of shape (rows, `modes`): T at spin 0, or EB at spin 2."""
        field = RingSeries(alm, self.nside, threads=threads)

        def through_pixels(block: Rings) -> None:
            sht.map2leg(
                map=field.pixels(block),
                leg=field.series[:, block.index],
                mmax=self.lmax,
                ringfactor=self.weights[block.index],
                **block.layout,
            )

        in_threads(through_pixels, blocks(self.nside), threads)
        theta = rings(self.nside).theta
        out = sht.leg2alm(
            leg=field.series, lmax=self.lmax, spin=spin, theta=theta, nthreads=threads
        )
        out -= alm
        return as_real_field(out, self.lmax)


def as_real_field(alm: Array, lmax: int) -> Array:
    """Zero in place the imaginary part at m = 0, which rounding leaves and G cannot invert."""
    alm[..., : lmax + 1].imag = 0
    return alm


def aliasing(nside: int, lmax: int, weights: Array) -> Iterator[Coupling]:
    """Find the orders that each ring aliases onto one another.

    Parameters
    ----------
    nside, lmax
        The HEALPix resolution and the band limit.
    weights
        The weight of a pixel on each ring, in steradians, of shape (4 nside - 1,).

    Yields
    ------
    coupling
        The orders of one ring that differ by one multiple of its number of pixels.
    """
    grid = rings(nside)
    m = np.arange(lmax + 1)
    # Two aliased orders add up to at least the ring's length. The worst case is two equal orders.
    may_alias = _envelope(grid.nphi / 2, grid.theta, lmax) ** 2 > NEGLIGIBLE
    # Between the caps, alternate rings are shifted by half a pixel, so their aliasing cancels
    # unless it extends to the edge of a cap.
    if not may_alias[nside - 1]:
        may_alias[nside - 1 : 3 * nside] = False
    for ring in np.flatnonzero(may_alias):
        length = int(grid.nphi[ring])
        envelope = _envelope(m, grid.theta[ring], lmax)
        last = int(m[envelope > NEGLIGIBLE].max())
        max_wraps = 2 * last // length
        present = m[: last + 1]
        for wraps in range(-max_wraps, max_wraps + 1):
            orders = present[np.abs(present + wraps * length) <= last]
            partners = orders + wraps * length
            matters = envelope[orders] * envelope[np.abs(partners)] > NEGLIGIBLE
            if wraps and matters.any():
                sign = np.cos(wraps * length * grid.phi0[ring])
                weight = sign * length * weights[ring]
                yield Coupling(grid.theta[ring], orders[matters], partners[matters], weight)


def ring_sum_error(nside: int, lmax: int, weights: Array) -> tuple[list[Coupling], float]:
    """Express the sum over rings, minus the integral, as weights at a few colatitudes.

    The product of two harmonics of the same order is a polynomial in cos(theta) of degree at most 2
    lmax. The weights are therefore fitted to the error on the Legendre polynomials, and nodes are
    added until the fit meets `FIT_TOLERANCE`.

    Parameters
    ----------
    nside, lmax
        The HEALPix resolution and the band limit.
    weights
        The weight of a pixel on each ring, in steradians, of shape (4 nside - 1,).

    Returns
    -------
    couplings
        One term of G - 1 for each node.
    misfit
        A bound on the relative error of the fit.
    """
    grid = rings(nside)
    degree = 2 * lmax
    error = zonal_moments(grid.theta, weights * grid.nphi, degree)
    error[0] -= np.sqrt(4 * np.pi)
    peaks = np.sqrt((2 * np.arange(degree + 1) + 1) / (4 * np.pi))  # of each Y_l0

    step = np.pi / (1.5 * degree + 2)
    north = np.arange(step / 2, np.pi / 2, step)
    steps_away = np.minimum(north, np.abs(north - CAP_EDGE)) / step
    for spread in SPREADS:
        nodes = north[steps_away < spread]
        pairs = np.c_[nodes, np.pi - nodes]
        design = np.transpose([zonal_moments(pair, np.ones(2), degree) for pair in pairs])
        fitted = np.linalg.lstsq(design, error, rcond=1e-10)[0]
        misfit = float(np.abs(design @ fitted - error) @ peaks)
        if misfit < FIT_TOLERANCE:
            break

    couplings = []
    m = np.arange(lmax + 1)
    for pair, weight in zip(pairs, fitted, strict=True):
        orders = m[_envelope(m, pair[0], lmax) ** 2 > NEGLIGIBLE]
        couplings += [Coupling(theta, orders, orders, weight) for theta in pair]
    return couplings, misfit


def _envelope(order: Array, theta: Array | float, lmax: int) -> Array:
    """Estimate the size at a colatitude of the harmonics of an order, relative to their peak.

    A harmonic decays exponentially where m > ell sin(theta). This is the WKB estimate at `lmax`,
    which errs on the large side.
    """
    ell = lmax + 0.5
    m = np.clip(order - 2, 0, lmax)  # spin 2 reaches two orders farther
    sine = np.sin(theta)
    slope = np.abs(np.cos(theta)) / np.sqrt(ell**2 - m**2)
    decay = m * np.arccosh(np.maximum(m * slope / sine, 1))
    decay -= ell * np.arccosh(np.maximum(ell * slope, 1))
    return np.where(order <= lmax, np.exp(-decay), 0)

"""Drawing the noise of a channel's maps.

White noise is drawn in pixels and red noise in harmonic space. Both are filtered on the whole sky,
and then divided by the square root of the relative hits. Draw 0 of a seed is the noise of the whole
map, and its later draws divide that among the splits.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from skyloom.instrument.filters import Filter
from skyloom.instrument.noise import Streams, red_alm, stream_of, white_power, whole_and_splits
from skyloom.instrument.pixelisations import AlmGrid, Pixelisation
from skyloom.sphere.alm import apply_window, lmax_of, resized
from skyloom.sphere.analysis import pixel_sums
from skyloom.sphere.gaussian import random_stream
from skyloom.sphere.grid import ARCMIN, Array


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of a whole map, in the map's unit, where the hits equal their mean."""

    depth: tuple[float, ...]
    """The white noise of T, Q and U, in the map's unit times arcmin."""
    stream: str
    """The name of the white noise's random stream."""
    red: Array | None
    """N_ell of T, E and B less the white noise, of shape (3, multipoles)."""
    red_streams: Streams
    observed_fraction: float | None = None
    """The fraction of the sky over which the hits are averaged; by default, where there are any."""
    filter: Filter | None = None

    def power(self, lmax: int) -> Array:
        """N_ell of the white and red noise together, times F_ell^2, of shape (3, lmax + 1)."""
        total = white_power(self.depth)[:, None].repeat(lmax + 1, axis=1)
        if self.red is not None:
            total += self.red[:, : lmax + 1]
        return total * self.filter.window(lmax) ** 2 if self.filter else total

    def cross_power(self, other: "Noise", lmax: int) -> Array:
        """Do as `power` between two channels. Different ones share only part of their red noise."""
        if other.stream == self.stream:
            return self.power(lmax)
        weights = dict(other.red_streams)
        correlation = sum(weight * weights.get(name, 0) for name, weight in self.red_streams)
        reds = [replace(each, depth=(0, 0, 0)).power(lmax).clip(0) for each in (self, other)]
        return correlation * np.sqrt(reds[0] * reds[1])

    @property
    def white_gain(self) -> float:
        """The factor on the white noise in each pixel, which is F_ell at high multipoles."""
        return float(self.filter.factor[-1]) if self.filter else 1.0

    @cached_property
    def white_change(self) -> Array | None:
        """The factor on the a_lm of the white noise, less `white_gain`; or None if that is zero.

        It comes from the filter, and from a table of N_ell that falls below the white noise.
        """
        red = np.zeros((3, 1)) if self.red is None else self.red
        end = np.flatnonzero((red < 0).any(axis=0)).max(initial=0) + 1
        deficit = np.minimum(red[:, :end], 0)
        white = white_power(self.depth)[:, None]
        relative = np.divide(deficit, white, out=0 * deficit, where=deficit < 0)
        given = self.filter or Filter(np.ones(1))
        factor = np.tile(given.window(max(len(given.factor), end) - 1), (3, 1))
        factor[:, :end] *= np.sqrt(np.maximum(1 + relative, 0))
        return factor - self.white_gain if (factor != self.white_gain).any() else None


def draw_noise(
    noise: Noise,
    pixelisation: Pixelisation,
    seed: int,
    splits: int = 1,
    last_split: int = 0,
    *,
    threads: int = 1,
) -> Iterator[Array]:
    """Yield the noise of the whole map, and then that of the splits 1 to `last_split`.

    Parameters
    ----------
    splits
        The number of splits. Each has `splits` times the variance, and their mean is the whole map.

    Yields
    ------
    Values on the pixelisation, of shape (3, n). Each array is valid until the next is asked for.
    """
    count = min(last_split + 1, splits)
    draws = _independent_draws(noise, pixelisation, seed, count, threads)
    return islice(whole_and_splits(draws, splits), last_split + 1)


def inverse_variance(noise: Noise, pixelisation: Pixelisation) -> Array:
    """The inverse variance of the white noise in I, Q and U, of shape (3, n)."""
    areas = pixelisation.pixel_grid.pixel_areas(pixelisation.pixels)
    weights = pixelisation.relative_hits(noise.observed_fraction) * areas / ARCMIN**2
    weights = np.broadcast_to(weights, pixelisation.count).astype(np.float32)
    return np.outer(1 / np.square(noise.depth, dtype=np.float32), weights)


def _independent_draws(
    noise: Noise, pixelisation: Pixelisation, seed: int, count: int, threads: int
) -> Iterator[Array]:
    white_sigma, red_gain = pixelisation.noise_factors(noise.observed_fraction)
    has_alm = noise.red is not None or noise.white_change is not None
    alms = (_harmonic_part(noise, pixelisation, seed, draw) for draw in range(count))
    harmonic_parts = pixelisation.synthesise(alms, threads=threads)
    for draw in range(count):
        harmonic = next(harmonic_parts) if has_alm else None
        if isinstance(pixelisation.grid, AlmGrid):
            values = _white_alm(noise, pixelisation, seed, draw, pixelisation.grid.lmax)
        else:
            values = _white_pixels(noise, pixelisation, seed, draw)
            values *= white_sigma
        if noise.filter:
            values *= np.float32(noise.white_gain)
        if harmonic is not None:
            if pixelisation.hits is not None:
                harmonic *= red_gain
            values += harmonic
        yield values


def _white_pixels(noise: Noise, pixelisation: Pixelisation, seed: int, draw: int) -> Array:
    """Gaussian numbers for the computed pixels. They never depend on the footprint."""
    grid = pixelisation.pixel_grid
    if noise.filter and noise.filter.m_min:
        values = _normal(noise, seed, draw, None, grid.size)
        noise.filter.cut_rings(values, grid.rings.length)
        return pixelisation.select(values)
    # A split draws numbers for the observed pixels alone, unless a filter needs the whole sky.
    is_local = draw and noise.white_change is None
    places = pixelisation.among_observed if is_local else pixelisation.pixels
    return _normal(noise, seed, draw, places, pixelisation.count)


def _harmonic_part(noise: Noise, pixelisation: Pixelisation, seed: int, draw: int) -> Array:
    """The a_lm of the filtered red noise, and of the change that filters make to white noise."""
    parts = []
    if noise.red is not None:
        red = red_alm(noise.red, noise.red_streams, seed, draw)
        if noise.filter:
            apply_window(noise.filter.cut_orders(red), noise.filter.window(lmax_of(red)))
        parts.append(red)
    if noise.white_change is not None:
        white = _white_alm(noise, pixelisation, seed, draw, noise.white_change.shape[1] - 1)
        parts.append(apply_window(white, noise.white_change))
    # The red noise reaches the band limit of the map, so it comes first and is the longer.
    total, *others = parts
    for other in others:
        total += resized(other, lmax_of(total))
    return total


def _white_alm(noise: Noise, pixelisation: Pixelisation, seed: int, draw: int, lmax: int) -> Array:
    """The a_lm that the white noise would have if the whole sky had the mean hits."""
    grid = pixelisation.pixel_grid
    values = _normal(noise, seed, draw, None, grid.size)
    values *= np.asarray(ARCMIN / np.sqrt(grid.pixel_areas(None)), np.float32)
    is_alm = isinstance(pixelisation.grid, AlmGrid)
    alm = pixel_sums(values, lmax) if is_alm else grid.analyse(values, lmax)
    return noise.filter.cut_orders(alm) if noise.filter else alm


def _normal(noise: Noise, seed: int, draw: int, places: Array | None, count: int) -> Array:
    """The depths times Gaussian numbers: those at `places` in each stream, or the first `count`."""
    values = np.empty((3, count), np.float32)
    for row, depth in enumerate(noise.depth):
        random = random_stream(seed, stream_of(noise.stream, draw), row)
        if places is None:
            random.standard_normal(dtype=np.float32, out=values[row])
        else:
            random.standard_normal(places[-1] + 1, np.float32).take(places, out=values[row])
        values[row] *= np.float32(depth)
    return values

"""Observing a sky: the window, the systematics and the noise.

The map of a channel is

    m = S(Y W a) + n,

where a are the sky's harmonic coefficients in the channel's band, W is the window function (beam,
taper, pixel window and filter), Y is the synthesis onto the pixelisation, S applies the
systematics, and n is the filtered noise. The workflow, the Python interface and the studies all
call `observe`.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from skyloom.instrument.pixelisations import Pixelisation
from skyloom.instrument.source_beam import painted_profile
from skyloom.instrument.systematics import Systematics
from skyloom.instrument.window import Window
from skyloom.sphere.alm import apply_window, lmax_of, mode_count, resized
from skyloom.sphere.grid import Array, Pixels, chunks
from skyloom.sphere.points import Points

_profile_of = lru_cache(8)(painted_profile)


@dataclass(frozen=True)
class WeightedSum:
    """A weighted sum of maps or of coefficients, which may be read from disk block by block."""

    terms: Sequence[Pixels]
    weights: Sequence[float] | Array

    def add_to(self, total: Array) -> Array:
        rows, length = self.terms[0].shape
        for part in chunks(length, 2**14):
            # Complex numbers are multiplied as pairs of reals, which is three times as fast.
            block = total[:rows, part].view(np.float32)
            for term, weight in zip(self.terms, self.weights, strict=True):
                if weight:
                    block += np.float32(weight) * term[:, part].view(np.float32)
        return total


class PaintedSources(NamedTuple):
    """Point sources that are added in pixel space, with the real-space profile of a window."""

    points: Points
    flux: Array
    """I and P of each source, in the map's unit times sr, of shape (2, sources)."""
    window: Window
    pole: Array | None
    """If set, Q and U about this pole are the same all over a source's beam, as in PySM."""


@dataclass
class Signal:
    """A sky in one channel's band, in the unit of the map, as a sum of three kinds of term."""

    harmonic: list[tuple[WeightedSum, Window]] = field(default_factory=list)
    """T, E and B (complex64), each with the window that is to be applied to it."""
    in_pixels: list[WeightedSum] = field(default_factory=list)
    """I, Q and U on the whole grid, for a channel that has no window."""
    sources: list[PaintedSources] = field(default_factory=list)
    smoothed: Array | None = None
    """The result of `apply_windows`, in place of the terms. `observe` may overwrite it."""


def observe(
    signals: Sequence[Signal],
    pixelisation: Pixelisation | None,
    systematics: Systematics,
    noise: Iterable[Array] | None = None,
    count: int = 1,
    *,
    threads: int = 1,
) -> Iterator[Array]:
    """Make the maps that one channel would deliver of one or more skies.

    Parameters
    ----------
    signals
        The skies. They all get the same systematics and the same noise.
    pixelisation
        Where the maps are computed. It may be None if the signals have only `smoothed` values.
    systematics
        They act on the sky, and not on the noise.
    noise
        `count` realisations of the noise, such as those of a whole map and of its splits that
        `noise_maps.draw_noise` yields. None gives one map of each sky, without noise.

    Yields
    ------
    For each realisation of the noise, the map of each sky in turn, of shape (3, n).

    Examples
    --------
    >>> signal = Signal([(WeightedSum([alm], [1]), Window(Beam(fwhm=30), lmax=512))])
    >>> pixelisation = Pixelisation(HealpixGrid(256, is_nested=False))
    >>> noise = draw_noise(Noise((2, 3, 3), "my channel", None, ()), pixelisation, seed=0)
    >>> (maps,) = observe([signal], pixelisation, Systematics(gain=1.01), noise)
    """
    skies: list[Array] = []
    for signal in signals:
        if signal.smoothed is None:
            assert pixelisation is not None
            skies += apply_windows([signal], pixelisation, threads=threads)
        else:
            skies.append(signal.smoothed)
    for sky in skies:
        systematics.apply(sky)
    if noise is None:
        yield from skies
        return
    for number, realisation in enumerate(noise, 1):
        for sky in skies:
            # The sky is no longer needed after the last realisation, so its memory is reused.
            yield np.add(sky, realisation, out=sky if number == count else None)


def apply_windows(
    signals: Iterable[Signal], pixelisation: Pixelisation, *, threads: int = 1
) -> Iterator[Array]:
    """Yield the sum of each signal's terms, each under its window, with shape (3, n).

    Consecutive signals are synthesised in batches, so `signals` is read ahead of the results.
    """
    waiting: deque[Signal] = deque()

    def start(signal: Signal) -> Array:
        waiting.append(signal)
        return windowed_sum(signal.harmonic)

    def finish(values: Array) -> Array:
        signal = waiting.popleft()
        if signal.in_pixels or signal.sources:
            _add_pixel_terms(values, signal, pixelisation, threads)
        return values

    def kind(signal: Signal) -> tuple[bool, bool]:
        return bool(signal.harmonic), any(window.car_pixel for _, window in signal.harmonic)

    for (_, car_window), alike in groupby(signals, kind):
        smooth = pixelisation.synthesise(map(start, alike), car_window, threads=threads)
        yield from map(finish, smooth)


def windowed_sum(terms: Sequence[tuple[WeightedSum, Window]]) -> Array:
    """T, E and B of the sum of the terms, up to the last multipole that any window passes."""
    lmax = max((window.reach(lmax_of(term.terms[0])) for term, window in terms), default=2)
    total = np.zeros((3, mode_count(lmax)), np.complex64)
    for term, window in terms:
        alm = term.add_to(np.zeros(term.terms[0].shape, np.complex64))
        if lmax_of(alm) != lmax:
            alm = resized(alm, lmax)
        if window.filter:
            window.filter.cut_orders(alm)
        total[: len(alm)] += apply_window(alm, window.on_coefficients(lmax)[: len(alm)])
    return total


def _add_pixel_terms(
    values: Array, signal: Signal, pixelisation: Pixelisation, threads: int
) -> None:
    grid = pixelisation.pixel_grid
    whole = values if pixelisation.pixels is None else np.zeros((3, grid.size), np.float32)
    for term in signal.in_pixels:
        term.add_to(whole)
    for points, flux, window, pole in signal.sources:
        from skyloom.sphere.painting import paint  # numba is slow to import

        gains, profile = _profile_of(window)
        flux = gains[:, None] * flux
        pixels = grid.locate(points)
        paint(whole, grid.rings, points, pixels, flux, profile, pole=pole, threads=threads)
    if whole is not values:
        values += pixelisation.select(whole)

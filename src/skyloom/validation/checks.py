"""Quick checks of a model's map for unphysical pixels, spikes, cut-offs and misplaced power."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skyloom.smallscales.logtensor import to_log_tensor
from skyloom.sphere.alm import d_ell_factor
from skyloom.sphere.grid import Array, Pixels, nside_of, rings
from skyloom.sphere.sampled_spectra import sampled_spectra
from skyloom.validation.expectation import Expectation, by_spin, latitude_window
from skyloom.validation.masks import logarithmic_bins

STRAY_FRACTION = 1e-4  # of the pixels may lie outside a parameter's range
POWER_FACTOR = 1.5
MIN_MODES = 400  # with this many modes, that factor is seven sigma
SPIKE_FACTOR = 4.0
FIRST_SPIKE = 24  # the lowest multipole that is tested
SPIKE_REACH = 8  # neighbours on each side
BUMP_FACTOR = 2.5
BUMP_MODES = 100  # with this many modes, that factor is ten sigma
BLUR = 9  # multipoles, over which the mask spreads a spike
INDEPENDENT = 0.2  # the fraction of modes that the mask and the modulation leave independent
CUT_OFF_FACTOR = 100.0
ROUNDING = 1e-5  # of the rms: below this, a float32 map has no spectrum to speak of


@dataclass(frozen=True)
class Verdict:
    """What `check_map` found. A sound map has no faults."""

    faults: list[str]
    is_finite: bool
    spectra: Array
    """C_ell of the scalar and, if there is one, the mean of EE and BB."""
    expected: Array | None
    """The spectra that the recipe predicts, with NaN where the random scales do not dominate."""
    rms: Array
    mean: Array


def check_map(
    maps: Pixels,
    limits: tuple[float, float] | None = None,
    is_emission: bool = False,
    expectation: Expectation | None = None,
    *,
    threads: int = 1,
) -> Verdict:
    """Look for faults in the pixels and the spectra of a map, reading it only once.

    Parameters
    ----------
    maps
        One, two or three rows of pixels, in any unit.
    limits
        The allowed range, if the map is a spectral parameter.
    is_emission
        Whether to require P <= I.
    expectation
        For a realised field, the spectra that it was drawn from. The field is then tested as it was
        drawn: as a log tensor, and away from the Galactic plane.
    """
    rows, pixels = maps.shape
    nside = nside_of(maps)
    lmax = 2 * nside
    ring_weight = None
    monopole = np.zeros((rows, 1), np.float32)
    if expectation:
        lmax = expectation.lmax
        ring_weight = latitude_window(np.cos(rings(nside).theta))
        # It is removed, since the mask would spread it over the spectrum.
        monopole[0] = expectation.monopole

    tallies = []

    def prepare(values: Array, is_kept: bool) -> Array:
        values, tally = _tally(values, limits, is_emission)
        tallies.append(tally)
        if not (expectation and is_kept):
            return values
        if rows == 3:
            values = to_log_tensor(values)
            values[np.isnan(values)] = 0
        return values - monopole

    cl, modes = sampled_spectra(maps, lmax, ring_weight, prepare, threads=threads)
    cl = by_spin(cl)

    # They are sorted, so that the sums do not depend on which thread came first.
    totals = np.sum(sorted(tallies), axis=0, dtype=float)
    not_finite, overpolarised, stray = totals[:3].astype(int).tolist()
    mean, mean_square = totals[3:].reshape(2, rows) / pixels

    faults = []
    if not_finite:
        faults.append(f"{not_finite} values are not finite")
    if overpolarised:
        faults.append(f"{overpolarised} pixels have P > I")
    if limits and stray > STRAY_FRACTION * pixels:
        faults.append(f"{stray} pixels lie outside the range {limits[0]:g} to {limits[1]:g}")

    # The white spectrum that rounding may leave.
    floor = ROUNDING**2 * (cl @ (2 * np.arange(lmax + 1) + 1))[:, None] / (lmax + 1) ** 2
    expected = None
    if expectation:
        random = expectation.random
        expected = np.where(random > 50 * (expectation.data + floor), random, np.nan)
    names = {1: ["TT"], 2: ["EE+BB"], 3: ["TT", "EE+BB"]}[rows]
    for row, name in enumerate(names):
        level = cl[row] + floor[row]
        if expected is None:
            found = [*spikes(level), *cut_off(level)]
        else:
            found = list(bumps(level / expected[row], modes))
            found += misplaced_power(level, expected[row], modes)
        faults += [f"{name} {fault}" for fault in found]
    return Verdict(faults, not_finite == 0, cl, expected, np.sqrt(mean_square), mean)


def _tally(
    values: Array, limits: tuple[float, float] | None, is_emission: bool
) -> tuple[Array, tuple[float, ...]]:
    """Replace the values of a block that are not finite by zero, and tally the block.

    The tally is the numbers of non-finite, overpolarised and out-of-range pixels, followed by each
    row's sum and then each row's sum of squares.
    """
    squares = np.square(values)
    not_finite = 0
    if not np.isfinite(squares.max()):
        blank = ~np.isfinite(squares)
        not_finite = int(np.count_nonzero(blank))
        values = np.where(blank, np.float32(0), values)
        squares[blank] = 0

    overpolarised = 0
    if is_emission and len(values) == 3:
        ii, qq, uu = squares
        overpolarised = int(np.count_nonzero(qq + uu > np.copysign(ii, values[0])))

    stray = 0
    if limits:
        low, high = limits
        stray = int(np.count_nonzero((values[0] < low) | (values[0] > high)))

    return values, (not_finite, overpolarised, stray, *values.sum(axis=1), *squares.sum(axis=1))


def binned_curves(verdict: Verdict) -> dict[str, Array]:
    """Bin a check's spectra for the report, as `ell` and the D_ell `spectra` and `expected`.

    The result is empty if the map is too coarse for two bins.
    """
    count = verdict.spectra.shape[1]
    bins = logarithmic_bins(max(count, 4))
    if len(bins) < 2:
        return {}
    to_d_ell = d_ell_factor(count - 1)
    curves = {"ell": bins.centres, "spectra": bins.mean(verdict.spectra * to_d_ell)}
    if verdict.expected is not None:
        curves["expected"] = bins.mean(verdict.expected * to_d_ell)
    return curves


def spikes(cl: Array) -> Iterator[str]:
    """Describe the multipoles whose power is far above that of their neighbours.

    Only neighbours of the same parity count, since the Galaxy has more power at even multipoles.
    """
    if len(cl) <= FIRST_SPIKE:
        return
    ratio = np.zeros(len(cl))
    for parity in (0, 1):
        values = cl[parity::2]
        around = sliding_window_view(np.pad(values, SPIKE_REACH, "reflect"), 2 * SPIKE_REACH + 1)
        below = np.median(around[:, :SPIKE_REACH], axis=1)
        above = np.median(around[:, -SPIKE_REACH:], axis=1)
        # Against the higher side, so that a step or a steep slope is no spike.
        ratio[parity::2] = values / np.maximum(np.maximum(below, above), 1e-300)
    ratio[:FIRST_SPIKE] = 0
    yield from _peaks(ratio, SPIKE_FACTOR, "the neighbouring multipoles")


def bumps(ratio: Array, modes: Array) -> Iterator[str]:
    """Describe the spikes in the ratio of measured to expected power, smoothed over `BLUR`."""
    if len(ratio) > BLUR and np.isfinite(ratio).any():
        smooth = np.convolve(ratio / BLUR, np.ones(BLUR), "same")
        count = np.convolve(modes, np.ones(BLUR), "same")
        smooth = np.where(INDEPENDENT * count >= BUMP_MODES, smooth / np.nanmedian(ratio), 0)
        yield from _peaks(smooth, BUMP_FACTOR, "the median")


def _peaks(ratio: Array, factor: float, reference: str) -> Iterator[str]:
    """Describe the three highest runs of multipoles whose ratio is above `factor`."""
    high = np.flatnonzero(ratio > factor)
    runs = np.split(high, np.flatnonzero(np.diff(high) > 1) + 1) if len(high) else []
    runs.sort(key=lambda run: -ratio[run].max())
    for run in runs[:3]:
        yield f"has a spike of {ratio[run].max():.1f} times {reference} at ell {run[0]}-{run[-1]}"


def cut_off(cl: Array) -> Iterator[str]:
    """Describe the steepest fall in a spectrum, if it is too abrupt for any beam."""
    ell = np.arange(12, len(cl))
    width = np.maximum(4, ell // 50)
    fits = ell + width <= len(cl)
    ell = ell[fits]
    width = width[fits]
    from_ell_on = np.r_[np.cumsum(cl[::-1])[::-1], 0]  # from the top, where the terms are smallest
    below = from_ell_on[ell - width] - from_ell_on[ell]
    above = from_ell_on[ell] - from_ell_on[ell + width]
    fall = below / np.maximum(above, 1e-300)
    if len(ell) and fall.max() > CUT_OFF_FACTOR:
        yield f"is cut off at ell {ell[fall.argmax()] - 1}, where it falls {fall.max():.0e}-fold"


def misplaced_power(cl: Array, expected: Array, modes: Array) -> Iterator[str]:
    """Describe the octave whose power is furthest from the recipe's, if it is too far."""
    known = np.flatnonzero(np.isfinite(expected))
    if not len(known):
        return
    first = max(known[0], 1)
    octaves = int(np.ceil(np.log2(len(cl) / first)))
    edges = np.geomspace(first, len(cl), octaves + 1).astype(int)
    ratios = {}
    for low, high in pairwise(edges):
        inside = known[(low <= known) & (known < high)]
        if INDEPENDENT * modes[inside].sum() >= MIN_MODES:
            ratios[low, high - 1] = np.average((cl / expected)[inside], weights=modes[inside])
    if ratios:
        low, high = max(ratios, key=lambda octave: abs(np.log(ratios[octave])))
        ratio = ratios[low, high]
        if not 1 / POWER_FACTOR < ratio < POWER_FACTOR:
            yield f"has {ratio:.2g} times the expected power at ell {low}-{high}"

"""Integrating the components of a sky over a bandpass, to give maps or harmonic coefficients."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.component import SAMPLE_PIXELS, Component, Sample
from skyloom.emission.laws import LAWS, band_mean
from skyloom.errors import InputError
from skyloom.sphere.alm import lmax_of, mode_count, resized
from skyloom.sphere.analysis import Analysis, analyse_batch
from skyloom.sphere.grid import Array, WritablePixels, stokes_rows
from skyloom.sphere.resample import continued, fill

SOLVER_TOLERANCE = 3e-5  # on the residual; the error that is left in a map is several times smaller


class Sky:
    """A sum of components on one grid.

    Parameters
    ----------
    components
        The components, all with the same Nside.

    Attributes
    ----------
    shape
        The shape of the sky's maps: (3, pixels) if any component is polarised, or else (1, pixels).
    samples
        Each component at a common set of pixels, which spans the range of every parameter.

    Raises
    ------
    InputError
        If a map of a temperature or a frequency is not positive everywhere.
    """

    def __init__(self, components: Sequence[Component]) -> None:
        self.components = components
        self.shape = (
            3 if any(each.is_polarised for each in components) else 1,
            components[0].amplitude.shape[1],
        )
        spread = np.linspace(0, self.shape[1] - 1, SAMPLE_PIXELS).astype(int)
        pixels = np.unique(np.concatenate([spread, *(each.extremes for each in components)]))
        self.samples = [each.sample(pixels) for each in components]
        for component, sample in zip(components, self.samples, strict=True):
            for name, parameter in LAWS[component.law].parameters.items():
                least = sample.parameters[name].min() if name in sample.parameters else 1
                if parameter.unit and least <= 0:
                    raise InputError(
                        f"the {name} map of a {component.law} model must be positive, but its "
                        f"minimum is {least:g}"
                    )

    @property
    def is_nonnegative(self) -> bool:
        """Whether no amplitude and no law is negative, so that I >= 0 at every frequency."""
        signed = any(LAWS[each.law].is_signed for each in self.components)
        return not signed and all(sample.least_intensity >= 0 for sample in self.samples)


class BandMap:
    """The band-averaged maps of a sky in uK_RJ, one below another, computed on demand.

    Indexing it as `maps[:, start:stop]` computes only those pixels, in float32. It can be passed to
    any function that takes `Pixels`.

    Parameters
    ----------
    sky
        The components.
    *bands
        The bandpasses. The templates are read once for all of them.
    """

    def __init__(self, sky: Sky, *bands: Bandpass) -> None:
        self.rows, pixels = sky.shape
        self.shape = len(bands) * self.rows, pixels
        self.terms = []
        for component, sample in zip(sky.components, sky.samples, strict=True):
            gains = [_gain(component, sample, band) for band in bands]
            if any(gains):
                self.terms.append((component, gains))

    def __getitem__(self, index: tuple[slice, slice]) -> Array:
        rows, pixels = index
        total = np.zeros((self.shape[0], len(range(*pixels.indices(self.shape[1])))), np.float32)
        in_bands = np.split(total, len(total) // self.rows)
        for component, gains in self.terms:
            amplitude = component.amplitude[:, pixels]
            parameters = {name: values[:, pixels][0] for name, values in component.varying.items()}
            for maps, gain in zip(in_bands, gains, strict=True):
                factor = gain(parameters) if callable(gain) else np.float32(gain)
                maps[stokes_rows(len(amplitude))] += amplitude * factor
        return total[rows]

    def write(self, out: WritablePixels, threads: int) -> None:
        """Compute the maps block by block, into an array that need not be in memory."""
        fill(out, lambda block: self[:, block.pixels], threads=threads)


def band_coefficients(
    sky: Sky | None,
    given: Sequence[tuple[Component, Array]],
    bands: Sequence[Bandpass],
    lmax: int,
    is_continued: bool,
    *,
    threads: int = 1,
) -> list[Analysis]:
    """Compute the band-averaged a_lm of components that are maps or a_lm, in several bands at once.

    Parameters
    ----------
    sky
        The components that are maps, and so need a harmonic analysis, if there are any.
    given
        The components with uniform spectra whose amplitudes are known as a_lm, each with those
        a_lm.
    bands
        The bandpasses.
    lmax
        The band limit of the result.
    is_continued
        Whether the maps are extended past the band limit of their grid, for a finer output.
    threads
        The number of threads to use.

    Returns
    -------
    analyses
        For each band, T or TEB in uK_RJ, of shape (1 or 3, modes), with their errors.
    """
    if sky is None:
        nothing = np.zeros((0, mode_count(lmax)), np.complex64)
        analyses = len(bands) * [Analysis(nothing, "given", 0.0, 0.0)]
    elif is_continued:
        extended = (continued(BandMap(sky, band), threads=threads) for band in bands)
        analyses = [replace(each, alm=resized(each.alm, lmax)) for each in extended]
    else:
        maps = BandMap(sky, *bands)
        analyses = analyse_batch(maps, len(bands), lmax, SOLVER_TOLERANCE, threads=threads)
    if not given:
        return analyses
    return [_with_given(each, given, band) for each, band in zip(analyses, bands, strict=True)]


def _with_given(
    analysis: Analysis, given: Sequence[tuple[Component, Array]], band: Bandpass
) -> Analysis:
    rows = max(len(analysis.alm), *(len(alm) for _, alm in given))
    total = np.pad(analysis.alm, ((0, rows - len(analysis.alm)), (0, 0)))
    for component, alm in given:
        gain = component.scale * float(band_mean(component.law, band, component.fixed))
        total[: len(alm)] += gain * resized(alm, lmax_of(total))
    return replace(analysis, alm=total)


def _gain(
    component: Component, sample: Sample, band: Bandpass
) -> float | Callable[[Mapping[str, Array]], Array]:
    """Return a component's scaled band average: a number, or a function of its parameter maps."""
    mean = partial(band_mean, component.law, band, component.fixed)
    if not component.varying:
        return component.scale * float(mean())
    from skyloom.emission.table import BandTable  # numba is slow to import

    return BandTable(lambda varying: component.scale * mean(varying), sample.parameters)


def band_map(sky: Sky, band: Bandpass, *, threads: int = 1) -> Array:
    """Compute the band-averaged map of a sky.

    Parameters
    ----------
    sky
        The components.
    band
        The bandpass.
    threads
        The number of threads to use.

    Returns
    -------
    maps
        I or IQU in uK_RJ, of shape (1 or 3, pixels), in float32.
    """
    maps = np.empty(sky.shape, np.float32)
    BandMap(sky, band).write(maps, threads)
    return maps

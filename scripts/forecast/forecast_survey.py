"""Work out the noise and the number of modes of each channel of a design, in each bin."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from skyloom.instrument.channel import Beam
from skyloom.instrument.filters import Filter
from skyloom.instrument.noise_maps import Noise
from skyloom.instrument.pixelisations import HealpixGrid, Pixelisation
from skyloom.scripts import Cost, Job, Spec
from skyloom.scripts.spectra.spectra_mask import CoverageFile, Survey
from skyloom.spectra.bins import Bins
from skyloom.spectra.transfer import kept_fraction, ring_weight
from skyloom.spectra.weights import sky_fraction
from skyloom.sphere.grid import Array
from skyloom.sphere.rotation import Frame, rotated_pixels

NSIDE = 128  # of the mask, which is needed only for its averages
FAINTEST_BEAM = 1e-20
FAINTEST_FILTER = 1e-4


@dataclass(frozen=True, eq=False)
class SurveyChannel:
    noise: Noise
    """In uK_CMB, before the filter."""
    beam: Beam
    hits: CoverageFile | None
    depth_fsky: float | None
    filter: Filter | None
    frame: Frame
    ell_min: int

    def noise_factor(self, mask: Array, survey: Survey, fsky: float) -> float:
        """The mean noise power under the mask, relative to that of `noise`."""
        if self.hits is None:
            # On more sky than `depth_fsky`, the same observing time gives more noise.
            return max(1, fsky / self.depth_fsky) if self.depth_fsky else 1
        hits = self.hits.read("hit map", survey.frame, NSIDE)
        pixelisation = Pixelisation(HealpixGrid(NSIDE, is_nested=False), hits=hits)
        relative = pixelisation.relative_hits(self.noise.observed_fraction)
        return float(np.sum(pixelisation.select(mask) ** 2 / relative) / np.sum(mask**2))

    def weight(self, lmax: int) -> Array:
        """The weight of each multipole in a bandpower, which is zero where it is not measured."""
        factor = self.filter.window(lmax) if self.filter else np.ones(lmax + 1)
        return np.where(
            (np.arange(lmax + 1) >= self.ell_min) & (factor > FAINTEST_FILTER), factor**2, 0
        )

    def kept_modes(self, mask: Array, survey: Survey, bins: Bins) -> Array:
        """The number of modes in each bin that the filter would leave on the whole sky."""
        modes = 2.0 * np.arange(bins.lmax + 1) + 1
        weight = self.weight(bins.lmax)
        if self.filter and self.filter.m_min:
            (own,) = rotated_pixels(mask[None], survey.frame, self.frame)
            modes *= kept_fraction(ring_weight(own), self.filter.m_min, bins.lmax)
        # A filter scales the sky and the noise alike, but uneven weights in a bin waste modes.
        evenness = bins.mean(weight) ** 2 / np.maximum(bins.mean(weight**2), 1e-300)
        return np.diff(bins.edges) * bins.mean(modes) * evenness


class ForecastSurvey(Spec):
    makes = ("noise.npy", "modes.npy", "fsky.json")
    """The bandpowers of the noise, with the beams divided out, as (bins, channels, channels), and
    the number of modes, as (bins, channels)."""
    survey: Survey
    channels: tuple[SurveyChannel, ...]
    bins: Bins

    def cost(self) -> Cost:
        return Cost(0.5, 400, 0.1, parallel=False)

    def run(self, job: Job) -> None:
        mask = self.survey.mask(NSIDE)
        fsky = self.survey.fsky or sky_fraction(mask)
        lmax = self.bins.lmax
        gains = []
        for channel in self.channels:
            _, _, beam = channel.beam.window(lmax)
            factor = channel.noise_factor(mask, self.survey, fsky)
            gains.append(factor**0.5 / np.maximum(np.abs(beam), FAINTEST_BEAM))

        count = len(self.channels)
        averaging = self.bins.averaging(lmax)
        noise = np.empty((len(self.bins), count, count))
        for (a, first), (b, second) in product(enumerate(self.channels), repeat=2):
            _, _, power = first.noise.cross_power(second.noise, lmax)
            noise[:, a, b] = averaging @ (power * gains[a] * gains[b])
        modes = [fsky * each.kept_modes(mask, self.survey, self.bins) for each in self.channels]
        job.save("noise", noise)
        job.save("modes", np.transpose(modes))
        job.save_json("fsky", fsky)

"""Forecast the error and the bias of r, for one design on one sky."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from skyloom.instrument.systematics import Systematics, with_systematics
from skyloom.scripts import Cost, Job, Spec, StoredArray, StoredJson
from skyloom.scripts.forecast.fit_settings import FitSettings
from skyloom.sky.cmb import birefringent
from skyloom.sky.parametrised import gaussian_covariance
from skyloom.spectra.bb_likelihood import BbLikelihood, Whitening
from skyloom.spectra.bb_model import BandLaws
from skyloom.spectra.bins import Bins
from skyloom.sphere.grid import Array


class ForecastFit(Spec):
    makes = ("cases.json", "channels.json")
    """A row for each model, r and A_lens; and for the first of those, a row for each channel."""
    labels: dict[str, str]
    """The names of the design and the sky, which begin each row."""
    channels: tuple[str, ...]
    settings: FitSettings
    bins: Bins
    noise: StoredArray
    modes: StoredArray
    fsky: StoredJson
    systematics: tuple[Systematics, ...]
    gaussian: Array | None
    """The foregrounds, as in `gaussian_covariance`, if their spectra are known exactly."""
    measured: StoredArray | None
    """Or else the bandpowers of their maps."""
    ratios: tuple[float, ...]
    a_lens: tuple[float, ...]

    def cost(self) -> Cost:
        cases = len(self.settings.models) * len(self.ratios) * len(self.a_lens)
        return Cost(0.02 * (cases + len(self.settings.bands) / 4), 250, 0.01, parallel=False)

    def run(self, job: Job) -> None:
        noise = self.noise.load()
        modes = self.modes.load()
        windows = self.bins.averaging(self.bins.lmax)[:, None, None]
        skies = self._skies()
        fsky = self.fsky.load()
        rows: list[dict[str, Any]] = []
        for name in self.settings.models:
            model = self.settings.model(name, windows, self.bins.lmax)
            for (r, a_lens), sky in skies.items():
                whitening = Whitening(sky, noise, modes)
                likelihood = BbLikelihood(model, whitening, self.settings.priors, a_lens)
                fit = likelihood.fit(sky)
                derivatives = likelihood.derivatives(fit.amplitudes, fit.shape)
                row = {**self.labels, "fsky": fsky, "model": name}
                row |= {"r": r, "a_lens": a_lens, "excess_chi_squared": fit.chi_squared}
                row |= {"sigma_r": likelihood.sigma_r(derivatives), "bias_r": fit.r - r}
                if not rows:
                    changes = self._changed_channels(likelihood, derivatives, sky, noise, modes)
                    job.save_json("channels", [row | each for each in changes])
                rows.append(row)
        job.save_json("cases", rows)

    def _skies(self) -> dict[tuple[float, float], Array]:
        """The BB that the channels would see with no noise, for each r and A_lens."""
        averaging = self.bins.averaging(self.bins.lmax).T
        tensors, lensed = (each @ averaging for each in self.settings.cmb_spectra(self.bins.lmax))
        count = len(self.systematics)
        foregrounds = np.zeros((count, 3, count, 3, len(self.bins)))
        if self.gaussian is not None:
            foregrounds = gaussian_covariance(self.gaussian) @ averaging
        # Measured bandpowers already include the systematics, so they are added last.
        measured = self.measured.load()[:, -1, :, -1] if self.measured else 0
        skies = {}
        for r, a_lens in product(self.ratios, self.a_lens):
            cmb = lensed.copy()
            cmb[2, 2] *= a_lens
            cmb = birefringent(cmb + r * tensors, self.settings.cmb.birefringence)
            spectra = with_systematics(foregrounds + cmb[:, None], [self.systematics])
            skies[r, a_lens] = np.moveaxis(spectra[:, 2, :, 2] + measured, -1, 0)
        return skies

    def _changed_channels(
        self, likelihood: BbLikelihood, derivatives: Array, sky: Array, noise: Array, modes: Array
    ) -> Iterator[dict[str, Any]]:
        """Yield sigma(r) without each channel, and with half the amplitude of its noise."""
        bands = self.settings.bands
        foregrounds = likelihood.model.foregrounds
        for index, channel in enumerate(self.channels):
            is_changed = np.arange(len(bands)) == index
            others = BandLaws(bands[:index] + bands[index + 1 :], foregrounds.dust_temperature)
            without = None
            if not others.degenerate_parameters(foregrounds):
                fewer = Whitening(sky, noise, modes * ~is_changed)
                without = likelihood.sigma_r(derivatives, fewer)
            gain = np.where(is_changed, 0.5, 1)
            deeper = Whitening(sky, noise * np.outer(gain, gain), modes)
            halved = likelihood.sigma_r(derivatives, deeper)
            yield {"channel": channel, "without": without, "noise_halved": halved}

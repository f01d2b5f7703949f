"""Fit r to the measured spectra of each seed of a campaign."""

from itertools import combinations_with_replacement

import numpy as np

from skyloom.scripts import Cost, Job, Spec, StoredArray
from skyloom.scripts.forecast.fit_settings import FitSettings
from skyloom.scripts.spectra.mean_bandpowers import Summary
from skyloom.scripts.spectra.stored_estimator import StoredEstimator
from skyloom.spectra.bb_likelihood import BbLikelihood, Whitening
from skyloom.spectra.covariance import with_leakage
from skyloom.sphere.grid import Array


class ForecastSeeds(Spec):
    makes = ("fits.json",)
    """A row for each model and seed, with its r and the Fisher error of these spectra."""
    labels: dict[str, str | float]
    """The design, the sky and the input r, which begin each row."""
    settings: FitSettings
    estimator: StoredEstimator
    errors: StoredArray
    summary: StoredArray
    seeds: dict[int | None, StoredArray]
    splits: int
    a_lens: float

    def cost(self) -> Cost:
        channels, _, multipoles = self.estimator.windows.shape
        windows_mb = 8e-6 * channels**2 * multipoles * len(self.estimator.measurement.bins)
        seconds = len(self.settings.models) * len(self.seeds) * (0.01 + 0.02 * windows_mb)
        return Cost(0.5 + seconds, 250 + 3 * windows_mb, 1e-4 * len(self.seeds), parallel=False)

    def run(self, job: Job) -> None:
        summary = Summary(*self.summary.load())
        signal, noise = _bb(summary.signal), _bb(summary.noise)
        modes, _, _, leakage = self.errors.load()
        modes = np.outer(modes, np.ones(noise.shape[1]))
        whitening = Whitening(_bb(with_leakage(summary.signal, leakage)), noise, modes, self.splits)
        windows = self._windows()
        rows = []
        for name in self.settings.models:
            model = self.settings.model(name, windows, self.estimator.measurement.bins.lmax)
            likelihood = BbLikelihood(model, whitening, self.settings.priors, self.a_lens)
            fiducial = likelihood.fit(signal)
            derivatives = likelihood.derivatives(fiducial.amplitudes, fiducial.shape)
            shared = self.labels | {"model": name, "sigma_r": likelihood.sigma_r(derivatives)}
            for seed, bandpowers in self.seeds.items():
                fit = likelihood.fit(_bb(bandpowers.load()), fiducial)
                rows.append(shared | {"seed": seed, "fitted_r": fit.r})
        job.save_json("fits", rows)

    def _windows(self) -> Array:
        estimator = self.estimator.open()
        channels, _, multipoles = self.estimator.windows.shape
        windows = np.empty((len(estimator.bins), channels, channels, multipoles))
        for a, b in combinations_with_replacement(range(channels), 2):
            both = estimator.bandpower_windows(a, b)[-1, -1, :, -1, -1]
            windows[:, a, b] = windows[:, b, a] = both
        return windows


def _bb(bandpowers: Array) -> Array:
    """Take BB, with the shape (bins, channels, channels)."""
    return np.moveaxis(bandpowers[:, -1, :, -1], -1, 0)

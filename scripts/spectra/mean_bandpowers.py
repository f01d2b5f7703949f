"""Average the bandpowers of a sky over its seeds, and compare them with what was put in."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skyloom.instrument.systematics import Systematics, with_systematics
from skyloom.scripts import Cost, Job, Spec, StoredArray
from skyloom.scripts.spectra.stored_estimator import StoredEstimator
from skyloom.sky.cmb_model import Cmb
from skyloom.sky.parametrised import gaussian_covariance
from skyloom.spectra.covariance import (
    auto_products,
    departures,
    knox_variance,
    positive_power,
    with_leakage,
)
from skyloom.sphere.grid import Array


@dataclass(frozen=True, eq=False)
class KnownSky:
    """The terms of a sky whose mean spectra are known."""

    cmb: Cmb | None
    gaussian: Array | None
    """The Gaussian foregrounds, as in `gaussian_covariance`."""
    systematics: tuple[tuple[Systematics, ...], ...]
    """Those of each channel, at each seed if they are drawn."""
    foregrounds: StoredArray | None
    """The bandpowers of foregrounds that are the same at every seed."""

    def spectra(self, lmax: int) -> Array:
        """Return the mean C_ell of the random terms, after the systematics."""
        count = len(self.systematics[0])
        total = np.zeros((count, 3, count, 3, lmax + 1))
        if self.cmb:
            covariance = self.cmb.model.covariance()[..., : min(self.cmb.lmax, lmax) + 1]
            total[..., : covariance.shape[-1]] += covariance[:, None]
        if self.gaussian is not None:
            total += gaussian_covariance(self.gaussian)
        return with_systematics(total, self.systematics)


class Summary(NamedTuple):
    """The spectra of one sky. Each is a set of bandpowers, and what is not known is NaN."""

    mean: Array
    scatter: Array
    expected: Array
    error: Array
    """Of the mean."""
    noise: Array

    @property
    def signal(self) -> Array:
        """The expected bandpowers, or their measured mean where those are not known."""
        return np.where(np.isnan(self.expected), self.mean, self.expected)


class MeanBandpowers(Spec):
    makes = ("summary.npy", "departures.npy")
    estimator: StoredEstimator
    errors: StoredArray
    """Those of the job `mode_coupling`."""
    seeds: tuple[StoredArray, ...]
    splits: int
    noise: StoredArray | None
    known: KnownSky | None

    def cost(self) -> Cost:
        channels, fields, multipoles = self.estimator.windows.shape
        each_mb = 8e-6 * (channels * fields) ** 2 * len(self.estimator.measurement.bins)
        memory = 200 + 4e-4 * channels**2 * multipoles
        return Cost(0.2 + 3e-4 * len(self.seeds), memory, 5 * each_mb, parallel=False)

    def run(self, job: Job) -> None:
        mean, scatter = self._mean_and_scatter()
        noise = self.noise.load() if self.noise else np.zeros_like(mean)
        fixed = np.zeros_like(mean)
        expected = np.full_like(mean, np.nan)
        if self.known:
            measurement = self.estimator.measurement
            rows = measurement.rows
            spectra = self.known.spectra(measurement.lmax)[:, rows][:, :, :, rows]
            fixed = self.known.foregrounds.load() if self.known.foregrounds else fixed
            expected = self.estimator.open().expected(spectra) + fixed
        signal = expected if self.known else mean

        # With few seeds their scatter is uncertain, so Knox's formula sets a lower limit.
        modes, inflation, transfer_error, leakage = self.errors.load()
        total = positive_power(with_leakage(signal, leakage) + noise)
        variance = knox_variance(total, modes) - knox_variance(with_leakage(fixed, leakage), modes)
        if self.splits > 1:
            variance += knox_variance(positive_power(noise), modes) / (self.splits - 1)
        variance = np.fmax(inflation * variance.clip(0), scatter**2) / len(self.seeds)
        simulated = signal - fixed + noise * (self.splits == 1)
        error = np.sqrt(variance + transfer_error**2 * np.abs(auto_products(simulated)))

        job.save("summary", np.array(Summary(mean, scatter, expected, error, noise)))
        all_modes = modes * len(self.seeds)
        job.save("departures", departures(mean - expected, error, total, all_modes))

    def _mean_and_scatter(self) -> tuple[Array, Array]:
        """The seeds are read one at a time, since a campaign may have very many."""
        count = len(self.seeds)
        mean = sum(each.load() for each in self.seeds) / count
        squares = sum((each.load() - mean) ** 2 for each in self.seeds)
        return np.asarray(mean), np.sqrt(squares / (count - 1) if count > 1 else squares * np.nan)

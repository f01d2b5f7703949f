"""Measure all the spectra between an experiment's delivered maps, for one sky at one seed."""

from functools import lru_cache

import numpy as np

from skyloom.io.maps.finished_maps import AlikeMaps
from skyloom.scripts import Cost, Jobs, Spec, Stored, StoredArray, costs
from skyloom.scripts.spectra.stored_estimator import Measurement, StoredEstimator
from skyloom.spectra.pseudo import MaskedAnalysis, binned_spectra, mean_cross_spectra
from skyloom.sphere.grid import Array, in_threads


class Bandpowers(Spec):
    makes = ("bandpowers.npy",)
    estimator: StoredEstimator
    maps: tuple[tuple[Stored, ...], ...]
    """For each split, the map of each channel. If there are no splits, these are the whole maps."""
    noise_bias: StoredArray | None
    """It is subtracted. Cross-spectra of splits have none."""
    has_dipole: bool

    def cost(self) -> Cost:
        return measuring_cost(self.estimator.measurement, len(self.maps), len(self.maps[0]))

    @classmethod
    def run_batch(cls, jobs: "Jobs[Bandpowers]") -> None:
        open_estimator = lru_cache(2)(StoredEstimator.open)
        open_analysis = lru_cache(1)(Measurement.analysis)
        for spec in jobs.specs:
            with jobs.making(spec) as job:
                analysis = open_analysis(spec.estimator.measurement, 1, spec.has_dipole)
                masked = spec._masked_bandpowers(analysis, job.threads)
                found = open_estimator(spec.estimator).decouple(masked)
                job.save("bandpowers", found - spec.noise_bias.load() if spec.noise_bias else found)

    def shared_work(self) -> str:
        return self.estimator.coupling.identity

    def _masked_bandpowers(self, analysis: MaskedAnalysis, threads: int) -> Array:
        stokes = {"T": slice(0, 1), "EB": slice(1, 3), "TEB": slice(0, 3)}[analysis.fields]
        files = AlikeMaps(self.maps[0][0].path)

        def analyse(file: Stored) -> Array:
            return analysis(files.read(file.path, stokes))

        bins = self.estimator.measurement.guarded
        splits = (np.array(in_threads(analyse, each, threads)) for each in self.maps)
        if len(self.maps) > 1:
            return mean_cross_spectra(splits, bins)
        (whole,) = splits
        return binned_spectra(whole, bins)


def measuring_cost(measurement: Measurement, splits: int, channels: int) -> Cost:
    """Estimate the cost of the spectra of one set of maps."""
    lmax = measurement.guarded.lmax
    rows = len(measurement.fields)
    each = 0.002 + costs.transform_seconds(measurement.nside, lmax, rows + 3 * measurement.is_pure)
    memory = 120 + costs.map_mb(measurement.nside, 40) + costs.alm_mb(lmax, 7 * rows * channels)
    disk = 0.002 + 8e-6 * (rows * channels) ** 2 * len(measurement.bins)
    return Cost(splits * channels * each, memory, disk)

"""Measure all the spectra between an experiment's delivered maps, for one sky at one seed."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from skyloom.io.maps.cards import read_written
from skyloom.scripts import Cost, Jobs, Spec, Stored, StoredArray, costs
from skyloom.scripts.spectra.stored_estimator import Measurement, StoredEstimator
from skyloom.spectra.pseudo import MaskedAnalysis, binned_spectra, mean_cross_spectra
from skyloom.sphere.grid import Array, healpix, in_threads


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


class AlikeMaps:
    """A quick reader for skyloom's own HEALPix maps that have the same pixels as `example`."""

    def __init__(self, example: Path) -> None:
        with example.open("rb") as file:
            read_written(file)
            header = {key: card.value for key, card in read_written(file).items()}
            self._table_bytes = example.stat().st_size - file.tell()
        nside = int(header["NSIDE"])
        self._size = 12 * nside**2
        self._rows = int(header["NAXIS2"])
        self._pixels: Array | slice = slice(None)
        is_partial = header["OBJECT"] == "PARTIAL"
        per_row = 1 if is_partial else self._size // self._rows
        self._record = np.dtype([("pixel", ">i4")] * is_partial + [("iqu", ">f4", (3, per_row))])
        if is_partial:  # The numbers ascend, and a mask is faster to fill than a list of them.
            self._pixels = np.bincount(self._table(example)["pixel"], minlength=self._size) > 0
        if header["ORDERING"] == "NESTED":
            self._pixels = healpix(nside).nest2ring(np.arange(self._size)[self._pixels])

    def read(self, path: Path, stokes: slice) -> Array:
        """Read some of I, Q and U in RING order. Pixels that are not observed are 0 or UNSEEN."""
        columns = self._table(path)["iqu"].swapaxes(0, 1)[stokes]
        maps = np.zeros((len(columns), self._size), np.float32)
        for row, column in zip(maps, columns, strict=True):
            row[self._pixels] = column.reshape(-1)
        return maps

    def _table(self, path: Path) -> Array:
        start = path.stat().st_size - self._table_bytes
        return np.fromfile(path, self._record, self._rows, offset=start)


def measuring_cost(measurement: Measurement, splits: int, channels: int) -> Cost:
    """Estimate the cost of the spectra of one set of maps."""
    lmax = measurement.guarded.lmax
    rows = len(measurement.fields)
    each = 0.002 + costs.transform_seconds(measurement.nside, lmax, rows + 3 * measurement.is_pure)
    memory = 120 + costs.map_mb(measurement.nside, 40) + costs.alm_mb(lmax, 7 * rows * channels)
    disk = 0.002 + 8e-6 * (rows * channels) ** 2 * len(measurement.bins)
    return Cost(splits * channels * each, memory, disk)

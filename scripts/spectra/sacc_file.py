"""Write bandpowers as a SACC file: those of one seed, or the mean, the noise or the signal."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.io.sacc_files import SaccWriter
from skyloom.scripts import Cost, Jobs, Spec, StoredArray
from skyloom.scripts.provenance import is_mock
from skyloom.scripts.spectra.mean_bandpowers import Summary
from skyloom.scripts.spectra.stored_estimator import StoredEstimator
from skyloom.spectra.covariance import Pair, distinct_pairs, knox, positive_power, with_leakage
from skyloom.sphere.grid import Array

# The inverse of a sample covariance is too large by about the number of bandpowers over the seeds.
SEEDS_PER_BANDPOWER = 4


@dataclass(frozen=True, eq=False)
class SaccLayout:
    """What the files of an experiment share."""

    estimator: StoredEstimator
    bands: dict[str, Bandpass]
    """By channel, in the order of the spectra."""
    fields: str
    """Those that are written."""

    @property
    def pairs(self) -> list[Pair]:
        """The spectra in the order that BBPower needs, which is that of the channels' names."""
        names = list(self.bands)
        measured = self.estimator.measurement.fields
        order = sorted(range(len(names)), key=names.__getitem__)
        return distinct_pairs(order, [measured.index(field) for field in self.fields])

    def open(self) -> SaccWriter:
        measured = self.estimator.measurement.fields
        return SaccWriter(self.estimator.open(), self.bands, measured, self.pairs)


@dataclass(frozen=True)
class Covariance:
    """What the covariance of one seed's bandpowers is estimated from."""

    seeds: tuple[StoredArray, ...]
    errors: StoredArray
    splits: int

    def estimate(self, summary: Summary, pairs: list[Pair]) -> tuple[str, Array]:
        """Name the method, and return the whole matrix or, for Knox's, one block for each bin."""
        modes, _, _, leakage = self.errors.load()
        if len(self.seeds) >= SEEDS_PER_BANDPOWER * len(pairs) * len(modes):
            places = tuple(np.transpose(pairs))
            samples = [each.load()[places].T.ravel() for each in self.seeds]
            return "seeds", np.atleast_2d(np.cov(samples, rowvar=False))[None]
        total = positive_power(with_leakage(summary.signal, leakage) + summary.noise)
        blocks = knox(total, pairs, modes)
        if self.splits > 1:
            # Leaving out the auto-spectra of the splits adds to the variance of the noise.
            blocks += knox(positive_power(summary.noise), pairs, modes) / (self.splits - 1)
        return "Knox", blocks


class SaccFile(Spec):
    is_result = True
    layout: SaccLayout
    content: Literal["seed", "mean", "noise", "fiducial"]
    bandpowers: StoredArray
    """Those of one seed, or else the summary of the job `mean_bandpowers`."""
    covariance: Covariance | None = None

    def cost(self) -> Cost:
        measurement = self.layout.estimator.measurement
        points = len(self.layout.pairs) * len(measurement.bins)
        reach = min(measurement.lmax, 1.3 * measurement.guarded.lmax)
        disk = 0.05 + 8e-6 * points * (reach + 20)
        if self.covariance:
            disk += 8e-6 * points * SaccWriter.stored_width(points, len(self.layout.pairs))
        return Cost(0.01 + 4e-3 * disk, 250 + 5 * disk, disk, parallel=False)

    def shared_work(self) -> str:
        return self.layout.estimator.coupling.identity

    @classmethod
    def run_batch(cls, jobs: "Jobs[SaccFile]") -> None:
        open_layout = lru_cache(1)(SaccLayout.open)
        for spec in jobs.specs:
            with jobs.making(spec) as job:
                values = spec.bandpowers.load()
                metadata: dict[str, object] = {"content": spec.content, "mock": is_mock(job)}
                blocks = None
                if spec.content != "seed":
                    summary = Summary(*values)
                    values = getattr(summary, spec.content.replace("fiducial", "signal"))
                if spec.covariance:
                    method, blocks = spec.covariance.estimate(summary, spec.layout.pairs)
                    metadata |= {"covariance": method, "seeds": len(spec.covariance.seeds)}
                writer = open_layout(spec.layout)
                job.receipt.sha256 = writer.write(job.output, values, blocks, metadata)

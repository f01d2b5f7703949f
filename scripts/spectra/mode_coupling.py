"""Compute the mode-coupling matrix of a mask, together with the transfer function of a cut in m."""

import numpy as np

from skyloom.scripts import Cost, Job, Spec, costs
from skyloom.scripts.spectra.stored_estimator import Measurement
from skyloom.spectra.coupling import binned_coupling, overlap
from skyloom.spectra.transfer import MOST_SIMULATIONS, simulation_nside
from skyloom.spectra.weights import sky_fraction


class ModeCoupling(Spec):
    makes = ("coupling.npy", "errors.npy")
    """The errors are, for each bin: its modes, the factor by which decoupling raises its variance,
    the relative error of its transfer function, and the fraction of EE that leaks into BB."""
    measurement: Measurement

    def cost(self) -> Cost:
        return coupling_cost(self.measurement)

    def run(self, job: Job) -> None:
        measurement = self.measurement
        guarded = measurement.guarded
        power = measurement.power.load()
        settings = guarded, measurement.fields, measurement.is_pure, measurement.lmax
        coupling = binned_coupling(power, *settings, threads=job.threads)
        leakage = np.zeros(len(guarded))
        if "B" in measurement.fields:
            response = coupling[-1, -1].sum(axis=-1)
            leakage = response[:, -2, -2] / response[:, -1, -1]
        transfer = measurement.transfer(job.threads)
        coupling *= transfer.kept
        job.save("coupling", np.einsum("xybuv,uvbstl->xybstl", transfer.matrix, coupling))

        fsky = sky_fraction(measurement.weights.load()[0].astype(float))
        modes = fsky * guarded.modes * guarded.mean(transfer.kept)
        inflation = np.diag(np.linalg.inv(overlap(power, guarded)))
        errors = np.array([modes, inflation, transfer.error, leakage])
        job.save("errors", errors[:, measurement.bins.within(guarded)])


def coupling_cost(measurement: Measurement) -> Cost:
    """Estimate the cost of one coupling matrix, with its simulations."""
    top = measurement.guarded.lmax
    count = len(measurement.fields)
    seconds = 0.2 + 4e-9 * top**2 * measurement.lmax
    if measurement.m_min:
        nside = simulation_nside(measurement.nside, measurement.guarded)
        seconds += 2 * MOST_SIMULATIONS * costs.transform_seconds(nside, top, 2 + 3 * count)
    binned_mb = 8e-6 * count**4 * len(measurement.guarded) * measurement.lmax
    memory = 200 + 5e-5 * top * measurement.lmax + 3 * binned_mb
    return Cost(seconds, memory + costs.map_mb(measurement.nside, 12), binned_mb)

"""The spectra of one CMB model, from those that skyloom ships or from the user's file."""

import numpy as np

from skyloom.engine.places import WORKFLOW
from skyloom.scripts import Cost, File, Job, Spec
from skyloom.sky.cmb import SPECTRA_LMAX, covariance_of
from skyloom.sky.lensing import lensed_spectra, partly_lensed, with_amplitude
from skyloom.sphere.grid import Array

SHIPPED_SPECTRA = WORKFLOW / "config" / "cmb"


def shipped_covariance(name: str) -> Array:
    """Planck's `lensed`, `unlensed` or `tensors` covariance, up to `SPECTRA_LMAX`."""
    table = np.loadtxt(SHIPPED_SPECTRA / f"{name}.txt").T
    table = np.pad(table, ((0, 0), (0, SPECTRA_LMAX + 1 - table.shape[1])))
    return covariance_of(table[:4], table[4:] if len(table) > 4 else None)


class CmbSpectra(Spec):
    makes = ("drawn.npy", "lensed.npy", "tensors.npy")
    """Covariances: the one that is drawn from, that of the lensed sky, and of tensors at r = 1."""
    given: File | None
    """The user's spectra, in place of the shipped scalar ones."""
    choice: tuple[int | str, ...]
    a_lens: float | Array
    """One number; or the multipoles, and its value at each."""
    is_deflected: bool
    lmax: int

    def cost(self) -> Cost:
        is_lensed_anew = self.is_deflected if self.given else np.ndim(self.a_lens)
        return Cost(1 + self.lmax**2 / 1e7 if is_lensed_anew else 0.1, 200, 2.2, parallel=False)

    def run(self, job: Job) -> None:
        if self.given:
            from skyloom.io.tables.cmb_spectra import read_cmb_spectra  # only such jobs need it

            covariance = read_cmb_spectra(self.given.path, self.choice).covariance
        else:
            covariance = shipped_covariance("unlensed")
        a_lens = self.a_lens
        if isinstance(a_lens, np.ndarray):
            a_lens = np.interp(np.arange(covariance.shape[-1]), *a_lens)

        if not self.given:
            lensed = partly_lensed(shipped_covariance("lensed"), covariance, a_lens)
        elif self.is_deflected:
            lensed = lensed_spectra(with_amplitude(covariance, a_lens))
        else:
            gain = np.array([1, 1, a_lens**0.5])
            lensed = covariance[:3, :3] * np.outer(gain, gain)[..., None]
        job.save("drawn", with_amplitude(covariance, a_lens) if self.is_deflected else lensed)
        job.save("lensed", lensed)
        job.save("tensors", shipped_covariance("tensors"))

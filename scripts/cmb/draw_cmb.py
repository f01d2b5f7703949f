"""The a_lm of the CMB's scalar modes at one seed, Gaussian or deflected, from their spectra."""

from skyloom.scripts import Cost, Job, Spec, costs
from skyloom.sky.cmb_model import Scalars
from skyloom.sphere.rotation import rotate


class DrawCmb(Spec):
    makes = ("alm.npy",)
    scalars: Scalars
    seed: int

    def cost(self) -> Cost:
        lmax, unlensed = self.scalars.lmax, self.scalars.unlensed_lmax
        if unlensed:
            seconds = 3.2e-10 * unlensed**3 + 8e-7 * unlensed**2
            memory = 300 + 2e-4 * unlensed**2
        else:
            seconds = 0.02 + 1e-7 * lmax**2
            memory = 100 + costs.alm_mb(lmax, 7)
        return Cost(seconds + costs.rotation_seconds(lmax, 3), memory, costs.alm_mb(lmax, 3))

    def run(self, job: Job) -> None:
        alm = self.scalars.in_galactic_frame(self.seed, job.threads)
        job.save("alm", rotate(alm, "galactic", self.scalars.frame, threads=job.threads))

"""The template of a CO line, from Planck's map of it and that map's mask."""

from skyloom.scripts import Cost, Job, Spec, StoredMap, costs
from skyloom.sphere.grid import ARCMIN
from skyloom.sphere.resample import filtered
from skyloom.sphere.windows import smoothing_window


class CoTemplate(Spec):
    makes = ("map.npy",)
    line: StoredMap
    valid: StoredMap
    smoothing: float
    """The FWHM, in arcmin, of the Gaussian that smooths its noise."""
    nside: int

    def cost(self) -> Cost:
        return costs.in_memory(max(self.line.nside, self.nside), 5, 1)

    def run(self, job: Job) -> None:
        masked = self.line.load() * self.valid.load()
        window = smoothing_window(self.smoothing * ARCMIN)
        job.save("map", filtered(masked, window, nside=self.nside, threads=job.threads))

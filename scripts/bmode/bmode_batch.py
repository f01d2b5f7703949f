"""The masked spectra of some cleaned simulations and of their templates."""

import numpy as np

from skyloom.scripts import Cost, Job, Spec, StoredArray
from skyloom.scripts.bmode.cleaning import Cleaner, Cleaning
from skyloom.separation.ilc.masking import masked_spectra
from skyloom.sphere.alm import auto_spectra
from skyloom.sphere.grid import Array


class BModeBatch(Spec):
    makes = ("spectra.npy",)
    """C_ell in uK_CMB^2 from ell = 0, of shape (simulations, methods, masks, parts, multipoles).

    The `Parts` are followed by the ILC bias, unless the paper is followed.
    """
    cleaning: Cleaning
    masks: StoredArray
    numbers: tuple[int, ...]
    """The numbers of its simulations."""

    def cost(self) -> Cost:
        return self.cleaning.cost(len(self.numbers))

    def run(self, job: Job) -> None:
        cleaner = Cleaner(self.cleaning)
        sky = cleaner.sky
        masks = self.masks.load()

        def measure(alm: Array) -> Array:
            if sky.view.weight is not None:  # the coefficients have been masked already
                return auto_spectra(alm)[:, None] / sky.beam**2
            return masked_spectra(alm, masks, sky.beam).swapaxes(0, 1)

        spectra = np.array([cleaner.spectra(number, measure) for number in self.numbers])
        job.save("spectra", np.moveaxis(spectra, 1, 3))

"""What the fits of a forecast and those of a campaign's seeds have in common."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.sky.cmb_model import CmbModel
from skyloom.spectra.bb_likelihood import Priors
from skyloom.spectra.bb_model import BbModel, Foregrounds
from skyloom.sphere.grid import Array


@dataclass(frozen=True, eq=False)
class FitSettings:
    bands: tuple[Bandpass, ...]
    cmb: CmbModel
    """It has A_lens = 1. Its r is not used."""
    models: dict[str, Foregrounds]
    priors: Priors

    def cmb_spectra(self, lmax: int) -> Iterator[Array]:
        """The covariances of tensors at r = 1 and of the lensed sky, each (3, 3, lmax + 1)."""
        for stored in (self.cmb.unit_tensors, self.cmb.lensed):
            known = stored.load()[..., : lmax + 1]
            yield np.pad(known, ((0, 0), (0, 0), (0, lmax + 1 - known.shape[-1])))

    def model(self, name: str, windows: Array, moments_lmax: int) -> BbModel:
        tensors, lensed = self.cmb_spectra(windows.shape[-1] - 1)
        return BbModel(
            self.bands, self.models[name], tensors[2, 2], lensed[2, 2], windows, moments_lmax
        )

"""A model of the CMB, with its scalar and tensor modes, and the drawing of its seeds."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from skyloom.instrument.systematics import rotate_polarisation
from skyloom.sky.cmb import TENSOR_LMAX, birefringent, draw_scalars
from skyloom.sky.lensing import draw_unlensed, lensed
from skyloom.sphere.alm import lmax_of, resized
from skyloom.sphere.gaussian import draw_alm
from skyloom.sphere.grid import Array
from skyloom.sphere.rotation import Frame, rotate


class LazyArray(Protocol):
    """An array that is read when it is needed."""

    def load(self) -> Array: ...


@dataclass(frozen=True)
class Scalars:
    """What a seed's scalar modes are drawn from, and in which frame."""

    drawn: LazyArray
    lmax: int
    frame: Frame
    unlensed_lmax: int | None
    """Set if they are deflected."""

    def in_galactic_frame(self, seed: int, threads: int) -> Array:
        """Draw the scalar T, E and B of a seed, and deflect them if the model says so."""
        if self.unlensed_lmax is None:
            return draw_scalars(self.drawn.load(), self.lmax, seed, threads=threads)
        return lensed(*self.unlensed(seed, threads), self.lmax, threads=threads)

    def unlensed(self, seed: int, threads: int) -> tuple[Array, Array]:
        """Draw the unlensed T, E and B of a seed, and its lensing potential."""
        assert self.unlensed_lmax is not None
        covariance = self.drawn.load()[..., : self.unlensed_lmax + 1]
        # A user's spectra may end in zeros.
        last = np.flatnonzero(covariance.any(axis=(0, 1)))[-1]
        return draw_unlensed(covariance[..., : last + 1], seed, threads=threads)


@dataclass(frozen=True)
class CmbModel:
    """The statistics of a CMB: its spectra, r, birefringence in degrees, and overall scale."""

    lensed: LazyArray
    unit_tensors: LazyArray
    """The covariance of tensors at r = 1."""
    r: float
    birefringence: float
    scale: float

    def covariance(self) -> Array:
        """The covariance of T, E and B in uK_CMB^2, of shape (3, 3, multipoles)."""
        total = self.lensed.load()
        if self.r:
            tensors = self.r * self.unit_tensors.load()
            shared = min(total.shape[-1], tensors.shape[-1])
            total[..., :shared] += tensors[..., :shared]
        return self.scale**2 * birefringent(total, self.birefringence)


@dataclass(frozen=True)
class Cmb:
    """A CMB model as one map has it, up to `lmax` and in the frame of `scalars`."""

    model: CmbModel
    scalars: Scalars
    lmax: int

    def draw(self, seed: int, stored: LazyArray | None, threads: int) -> Array:
        """Draw T, E and B in uK_CMB. `stored` holds the scalar modes, if a step has made them."""
        frame = self.scalars.frame
        tensors = None
        if self.model.r:
            # They have their own random stream, so that r leaves the rest of the sky unchanged.
            covariance = self.model.r * self.model.unit_tensors.load()
            lmax = min(self.lmax, TENSOR_LMAX)
            tensors = draw_alm(covariance, lmax, seed, "tensor CMB", threads=threads)
        if stored:
            alm = resized(stored.load(), self.lmax)
            if tensors is not None:
                alm += resized(rotate(tensors, "galactic", frame, threads=threads), self.lmax)
        else:
            alm = self.scalars.in_galactic_frame(seed, threads)
            if tensors is not None:
                alm += resized(tensors, lmax_of(alm))
            rotate(alm, "galactic", frame, threads=threads)
        rotate_polarisation(alm, self.model.birefringence)
        alm *= np.float32(self.model.scale)
        return alm

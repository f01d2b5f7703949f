"""Points on the sphere with polarisation angles, and their harmonic coefficients."""

from typing import NamedTuple

import numpy as np
from ducc0 import sht
from ducc0.healpix import vec2ang

from skyloom.sphere.alm import mode_count
from skyloom.sphere.grid import Array, local_axes, spin_parts
from skyloom.sphere.rotation import Frame, rotation_matrix

ACCURACY = 2e-6  # the best that single precision allows


class Points(NamedTuple):
    """Positions and polarisation angles, each of shape (points,) and in radians.

    Attributes
    ----------
    colatitude, longitude
        The position of each point.
    angle
        The polarisation angle, measured from south towards east, so that Q + iU = P exp(2i angle)
        in the COSMO convention.
    """

    colatitude: Array
    longitude: Array
    angle: Array

    def rotated(self, source: Frame, target: Frame) -> "Points":
        """Return the same positions and polarisation angles in another frame."""
        if source == target:
            return self
        matrix = rotation_matrix(source, target)
        up, south, east = local_axes(self.longitude, np.pi / 2 - self.colatitude)
        along = matrix @ (np.cos(self.angle) * south + np.sin(self.angle) * east)
        colatitude, longitude = vec2ang((matrix @ up).T).T
        _, south, east = local_axes(longitude, np.pi / 2 - colatitude)
        angle = np.arctan2((along * east).sum(axis=0), (along * south).sum(axis=0))
        return Points(colatitude, longitude, angle)

    def stokes(self, flux: Array) -> Array:
        """Convert I and P, of shape (2, points), to I, Q and U, of shape (3, points)."""
        intensity, polarised = flux
        return np.array(
            [intensity, polarised * np.cos(2 * self.angle), polarised * np.sin(2 * self.angle)]
        )

    @property
    def places(self) -> Array:
        """The colatitudes and longitudes as ducc0 takes them, of shape (points, 2)."""
        return np.c_[self.colatitude, self.longitude]


def delta_alm(points: Points, flux: Array, lmax: int, *, threads: int = 1) -> Array:
    """Compute the a_lm of a sum of polarised delta functions.

    Parameters
    ----------
    points
        Their positions and polarisation angles.
    flux
        The integrals of I and P over solid angle, of shape (2, points).
    lmax
        The highest multipole to compute.
    threads
        The number of threads to use.

    Returns
    -------
    alm
        T, E and B, of shape (3, modes), in complex64.
    """
    stokes = points.stokes(flux).astype(np.float32)
    alm = np.zeros((3, mode_count(lmax)), np.complex64)
    for rows, spin in spin_parts(3):
        if stokes[rows].any():
            alm[rows] = sht.adjoint_synthesis_general(
                map=stokes[rows],
                spin=spin,
                lmax=lmax,
                loc=points.places,
                epsilon=ACCURACY,
                nthreads=threads,
            )
    return alm

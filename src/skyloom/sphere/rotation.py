"""Celestial frames, and the rotations between them."""

from typing import Literal

import numpy as np
from ducc0 import sht

from skyloom.sphere.alm import lmax_of
from skyloom.sphere.analysis import analyse, band_limit
from skyloom.sphere.grid import Array, chunks, healpix, nside_of
from skyloom.sphere.resample import continued
from skyloom.sphere.synthesis import synthesise

Frame = Literal["galactic", "equatorial", "ecliptic"]

# J2000: the north Galactic pole, the Galactic longitude of the celestial pole, and the obliquity.
POLE_RA, POLE_DEC, POLE_LONGITUDE = np.radians([192.8594812065, 27.1282511809, 122.9319185680])
OBLIQUITY = np.radians(23.4392794444)
_X, _Y, _Z = range(3)
# From these sizes on, `skyloom.sphere.wigner` is much faster than ducc0.
LEAST_ROWS = 6
LEAST_LMAX = 300


def rotation_matrix(source: Frame, target: Frame) -> Array:
    """Return the 3 x 3 matrix that converts a vector's coordinates from `source` to `target`."""
    to_pole = _axis_rotation(_Z, POLE_RA) @ _axis_rotation(_Y, np.pi / 2 - POLE_DEC)
    to_equatorial = {
        "equatorial": np.eye(3),
        "galactic": to_pole @ _axis_rotation(_Z, np.pi - POLE_LONGITUDE),
        "ecliptic": _axis_rotation(_X, OBLIQUITY),
    }
    return to_equatorial[target].T @ to_equatorial[source]


def rotate(alm: Array, source: Frame, target: Frame, *, threads: int = 1) -> Array:
    """Rotate a_lm to another frame in place, as healpy's `rotate_alm`.

    Parameters
    ----------
    alm
        Coefficients of shape (rows, modes), which are overwritten.
    source, target
        The frames of the input and of the result.
    threads
        The number of threads to use.

    Returns
    -------
    alm
        The array that was passed in.
    """
    if source == target:
        return alm
    matrix = rotation_matrix(source, target)
    # Its Euler angles, about z, y and z.
    psi = np.arctan2(matrix[2, 1], -matrix[2, 0])
    theta = np.arccos(matrix[2, 2])
    phi = np.arctan2(matrix[1, 2], matrix[0, 2])
    lmax = lmax_of(alm)
    if alm.dtype == np.complex64 and len(alm) >= LEAST_ROWS and lmax >= LEAST_LMAX:
        from skyloom.sphere.wigner import rotate_by_products  # numba is slow to import

        rotate_by_products(alm, psi, theta, phi, threads)
        return alm
    return sht.rotate_alm(alm, lmax, psi, theta, phi, nthreads=threads, out=alm)


def rotated_map(maps: Array, source: Frame, target: Frame, *, threads: int = 1) -> Array:
    """Rotate a band-limited map to another frame. For any other map, use `in_frame`.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels), with no power above `band_limit`.
    source, target
        The frames of the input and of the result.
    threads
        The number of threads to use.

    Returns
    -------
    maps
        The rotated maps, of the same shape.
    """
    nside = nside_of(maps)
    analysis = analyse(maps, band_limit(nside), threads=threads)
    alm = rotate(analysis.alm, source, target, threads=threads)
    return synthesise(alm, nside, threads=threads)


def in_frame(maps: Array, source: Frame, target: Frame, *, threads: int = 1) -> Array:
    """Rotate a map that need not be band-limited to another frame, by way of `continued`.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels).
    source, target
        The frames of the input and of the result.
    threads
        The number of threads to use.

    Returns
    -------
    maps
        The rotated maps, of the same shape.
    """
    alm = rotate(continued(maps, threads=threads).alm, source, target, threads=threads)
    return synthesise(alm, nside_of(maps), threads=threads)


def rotated_pixels(maps: Array, source: Frame, target: Frame) -> Array:
    """Rotate scalar maps to another frame by nearest-pixel lookup, which suits masks.

    Parameters
    ----------
    maps
        Maps of shape (rows, pixels). Every row is treated as a scalar.
    source, target
        The frames of the input and of the result.

    Returns
    -------
    maps
        The rotated maps, of the same shape.
    """
    grid = healpix(nside_of(maps))
    matrix = rotation_matrix(source, target)
    out = np.empty_like(maps)
    for part in chunks(maps.shape[1]):
        in_source = grid.pix2vec(np.arange(part.start, part.stop)) @ matrix
        out[:, part] = maps[:, grid.vec2pix(in_source)]
    return out


def _axis_rotation(axis: int, angle: float) -> Array:
    """Return the matrix of a right-handed rotation about a coordinate axis."""
    a = (axis + 1) % 3
    b = (axis + 2) % 3
    matrix = np.eye(3)
    matrix[a, a] = matrix[b, b] = np.cos(angle)
    matrix[b, a] = np.sin(angle)
    matrix[a, b] = -np.sin(angle)
    return matrix

"""Maps in the plate carree projection, on pixell's full-sky Fejer-1 grid."""

from typing import Any

import numpy as np
from pixell import curvedsky, enmap

from skyloom.sphere.grid import ARCMIN, Array


def synthesise_car(alm: Array, resolution: float, pixel_window: bool, *, threads: int = 1) -> Any:
    """Synthesise T, E and B as an IQU `enmap` with pixels of `resolution` arcmin."""
    shape, wcs = _geometry(resolution * ARCMIN)
    maps = curvedsky.alm2map(alm, enmap.zeros(shape, wcs, np.float32), nthread=threads)
    return _average_over_pixels(maps) if pixel_window else maps


def analyse_car(maps: Array, lmax: int) -> Array:
    """T, E and B up to `lmax`, from full-sky IQU of shape (3, rows, columns)."""
    return curvedsky.map2alm(as_enmap(maps), lmax=lmax)


def as_enmap(maps: Array) -> Any:
    """Attach the full-sky geometry to IQU maps of shape (3, rows, columns)."""
    _, wcs = _geometry(np.pi / maps.shape[1])
    return enmap.ndmap(maps, wcs)


def _geometry(resolution: float) -> tuple[tuple[int, ...], Any]:
    return enmap.fullsky_geometry(res=resolution, dims=(3,), variant="fejer1")


def _average_over_pixels(maps: Any) -> Any:
    """A top-hat of one pixel in each direction.

    A meridian goes on over the pole, half a turn away; joining the two makes the map periodic.
    """
    from scipy import fft

    for plane in maps:
        closed = np.vstack([plane, np.roll(plane[::-1], plane.shape[1] // 2, axis=1)])
        modes = fft.rfft2(closed)
        modes *= np.sinc(fft.fftfreq(closed.shape[0]))[:, None]
        modes *= np.sinc(fft.rfftfreq(closed.shape[1]))
        plane[:] = fft.irfft2(modes, closed.shape)[: len(plane)]
    return maps

"""Changing the resolution of a map: its Nside, or its window function.

In pixel space, Q and U are parallel-transported to the new pixel, because the basis that they refer
to rotates from one pixel to the next, by as much as a right angle at the poles.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skyloom.sphere.alm import apply_window, resized
from skyloom.sphere.analysis import Analysis, analyse, band_limit, pixel_sums
from skyloom.sphere.grid import (
    BLOCK_PIXELS,
    Array,
    Pixels,
    Rings,
    WritablePixels,
    blocks,
    chunks,
    healpix,
    in_threads,
    nested_order,
    nside_of,
    rings,
)
from skyloom.sphere.synthesis import synthesise
from skyloom.sphere.windows import Taper

# In units of the map's Nside.
EXACT_LIMIT = 2
CONTINUED_LIMIT = 4
Field = Callable[[Rings], Array]
"""A function that returns the pixels of a field on a block of rings."""


def fill(out: WritablePixels, field: Field, *, threads: int = 1) -> None:
    """Write a field into the first rows of a map, one block of rings at a time."""

    def write(block: Rings) -> None:
        values = field(block)
        out[: len(values), block.pixels] = values

    in_threads(write, blocks(nside_of(out)), threads)


def resample(maps: Array, nside: int, *, threads: int = 1) -> Array:
    """Change the Nside of maps, by averaging down or by bilinear interpolation up.

    Unlike healpy's `ud_grade`, this parallel-transports Q and U. A scalar keeps its mean, and stays
    non-negative if it was.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels).
    nside
        The new resolution.
    threads
        The number of threads to use.

    Returns
    -------
    maps
        Maps of shape (rows, 12 nside^2). If the Nside is unchanged, this is the input itself.
    """
    if nside == nside_of(maps):
        return maps
    out = np.empty((len(maps), 12 * nside**2), maps.dtype)
    fill(out, lambda block: resample_block(maps, nside, block), threads=threads)
    if nside > nside_of(maps) and len(maps) != 2:
        _restore_mean(out[0], maps[0].mean(dtype=np.float64))
    return out


def resample_block(maps: Pixels, nside: int, block: Rings) -> Array:
    """Compute one block of `resample`, without its small correction to the mean.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels). Only the rings near the block are read.
    nside
        The new resolution.
    block
        Rings of the new grid.

    Returns
    -------
    values
        An array of shape (rows, pixels of the block).
    """
    source = nside_of(maps)
    if source == nside:
        return maps[:, block.pixels]
    near = neighbourhood(source, nside, block)
    if source > nside:
        return _average(maps[:, near.pixels], source, near, nside, block)
    return _interpolate(maps[:, near.pixels], near, block)


def neighbourhood(source: int, nside: int, block: Rings) -> Rings:
    """Return the rings at Nside `source` that are needed to resample to a block at `nside`."""
    first, last = np.searchsorted(rings(source).theta, block.theta[[0, -1]])
    margin = max(1, source // nside)
    return rings(source, max(0, first - margin), last + margin + 1)


def resample_as_scalars(maps: Array, nside: int) -> Array:
    """Change the Nside by averaging or repeating pixels, as healpy's `ud_grade`.

    Parameters
    ----------
    maps
        Maps of shape (rows, pixels). Every row is treated as a scalar.
    nside
        The new resolution.

    Returns
    -------
    maps
        Maps of shape (rows, 12 nside^2).
    """
    source = nside_of(maps)
    coarse = min(nside, source)
    # How many pixels of each grid lie in one of the coarser grid.
    old = (source // coarse) ** 2
    new = (nside // coarse) ** 2
    out = np.empty((len(maps), 12 * nside**2), maps.dtype)
    for part in chunks(12 * coarse**2, max(1, BLOCK_PIXELS // max(old, new))):
        values = maps[:, nested_order(source, slice(part.start * old, part.stop * old))]
        means = values.reshape(len(maps), -1, old).mean(axis=2, dtype=np.float64)
        targets = nested_order(nside, slice(part.start * new, part.stop * new))
        out[:, targets] = means.repeat(new, axis=1)
    return out


def filtered(maps: Array, window: Array, *, nside: int | None = None, threads: int = 1) -> Array:
    """Apply a window function to a map, as healpy's `smoothing`.

    If the window extends past the band limit of the grid, finer structure is multiplied by the
    window's value at that limit. Cutting it off would make the Galactic plane ring over the whole
    sky.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels).
    window
        w_ell, of shape (multipoles,) or (rows, multipoles). It is zero past its end.
    nside
        The Nside of the result. The default is that of `maps`.
    threads
        The number of threads to use.

    Returns
    -------
    maps
        The filtered maps, of shape (rows, 12 nside^2).
    """
    nside = nside or nside_of(maps)
    lmax = min(window.shape[-1] - 1, band_limit(min(nside, nside_of(maps))))
    floor = window[..., lmax, None]
    alm = apply_window(analyse(maps, lmax, threads=threads).alm, window - floor)
    smooth = synthesise(alm, nside, threads=threads)
    if lmax < window.shape[-1] - 1:
        smooth += floor.astype(maps.dtype) * resample(maps, nside, threads=threads)
    return smooth


def continued(maps: Pixels, *, threads: int = 1) -> Analysis:
    """Compute the a_lm of a map that is not band-limited, for use on a finer grid.

    Synthesising the result of `analyse` between the pixels makes such a map ring. Bilinear
    interpolation does not ring, but it loses a third of the power at ell = 1.5 Nside. This function
    therefore keeps the coefficients unchanged up to 2 Nside, and interpolates only the part of the
    map that they do not describe.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels).
    threads
        The number of threads to use.

    Returns
    -------
    analysis
        Coefficients that taper to zero at ell = 4 Nside, with the errors of the analysis.
    """
    nside = nside_of(maps)
    lmax = band_limit(nside)
    analysis = analyse(maps, lmax, threads=threads)
    smooth = apply_window(analysis.alm, Taper(EXACT_LIMIT * nside, lmax).window(lmax))

    remainder = maps[:, :] - synthesise(smooth, nside, threads=threads)
    remainder = resample(remainder, 2 * nside, threads=threads)
    end = CONTINUED_LIMIT * nside
    alm = pixel_sums(remainder, end, threads=threads)
    del remainder
    apply_window(alm, Taper(lmax, end).window(end))
    alm += resized(smooth, end)
    return replace(analysis, alm=alm)


def fill_blanks(maps: Array, blank: Array) -> None:
    """Fill blank pixels in place from their surroundings.

    Each takes the mean of the valid pixels in the smallest NESTED parent pixel that has any.

    Parameters
    ----------
    maps
        Maps of shape (rows, pixels), which are modified.
    blank
        A boolean array of shape (pixels,) that is true at the pixels to fill.
    """
    grid = healpix(nside_of(maps))
    holes = grid.ring2nest(np.flatnonzero(blank))
    size = 4  # pixels in a parent
    while len(holes) and not blank.all():
        size = min(size, len(blank))
        parents, parent_of = np.unique(holes // size, return_inverse=True)
        family = grid.nest2ring(parents[:, None] * size + np.arange(size))
        good = ~blank[family]
        counts = good.sum(axis=1)
        means = np.where(good, maps[:, family], 0).sum(axis=2) / np.maximum(counts, 1)
        filled = counts[parent_of] > 0
        maps[:, grid.nest2ring(holes[filled])] = means[:, parent_of[filled]]
        holes = holes[~filled]
        size = 4 * size


def _transport(values: Array, delta_phi: Array, cos_theta: Array | float) -> Array:
    """Express the last two rows, Q and U, in the basis of a point `delta_phi` to the east."""
    if len(values) > 1:
        angle = (2 * cos_theta * delta_phi).astype(values.dtype)
        cos = np.cos(angle)
        sin = np.sin(angle)
        q, u = values[-2:]
        values[-2:] = cos * q + sin * u, cos * u - sin * q
    return values


def _average(values: Array, source: int, near: Rings, nside: int, block: Rings) -> Array:
    """Average the children of each pixel of a block. Their `values` lie on the rings `near`."""
    count = (source // nside) ** 2
    pixels = np.arange(block.pixels.start, block.pixels.stop)
    out = np.empty((len(values), len(pixels)), values.dtype)
    for part in chunks(len(pixels), max(1, BLOCK_PIXELS // count)):
        nested = healpix(nside).ring2nest(pixels[part])[:, None] * count + np.arange(count)
        children = healpix(source).nest2ring(nested)
        family = values[:, children - near.pixels.start]
        if len(values) > 1:
            theta, phi = np.moveaxis(healpix(nside).pix2ang(pixels[part])[:, None], -1, 0)
            child_theta, child_phi = np.moveaxis(healpix(source).pix2ang(children), -1, 0)
            shift = (phi - child_phi + np.pi) % (2 * np.pi) - np.pi
            family = _transport(family, shift, np.cos((theta + child_theta) / 2))
        out[:, part] = family.mean(axis=2, dtype=np.float64)
    return out


def _interpolate(values: Array, near: Rings, block: Rings) -> Array:
    """Interpolate linearly along the two neighbouring rings, and then between them."""
    starts = near.layout["ringstart"].astype(int)
    # Beyond a pole lies the polar ring again, shifted by pi in longitude.
    colatitude = np.r_[-near.theta[0], near.theta, 2 * np.pi - near.theta[-1]]
    ring_of = np.r_[0, np.arange(len(near.theta)), len(near.theta) - 1]
    longitude_offset = np.r_[np.pi, np.zeros(len(near.theta)), np.pi]

    out = []
    for theta, count, phi0 in zip(block.theta, block.nphi, block.phi0, strict=True):
        longitude = phi0 + np.arange(count) * (2 * np.pi / count)
        south = int(np.searchsorted(colatitude, theta))
        north = south - 1
        southward = (theta - colatitude[north]) / (colatitude[south] - colatitude[north])
        total = np.zeros((len(values), count), values.dtype)
        for neighbour, ring_weight in ((north, 1 - southward), (south, southward)):
            ring = ring_of[neighbour]
            length = int(near.nphi[ring])
            step = 2 * np.pi / near.nphi[ring]
            position = (longitude + longitude_offset[neighbour] - near.phi0[ring]) / step
            west = np.floor(position)
            eastward = position - west
            cos_theta = np.cos((theta + near.theta[ring]) / 2)
            circle = values[:, starts[ring] : starts[ring] + length]
            for offset, weight in ((0, 1 - eastward), (1, eastward)):
                corner = circle.take(west.astype(int) + offset, axis=1, mode="wrap")
                corner = _transport(corner, (eastward - offset) * step, cos_theta)
                total += corner * (ring_weight * weight).astype(values.dtype)
        out.append(total)
    return np.concatenate(out, axis=1)


def _restore_mean(values: Array, mean: float) -> None:
    """Correct the mean after interpolation, in proportion to |value| so that signs are kept."""
    size = sum(np.abs(values[part]).sum(dtype=np.float64) for part in chunks(len(values)))
    if size:
        gain = float((mean * len(values) - values.sum(dtype=np.float64)) / size)
        for part in chunks(len(values)):
            values[part] += gain * np.abs(values[part])

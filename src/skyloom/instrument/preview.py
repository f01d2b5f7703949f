"""What the manifest and the report show of a map: a few numbers and a small picture."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ducc0.healpix import vec2ang

from skyloom.sphere.grid import (
    Array,
    Pixels,
    chunks,
    direction,
    healpix,
    nside_of,
    take,
    tangent_plane,
)
from skyloom.sphere.synthesis import synthesise

WIDTH = 288
ZOOM = np.radians([-15, 45, 20])  # the longitude, latitude and width of the paper's patch
MAX_PATCH_RADIUS = np.radians(45)
PATCH_SEARCH_NSIDE = 256  # a patch that is much smaller than one of these pixels may be missed


class Preview(NamedTuple):
    image: Array
    """One image for each row of the map, with NaN where the sky is not observed."""
    patch: tuple[float, float, float] | None = None
    """The longitude, latitude and width of a zoomed image, in degrees; None for the whole sky."""


def statistics(maps: Array) -> dict[str, float]:
    """The extremes of I, and the rms of I and P. They are not finite if any pixel is not."""
    flat = np.asarray(maps).reshape(3, -1)
    squares = np.zeros(3)
    for part in chunks(flat.shape[1], 2**13):  # BLAS would start threads for longer products.
        block = flat[:, part].astype(float)
        squares += np.vecdot(block, block)
    i, q, u = squares / flat.shape[1]
    found = {
        "min_i": flat[0].min(),
        "max_i": flat[0].max(),
        "rms_i": i**0.5,
        "rms_p": (q + u) ** 0.5,
    }
    return {name: float(value) for name, value in found.items()}


def mollweide(sample: Callable[[Array], Array], width: int = WIDTH) -> Array:
    """An image of shape (rows, width / 2, width), with NaN off the sphere.

    `sample` takes colatitudes and longitudes, of shape (points, 2), and gives (rows, points).
    """
    x, y = np.meshgrid(*(1 - (2 * np.arange(n) + 1) / n for n in (width, width // 2)))
    inside = x**2 + y**2 < 1
    auxiliary = np.arcsin(y[inside])
    colatitude = np.arccos((2 * auxiliary + np.sin(2 * auxiliary)) / np.pi)
    longitude = np.pi * x[inside] / np.cos(auxiliary)
    values = sample(np.c_[colatitude, longitude % (2 * np.pi)])
    image = np.full((len(values), *x.shape), np.nan, np.float32)
    image[:, inside] = values
    return image


def observed_preview(sample: Callable[[Array], Array]) -> Preview:
    """Show the whole sky, or zoom in if all that is observed lies in one small patch.

    `sample` is as for `mollweide`, and gives NaN where the sky is not observed.
    """
    whole = Preview(mollweide(sample))
    # This spares most maps the finer search. The ellipse fills pi / 4 of the image.
    observed_fraction = np.isfinite(whole.image[0]).mean() * 4 / np.pi
    if observed_fraction > np.sin(MAX_PATCH_RADIUS / 2) ** 2:
        return whole

    grid = healpix(PATCH_SEARCH_NSIDE)
    pixels = np.arange(grid.npix())
    observed = pixels[np.isfinite(sample(grid.pix2ang(pixels))[0])]
    if not observed.size:
        return whole
    vectors = grid.pix2vec(observed)
    colatitude, longitude = vec2ang(vectors.mean(axis=0))
    latitude = np.pi / 2 - colatitude
    radius = np.arccos((vectors @ direction(longitude, latitude)).min().clip(-1, 1))
    if radius > MAX_PATCH_RADIUS:
        return whole

    radius = 1.05 * radius + 1 / PATCH_SEARCH_NSIDE  # leaves a margin around the patch
    pointing = tangent_plane(longitude, latitude, 2 * np.tan(radius), WIDTH)
    image = sample(pointing).reshape(-1, WIDTH, WIDTH).astype(np.float32)
    return Preview(image, tuple(np.degrees([longitude, latitude, 2 * radius]).tolist()))


def preview(maps: Pixels, width: int = WIDTH) -> Array:
    """A Mollweide image of each row of a HEALPix map."""
    grid = healpix(nside_of(maps))
    return mollweide(lambda pointing: take(maps, grid.ang2pix(pointing)), width)


def model_preview(maps: Pixels, modulation: Array | None) -> Array:
    """The Mollweide image of each row with a square zoom to its right; then any modulation maps."""
    side = WIDTH // 2
    pixels = healpix(nside_of(maps)).ang2pix(tangent_plane(ZOOM[0], ZOOM[1], ZOOM[2], side))
    images = [np.dstack([preview(maps), take(maps, pixels).reshape(-1, side, side)])]
    if modulation is not None and maps.shape[0] == 3:
        images += [model_preview(synthesise(row[None], 64), None) for row in modulation]
    return np.concatenate(images, dtype=np.float32)

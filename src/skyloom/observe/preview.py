"""What is kept of a map for the manifest and the report: a few numbers and a small picture."""

import numpy as np

from skyloom.sphere.grid import Array, chunks, healpix, nside_of

WIDTH = 288


def statistics(maps: Array) -> dict[str, float]:
    """Over pixels. Not finite if any pixel is not."""
    flat = np.asarray(maps).reshape(3, -1)
    squares = sum(
        np.square(flat[:, part], dtype=float).sum(axis=1) for part in chunks(flat.shape[1])
    )
    i, q, u = np.asarray(squares) / flat.shape[1]
    found = {
        "min_i": flat[0].min(),
        "max_i": flat[0].max(),
        "rms_i": i**0.5,
        "rms_p": (q + u) ** 0.5,
    }
    return {name: float(value) for name, value in found.items()}


def preview(maps: Array, width: int = WIDTH) -> Array:
    """A Mollweide image of each row of a HEALPix or full-sky CAR map, with NaN off the sphere."""
    x, y = np.meshgrid(*(1 - (2 * np.arange(n) + 1) / n for n in (width, width // 2)))
    inside = x**2 + y**2 < 1
    auxiliary = np.arcsin(y[inside])
    colatitude = np.arccos((2 * auxiliary + np.sin(2 * auxiliary)) / np.pi)
    longitude = np.pi * x[inside] / np.cos(auxiliary)

    image = np.full((len(maps), *x.shape), np.nan, np.float32)
    if maps.ndim == 2:
        pointing = np.c_[colatitude, longitude % (2 * np.pi)]
        image[:, inside] = maps[:, healpix(nside_of(maps)).ang2pix(pointing)]
    else:
        rows = ((1 - colatitude / np.pi) * maps.shape[1]).astype(int)
        columns = ((0.5 - longitude / (2 * np.pi)) * maps.shape[2]).astype(int)
        image[:, inside] = np.asarray(maps)[:, rows, columns]
    return image

"""Writing maps as FITS files, block by block."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from skyloom.files.atomic import replacing
from skyloom.sphere.grid import Array, Pixels, chunks, nested_order, nside_of

STOKES_COLUMNS = ("TEMPERATURE", "Q_POLARISATION", "U_POLARISATION")
FITS_BLOCK = 2880
Cards = Mapping[str, Any]
"""Each key with its value, or its value and comment. COMMENT and HISTORY take lists of lines."""


def write_healpix(path: Path, maps: Pixels, unit: str, cards: Cards, nested: bool = False) -> str:
    """Write an I or IQU map, given in RING order, as healpy would. Returns the file's SHA-256."""
    (rows, pixels), nside = maps.shape, nside_of(maps)
    per_row = 1024 if pixels % 1024 == 0 else 1
    table: dict[str, Any] = {
        "XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 4 * rows * per_row,
        "NAXIS2": pixels // per_row, "PCOUNT": 0, "GCOUNT": 1, "TFIELDS": rows,
    }  # fmt: skip
    for n, name in enumerate(STOKES_COLUMNS[:rows], 1):
        table |= {f"TTYPE{n}": name, f"TFORM{n}": f"{per_row}E", f"TUNIT{n}": unit}
    table |= {
        "PIXTYPE": "HEALPIX", "ORDERING": "NESTED" if nested else "RING", "NSIDE": nside,
        "FIRSTPIX": 0, "LASTPIX": pixels - 1, "INDXSCHM": "IMPLICIT", "OBJECT": "FULLSKY",
    }  # fmt: skip
    source: Any = maps[:, :] if nested else maps

    def records() -> Iterator[Array]:
        for part in chunks(pixels):
            block = source[:, nested_order(nside, part) if nested else part]
            yield block.reshape(rows, -1, per_row).swapaxes(0, 1).astype(">f4", order="C")

    primary = _header({"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True})
    return _write(path, [primary, _header({**table, **cards})], records())


def write_car(path: Path, maps: Any, unit: str, cards: Cards, dtype: str = "float32") -> str:
    """Write a pixell `enmap`. Returns the file's SHA-256."""
    stored = np.dtype(dtype).newbyteorder(">")
    image = {"SIMPLE": True, "BITPIX": -8 * stored.itemsize, "NAXIS": 3}
    image |= {f"NAXIS{n}": size for n, size in enumerate(maps.shape[::-1], 1)}
    header = _header(
        {**image, **maps.wcs.to_header(relax=True), "BUNIT": unit, "UNITS": unit, **cards}
    )
    values = np.asarray(maps).reshape(-1)
    return _write(path, [header], (values[part].astype(stored) for part in chunks(values.size)))


def write_sum(
    path: Path, terms: Sequence[tuple[float, Path]], cards: Cards, dropped: Iterable[str]
) -> str:
    """Add up, in float64, maps that skyloom wrote on one grid. The header follows the first's."""
    starts: list[int] = []
    for _, term in reversed(terms):
        with fits.open(term) as hdus:
            headers, size = [hdu.header for hdu in hdus], hdus[-1].size
            starts.insert(0, hdus[-1].fileinfo()["datLoc"])
    for key in dropped:
        headers[-1].remove(key, ignore_missing=True, remove_all=True)
    _header(cards, headers[-1])
    stored = np.dtype(">f8" if headers[-1]["BITPIX"] == -64 else ">f4")

    def totals() -> Iterator[Array]:
        for part in chunks(size // stored.itemsize):
            total = np.zeros(part.stop - part.start)
            for (sign, term), start in zip(terms, starts, strict=True):
                offset = start + part.start * stored.itemsize
                total += sign * np.fromfile(term, stored, len(total), offset=offset)
            yield total.astype(stored)

    return _write(path, headers, totals())


def _header(cards: Cards, header: Any = None) -> Any:
    header = fits.Header() if header is None else header
    for key, content in cards.items():
        for each in content if key in ("COMMENT", "HISTORY") else [content]:
            value, comment = each if isinstance(each, tuple) else (each, "")
            if isinstance(value, str):
                # A header holds printable ASCII only.
                value = value.encode("unicode_escape").decode()
                comment = comment if len(value) < 66 - len(comment) else ""
            header[key] = (value, comment) if comment else value
    return header


def _write(path: Path, headers: Sequence[Any], data: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    with replacing(path) as temporary, temporary.open("wb") as file:

        def emit(content: bytes | memoryview) -> None:
            file.write(content)
            digest.update(content)

        for header in headers:
            emit(header.tostring().encode("ascii"))
        for block in data:
            emit(block.data)
        emit(bytes(-file.tell() % FITS_BLOCK))
    return digest.hexdigest()

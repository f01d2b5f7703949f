"""Writing maps as FITS files, block by block."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skyloom.io.atomic import replacing
from skyloom.io.maps.cards import FITS_BLOCK, Cards, format_header
from skyloom.sphere.alm import azimuthal_orders, lmax_of, multipoles
from skyloom.sphere.grid import UNSEEN, Array, Pixels, chunks, nested_order, nside_of

STOKES_COLUMNS = ("TEMPERATURE", "Q_POLARISATION", "U_POLARISATION")
CAR_AXES = {
    "equatorial": ("RA---CAR", "DEC--CAR"),
    "galactic": ("GLON-CAR", "GLAT-CAR"),
    "ecliptic": ("ELON-CAR", "ELAT-CAR"),
}
PRIMARY_CARDS = {"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True}
_PRIMARY = format_header(PRIMARY_CARDS), ()


def write_healpix(path: Path, maps: Pixels, unit: str, cards: Cards, nested: bool = False) -> str:
    """Write a HEALPix map as healpy would, and return the file's SHA-256.

    Parameters
    ----------
    maps
        I or IQU in RING order, with shape (1 or 3, pixels), in `unit`.
    cards
        Extra cards for the header.
    nested
        Whether to reorder the pixels, and write them as NESTED.
    """
    units = dict.fromkeys(STOKES_COLUMNS[: maps.shape[0]], unit)
    return _write_table(path, maps, units, cards, nested)


def write_columns(path: Path, columns: Mapping[str, tuple[Array, str]], cards: Cards) -> None:
    """Write named RING maps, each with its unit. NaN becomes HEALPix's UNSEEN."""
    maps = np.nan_to_num([values for values, _ in columns.values()], nan=UNSEEN)
    _write_table(path, maps, {name.upper(): unit for name, (_, unit) in columns.items()}, cards)


def write_partial(
    path: Path, pixels: Array, maps: Array, nside: int, unit: str, cards: Cards, nested: bool
) -> str:
    """Write part of a HEALPix map as healpy would, and return the file's SHA-256.

    Parameters
    ----------
    pixels
        The numbers of the pixels, in NESTED order if `nested` and otherwise in RING order.
    maps
        IQU at those pixels, with shape (3, len(pixels)), in `unit`.
    """
    columns = [("PIXEL", "J", ""), *((name, "E", unit) for name in STOKES_COLUMNS)]
    header = table_cards(columns, len(pixels), 4 * len(columns)) | _grid_cards(nside, nested)
    header |= {"INDXSCHM": "EXPLICIT", "OBJECT": "PARTIAL"}
    table = format_header({**header, **cards}), _records(pixels, maps)
    return write_hdus(path, [_PRIMARY, table])


def write_alm(path: Path, alm: Array, unit: str, cards: Cards) -> str:
    """Write a_lm of shape (rows, modes) as one table per row. Return the file's SHA-256."""
    lmax = lmax_of(alm)
    ell = multipoles(lmax)
    index = ell * (ell + 1) + azimuthal_orders(lmax) + 1
    columns = [("index", "J", "l*l+l+m+1"), ("real", "E", unit), ("imag", "E", unit)]
    table = table_cards(columns, len(index), 12) | {"MAX-LPOL": lmax, "MAX-MPOL": lmax}
    header = format_header({**table, **cards})
    tables = [(header, _records(index, row.view(np.float32).reshape(-1, 2).T)) for row in alm]
    return write_hdus(path, [_PRIMARY, *tables])


def _records(numbers: Array, values: Array) -> Iterator[Array]:
    """Yield blocks of table rows, each with one integer followed by floats."""
    for part in chunks(len(numbers)):
        block = np.empty((part.stop - part.start, 1 + len(values)), ">f4")
        block.view(">i4")[:, 0] = numbers[part]
        for column, row in enumerate(values, 1):
            block[:, column] = row[part]
        yield block


def _write_table(
    path: Path, maps: Pixels, units: Mapping[str, str], cards: Cards, nested: bool = False
) -> str:
    rows, pixels = maps.shape
    nside = nside_of(maps)
    per_row = 1024 if pixels % 1024 == 0 else 1
    columns = [(name, f"{per_row}E", unit) for name, unit in units.items()]
    table = table_cards(columns, pixels // per_row, 4 * rows * per_row)
    table |= _grid_cards(nside, nested)
    table |= {"FIRSTPIX": 0, "LASTPIX": pixels - 1, "INDXSCHM": "IMPLICIT", "OBJECT": "FULLSKY"}
    source: Any = maps[:, :] if nested else maps

    def records() -> Iterator[Array]:
        for part in chunks(pixels):
            block = source[:, nested_order(nside, part) if nested else part]
            yield block.reshape(rows, -1, per_row).swapaxes(0, 1).astype(">f4", order="C")

    return write_hdus(path, [_PRIMARY, (format_header({**table, **cards}), records())])


def table_cards(columns: Sequence[tuple[str, str, str]], rows: int, width: int) -> dict[str, Any]:
    """Describe a table whose columns are (name, format, unit), with `width` bytes per row."""
    cards: dict[str, Any] = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2}
    cards |= {"NAXIS1": width, "NAXIS2": rows, "PCOUNT": 0, "GCOUNT": 1, "TFIELDS": len(columns)}
    for n, (name, form, unit) in enumerate(columns, 1):
        cards |= {f"TTYPE{n}": name, f"TFORM{n}": form}
        if unit:  # TOAST cannot read an empty TUNIT.
            cards[f"TUNIT{n}"] = unit
    return cards


def _grid_cards(nside: int, nested: bool) -> dict[str, Any]:
    return {"PIXTYPE": "HEALPIX", "ORDERING": "NESTED" if nested else "RING", "NSIDE": nside}


def write_car(
    path: Path, maps: Any, unit: str, frame: str, cards: Cards, dtype: str = "float32"
) -> str:
    """Write a pixell `enmap` of shape (3, ny, nx), and return the file's SHA-256."""
    stored = np.dtype(dtype).newbyteorder(">")
    image = {"SIMPLE": True, "BITPIX": -8 * stored.itemsize, "NAXIS": 3}
    image |= {f"NAXIS{n}": size for n, size in enumerate(maps.shape[::-1], 1)}
    axes = dict(maps.wcs.to_header(relax=True))
    axes["CTYPE1"], axes["CTYPE2"] = CAR_AXES[frame]
    if frame == "galactic":
        del axes["RADESYS"]
    header = format_header({**image, **axes, "BUNIT": unit, "UNITS": unit, **cards})
    values = np.asarray(maps).reshape(-1)
    blocks = (values[part].astype(stored) for part in chunks(values.size))
    return write_hdus(path, [(header, blocks)])


def write_hdus(path: Path, hdus: Iterable[tuple[bytes, Iterable[Array]]]) -> str:
    """Write each header followed by its blocks of data, and return the file's SHA-256."""
    digest = hashlib.sha256()
    with replacing(path) as temporary, temporary.open("wb") as file:

        def emit(content: bytes | memoryview) -> None:
            file.write(content)
            digest.update(content)

        for header, data in hdus:
            emit(header)
            for block in data:
                emit(block.data)
            emit(bytes(-file.tell() % FITS_BLOCK))
    return digest.hexdigest()

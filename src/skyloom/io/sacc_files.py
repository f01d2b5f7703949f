"""Bandpowers as SACC files, in the layout that BBPower reads. This needs the package sacc."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.io.maps.cards import format_header
from skyloom.io.maps.writers import PRIMARY_CARDS, table_cards, write_hdus
from skyloom.spectra.covariance import Pair
from skyloom.spectra.master import Estimator
from skyloom.sphere.alm import d_ell_factor
from skyloom.sphere.grid import Array

LETTERS = {"T": "0", "E": "e", "B": "b"}
FORMATS = {"f": "D", "i": "K", "b": "L", "S": "A"}  # FITS's name for each kind of NumPy's
NEGLIGIBLE = 1e-7  # The windows end where their weights on D_ell have all fallen below this.
MAX_DENSE = 6000  # A covariance of more bandpowers than this is stored as one block for each bin.


class SaccWriter:
    """Writes many sets of bandpowers that have the same tracers and windows.

    The data are ordered by bin, and within each bin as `pairs`.

    Parameters
    ----------
    bands
        The bandpass of each channel, by name, in the order of the estimator's channels.
    fields
        The fields of the estimator.
    """

    def __init__(
        self,
        estimator: Estimator,
        bands: Mapping[str, Bandpass],
        fields: str,
        pairs: Sequence[Pair],
    ) -> None:
        import sacc  # optional, and slow to import

        self._places = tuple(np.transpose(pairs))
        data = sacc.Sacc()
        names = list(bands)
        weights = _window_weights(estimator, pairs)
        ell = np.arange(weights.shape[-1])
        for name in sorted(names):
            nu, response = _padded(bands[name])
            # The beam has been divided out of the bandpowers.
            beam = {"ell": ell[[0, -1]], "beam": np.ones(2)}
            curves = {"nu": nu, "bandpass": response, "map_unit": "uK_CMB", **beam}
            data.add_tracer("NuMap", name, quantity="cmb_polarization", spin=2, **curves)
        windows = [sacc.BandpowerWindow(ell, each.T) for each in weights]
        for index, centre in enumerate(estimator.bins.centres):
            for (a, x, b, y), window in zip(pairs, windows, strict=True):
                kind = f"cl_{LETTERS[fields[x]]}{LETTERS[fields[y]]}"
                tags = {"ell": centre, "window": window, "window_ind": index}
                data.add_data_point(kind, (names[a], names[b]), 0.0, **tags)
        self._shared = list(_extensions(data))[:-1]  # The last holds the metadata.

    @staticmethod
    def stored_width(points: int, block: int) -> int:
        """The number of values that are stored for each row of a covariance."""
        return points if points <= MAX_DENSE else block

    def write(
        self, path: Path, bandpowers: Array, blocks: Array | None, metadata: Mapping[str, Any]
    ) -> str:
        """Write one file, and return its SHA-256.

        `blocks` are those on the diagonal of the covariance, if it has one.
        """
        import sacc
        from scipy.linalg import block_diag

        values = bandpowers[self._places].T.ravel()
        for _, (rows,) in self._shared:
            if "value" in rows.dtype.fields:
                rows["value"] = values[rows["sacc_ordering"]]
        own = sacc.Sacc()
        own.metadata = {"quantity": "D_ell", "unit": "uK_CMB^2", **metadata}
        if blocks is not None:
            is_dense = len(values) <= MAX_DENSE or len(blocks) == 1
            covariance = block_diag(*blocks) if is_dense else list(blocks)
            own.covariance = sacc.BaseCovariance.make(covariance)
        header = format_header(PRIMARY_CARDS | {"SACCFVER": sacc.sacc.SACCFVER})
        return write_hdus(path, [(header, ()), *self._shared, *_extensions(own)])


def _extensions(data: Any) -> Iterator[tuple[bytes, list[Any]]]:
    """Yield the FITS header and the rows of each of sacc's tables.

    They are those of `Sacc.save_fits`, which is far slower, and gives other bytes in each run. It
    names a window by its address in memory, and orders the tags of the data by their hashes.
    """
    numbers: dict[int, int] = {}
    for table in data.to_tables():
        meta = table.meta
        if meta["SACCTYPE"] == "window":
            meta["SACCNAME"] = numbers.setdefault(meta["SACCNAME"], len(numbers))
        if meta["SACCTYPE"] == "data":
            table["window"] = [numbers[address] for address in table["window"]]
            table = table[*table.colnames[:3], *sorted(table.colnames[3:])]
        else:
            meta["EXTNAME"] = "{SACCTYPE}:{SACCCLSS}:{SACCNAME}".format(**meta)
        table.convert_unicode_to_bytestring()
        rows = np.empty(len(table), table.dtype.newbyteorder(">"))
        columns = []
        shapes = {}
        for n, (name, column) in enumerate(table.columns.items(), 1):
            kind = column.dtype.kind
            count = rows.dtype[name].itemsize // (8 if kind in "fi" else 1)
            columns.append((name, f"{count}{FORMATS[kind]}", ""))
            if column.ndim > 1:
                shapes[f"TDIM{n}"] = f"({count})"
            if kind == "b":
                rows[name].view("S1")[:] = np.where(column, "T", "F")
            else:
                rows[name] = column
        cards = table_cards(columns, len(rows), rows.itemsize)
        yield format_header(cards | shapes | meta), [rows]


def _window_weights(estimator: Estimator, pairs: Sequence[Pair]) -> Array:
    """The response of each spectrum to its own C_ell, of shape (pairs, bins, multipoles)."""
    found = []
    for channels, alike in groupby(pairs, lambda pair: (pair.channel_1, pair.channel_2)):
        windows = estimator.bandpower_windows(*channels)
        found += [windows[x, y, :, x, y].copy() for _, x, _, y in alike]
    weights = np.array(found)
    largest = np.abs(weights).max(axis=(0, 1))
    (needed,) = np.nonzero(largest > NEGLIGIBLE * d_ell_factor(len(largest) - 1))
    return weights[..., : needed[-1] + 1]


def _padded(band: Bandpass) -> tuple[Array, Array]:
    """The samples of a band, with weights that make BBPower's sum the trapezoidal rule."""
    if len(band.frequency) == 1:
        return band.frequency * np.array([0.99, 1, 1.01]), np.array([0.0, 1, 0])
    # BBPower gives each end a whole step. Zeros just beyond the ends halve that.
    ends = band.frequency[[0, -1]] * np.array([1 - 1e-9, 1 + 1e-9])
    return np.r_[ends[0], band.frequency, ends[1]], np.r_[0.0, band.response, 0.0]

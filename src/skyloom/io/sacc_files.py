"""Bandpowers as SACC files, in the layout that BBPower reads. This needs the package sacc."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.io.atomic import replacing
from skyloom.io.maps.fits_tables import astropy_fits
from skyloom.spectra.covariance import Pair
from skyloom.spectra.master import Estimator
from skyloom.sphere.alm import d_ell_factor
from skyloom.sphere.grid import Array

LETTERS = {"T": "0", "E": "e", "B": "b"}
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
        self._shared, self._rows = _laid_out(data)

    @staticmethod
    def stored_width(points: int, block: int) -> int:
        """The number of values that are stored for each row of a covariance."""
        return points if points <= MAX_DENSE else block

    def write(
        self, path: Path, bandpowers: Array, blocks: Array | None, metadata: Mapping[str, Any]
    ) -> None:
        """Write one file. `blocks` are those on the diagonal of the covariance, if it has one."""
        import sacc
        from scipy.linalg import block_diag

        values = bandpowers[self._places].T.ravel()
        for rows in self._rows:
            rows["value"] = values[rows["sacc_ordering"]]
        own = sacc.Sacc()
        own.metadata = {"quantity": "D_ell", "unit": "uK_CMB^2", **metadata}
        if blocks is not None:
            is_dense = len(values) <= MAX_DENSE or len(blocks) == 1
            covariance = block_diag(*blocks) if is_dense else list(blocks)
            own.covariance = sacc.BaseCovariance.make(covariance)
        with replacing(path) as temporary:
            own.save_fits(str(temporary))
            with temporary.open("ab") as file:
                file.write(self._shared)


def _laid_out(data: Any) -> tuple[memoryview, list[Array]]:
    """Lay out the tracers, windows and data points once, as FITS extensions, since that is slow.

    Returns their bytes, and a view into those of each table of data points.
    """
    fits = astropy_fits()
    hdus = fits.HDUList([fits.PrimaryHDU()])
    # sacc names a window by its address and orders the tags by their hashes. Both vary by the run.
    numbers: dict[int, int] = {}
    for table in data.to_tables():
        meta = table.meta
        if meta["SACCTYPE"] == "window":
            meta["SACCNAME"] = numbers.setdefault(meta["SACCNAME"], len(numbers))
        if meta["SACCTYPE"] == "data":
            table["window"] = [numbers[address] for address in table["window"]]
            hdus.append(fits.table_to_hdu(table[*table.colnames[:3], *sorted(table.colnames[3:])]))
        elif meta["SACCTYPE"] != "metadata":
            meta["EXTNAME"] = "{SACCTYPE}:{SACCCLSS}:{SACCNAME}".format(**meta)
            hdus.append(fits.table_to_hdu(table))
    buffer = BytesIO()
    hdus.writeto(buffer, output_verify="ignore")
    content = buffer.getbuffer()
    ends = np.cumsum([hdu.filebytes() for hdu in hdus])
    rows = []
    for hdu, end in zip(hdus, ends, strict=True):
        if hdu.header.get("SACCTYPE") == "data":
            record = hdu.columns.dtype.newbyteorder(">")
            start = end - hdu.header.data_size_padded
            rows.append(np.frombuffer(content, record, len(hdu.data), start))
    return content[ends[0] :], rows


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
    return np.r_[ends[0], band.frequency, ends[1]], np.pad(band.response, 1)

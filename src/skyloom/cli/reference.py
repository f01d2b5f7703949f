"""What `skyloom verify` compares with: another run, or a published release."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import numpy as np
from ducc0.misc import thread_pool_size

from skyloom.emission.units import PREFIXES, parse_unit
from skyloom.engine.ownership import files_under
from skyloom.errors import InputError
from skyloom.io.digests import short_digest
from skyloom.io.downloads.cache import Download, fetch
from skyloom.io.manifest import manifest_rows
from skyloom.io.maps.finished_maps import FinishedMap, read_finished_map
from skyloom.settings.catalogue import COORDSYS, MANIFEST
from skyloom.settings.project import cache_folder
from skyloom.sphere.alm import auto_spectra, resized
from skyloom.sphere.analysis import analyse, band_limit
from skyloom.sphere.grid import Array
from skyloom.validation import comparison

IDENTITY = ("experiment", "channel", "sky", "seed", "split", "pixelization")
MAX_UNCHOSEN = 10  # maps that are fetched with no --maps
Row = Mapping[str, str]


class Reference:
    """The maps to compare with, in a folder or at an address. `is_chosen` is set by --maps."""

    def __init__(self, place: str, rows: Sequence[Row], is_chosen: bool) -> None:
        self.is_published = not (Path(place) / MANIFEST).is_file()
        self._failures: dict[Path, str] = {}
        if place.startswith(("http://", "https://")):
            if len(rows) > MAX_UNCHOSEN and not is_chosen:
                raise InputError(
                    f"this would download {len(rows)} maps; choose among them, as in --maps '*d10*'"
                )
            self._paths = self._fetched(place.rstrip("/"), rows)
        elif self.is_published:
            self._paths = _by_name(Path(place), rows)
        else:
            self._paths = _by_manifest(Path(place), rows)

    def has(self, row: Row) -> bool:
        """Whether the reference has the map of a manifest's row."""
        return row["path"] in self._paths

    def compare(self, row: Row, ours: FinishedMap, tolerance: float) -> tuple[str, list[str]]:
        """Compare a map's pixels and spectra with the reference's.

        Returns a line that summarises the differences, and a message for each relative difference
        that exceeds `tolerance`.
        """
        path = self._paths[row["path"]]
        if path in self._failures:
            raise InputError(f"its reference could not be downloaded: {self._failures[path]}")
        found = ours.values
        expected = _in_same_convention(row, read_finished_map(path, row["pixelization"]))
        if found.shape != expected.shape:
            raise InputError("the reference has a different pixelization or resolution")
        lmax = band_limit(_whole_number(row, "nside"))
        if row["lmax"]:
            lmax = min(lmax, _whole_number(row, "lmax"))
        # Our own header gives the geometry, as mapsims' CAR files have none.
        spectra = [auto_spectra(_analyse(each, lmax, ours.cards)) for each in (found, expected)]
        pixels = comparison.pixel_difference(found, expected)

        faults = list(comparison.compare_spectra(spectra[0], spectra[1], tolerance))
        for name, rms in zip("IP", pixels.rms, strict=True):
            if not rms <= tolerance:
                faults.append(f"{name} differs by {rms:.2g} of the reference's rms")
        powers = comparison.largest_power_differences(*spectra)
        line = "relative differences: rms I {:.1e}, P {:.1e}; peak I {:.1e}, P {:.1e}; "
        line += "largest in TT {:.1e}, EE {:.1e}, BB {:.1e}"
        return line.format(*pixels.rms, *pixels.largest, *powers), faults

    def _fetched(self, address: str, rows: Sequence[Row]) -> dict[str, Path]:
        """Download the maps of a release, whose paths are ours without maps/EXPERIMENT/."""
        folder = cache_folder() / "releases" / short_digest(address)
        downloads = {}
        for row in rows:
            name = "/".join(manifest_path(row["path"]).parts[2:])
            downloads[row["path"]] = Download(folder / name, [f"{address}/{quote(name)}"])
        if len({each.path for each in downloads.values()}) < len(rows):
            raise InputError("a URL holds the maps of only one experiment; choose it with --maps")
        self._failures = fetch(list(downloads.values()))
        return {name: download.path for name, download in downloads.items()}


def manifest_path(path: str) -> PurePosixPath:
    """Check that a path in a manifest stays inside its folder."""
    if "\0" in path:
        raise InputError("the manifest has a path with a null character")
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise InputError("the manifest has a path that leads outside the results folder")
    return PurePosixPath(path)


def _whole_number(row: Row, column: str) -> int:
    if not row[column].isdecimal():
        raise InputError(f"the manifest has {row[column]!r} for its {column}, not a whole number")
    return int(row[column])


def _by_manifest(folder: Path, rows: Sequence[Row]) -> dict[str, Path]:
    def identity(row: Row) -> tuple[str, ...]:
        return tuple(row[column] for column in IDENTITY)

    theirs = {
        identity(row): folder / manifest_path(row["path"])
        for row in manifest_rows(folder / MANIFEST)
    }
    return {row["path"]: theirs[identity(row)] for row in rows if identity(row) in theirs}


def _by_name(folder: Path, rows: Sequence[Row]) -> dict[str, Path]:
    """Match maps by file name. Where a name repeats, the folders above it decide."""
    ours: dict[str, list[PurePosixPath]] = {}
    for row in rows:
        ours.setdefault(PurePosixPath(row["path"]).name, []).append(PurePosixPath(row["path"]))
    best: dict[str, tuple[int, Path]] = {}
    for name in sorted(files_under(folder)):
        path = folder / name
        scores = {
            str(each): _shared_folders(each, path.absolute()) for each in ours.get(path.name, ())
        }
        if scores:
            nearest = max(scores, key=scores.__getitem__)
            best[nearest] = max(best.get(nearest, (-1, path)), (scores[nearest], path))
    if not best:
        raise InputError(
            f"{folder} has no {MANIFEST}, and no file with the name of a map, such as "
            f"{next(iter(ours), 'these')}"
        )
    return {name: path for name, (_, path) in best.items()}


def _shared_folders(ours: PurePosixPath, theirs: Path) -> int:
    pairs = zip(reversed(ours.parent.parts), reversed(theirs.parent.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _in_same_convention(row: Row, other: FinishedMap) -> Array:
    """The reference's values, in the unit and with the sign of U that this map has."""
    cards = other.cards
    frame = cards.get("COORDSYS", "")[:1].upper().replace("Q", "C")
    if frame not in ("", COORDSYS.get(row["frame"])):
        raise InputError(
            f"the reference has COORDSYS = {cards['COORDSYS']}, but this map is {row['frame']}"
        )
    if cards.get("POLCCONV", "").upper() == "IAU":
        other.values[2] *= -1
    written = (cards.get(key) for key in ("BUNIT", "UNITS", "TUNIT2", "TUNIT1"))
    theirs = parse_unit(next(filter(None, written), row["unit"]))
    ours = parse_unit(row["unit"])
    if not (theirs and ours and theirs.kind in (ours.kind, "K")):
        raise InputError(f"the reference is in {theirs or 'an unknown unit'}, not {row['unit']}")
    factor = np.float32(PREFIXES[theirs.prefix] / PREFIXES[ours.prefix])
    return np.multiply(other.values, factor, out=other.values)


def _analyse(maps: Array, lmax: int, cards: Row) -> Array:
    """Find the a_lm of a HEALPix, CAR or harmonic map. Missing pixels count as zero."""
    if np.iscomplexobj(maps):
        return resized(maps, lmax)
    if maps.ndim == 2:
        return analyse(maps, lmax, threads=thread_pool_size()).alm
    from skyloom.instrument.car import analyse_car

    _, height, width = maps.shape
    rows = round(180 / float(cards["CDELT2"]))
    south = round((rows + 1) / 2 - float(cards["CRPIX2"]))
    # Spectra do not depend on where the longitudes start.
    whole = np.pad(maps, ((0, 0), (south, rows - south - height), (0, 2 * rows - width)))
    return analyse_car(whole, lmax)
